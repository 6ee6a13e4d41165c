"""Storing and caching topics. A topic is one item, so a publish needs at most one read."""

import json
from collections.abc import Callable
from dataclasses import replace

from rowq.engine.base.cache import ReadThroughCache
from rowq.engine.base.compare_and_swap import compare_and_swap
from rowq.engine.core.context import EngineContext
from rowq.engine.model import json_settings
from rowq.engine.queues.index import epoch_ended
from rowq.engine.queues.repository import CACHE_MS
from rowq.engine.topics.errors import FilterPolicyLimitExceeded, NotFound
from rowq.engine.topics.keys import ALL_TOPICS, topic_key
from rowq.engine.topics.topic import TOPIC_NAME, Subscription, Topic, topic_target
from rowq.store import Absent, Delete, Equals, Item, Key, MissingFeature, Put, Table, Update, Write

CACHED_TOPICS = 1_000
# With its tags and attributes, a topic then fits in DynamoDB's largest item.
MAX_SUBSCRIPTIONS_BYTES = 256 * 1024
# Deployment tools subscribe ten or more queues to one topic at once.
MAX_ATTEMPTS = 24
# A change that is older than this has reached every cache, however slow its writer was.
_PROPAGATED_MS = 60_000
_REVISION = "revision"


class TopicRepository:
    def __init__(self, context: EngineContext) -> None:
        self._context = context
        self._store = context.store
        self._cache = ReadThroughCache(
            self.fresh, context.clock, ttl_ms=CACHE_MS, max_entries=CACHED_TOPICS
        )

    async def get(self, name: str) -> Topic:
        """The topic as it was at most `CACHE_MS` ago. A topic's absence is never cached."""
        return await self._cache.get(name)

    async def fresh(self, name: str) -> Topic:
        return _existing(name, await self.find(name))

    async def find(self, name: str) -> Topic | None:
        item = await self._store.get(topic_key(name)) if TOPIC_NAME.fullmatch(name) else None
        return _from_item(name, item) if item else None

    async def names(self, *, after: str, limit: int) -> list[str]:
        items = await self._store.read(Table.QUEUES, ALL_TOPICS, after=after, limit=limit)
        return [name for name, _ in items]

    async def change(self, name: str, edit: Callable[[Topic], Topic]) -> Topic:
        changed = await self.replace(name, lambda current: edit(_existing(name, current)))
        return _existing(name, changed)

    async def replace(
        self, name: str, make: Callable[[Topic | None], Topic | None]
    ) -> Topic | None:
        """Store `make(current)`, where None is no topic."""

        async def attempt() -> Topic | None:
            current = await self.find(name)
            wanted = make(current)
            if wanted == current:
                # What was read may not be on disk yet, and an empty transaction waits until it is.
                await self._store.transact([])
                return current
            if wanted:
                revision = f"{self._context.rng.getrandbits(64):x}"
                wanted = replace(wanted, modified_ms=self._now_ms(), revision=revision)
            await self._store.transact(self._writes(name, current, wanted))
            return wanted

        try:
            return await compare_and_swap(
                attempt, what="the topic", max_attempts=MAX_ATTEMPTS, pause=self._store.pause
            )
        finally:
            self._cache.invalidate(name)

    async def await_propagation(self, topic: Topic | None) -> None:
        """Wait until every publisher knows of the topic's last change, whoever made it."""
        if topic is None or self._now_ms() - topic.modified_ms < _PROPAGATED_MS:
            await self._context.queues.outlast_caches()

    def _writes(self, name: str, current: Topic | None, wanted: Topic | None) -> list[Write]:
        unchanged = Equals(_REVISION, current.revision) if current else Absent(_REVISION)
        listing = Key(Table.QUEUES, ALL_TOPICS, name)
        if wanted is None:
            return [
                Delete(topic_key(name), unchanged),
                Delete(listing),
                epoch_ended(topic_target(name), self._now_ms()),
            ]
        # Unlike a put, an update keeps the fields that a later release has added.
        update = Update(topic_key(name), _to_item(wanted), when=unchanged)
        return [update] if current else [update, Put(listing, {"created": wanted.created_ms})]

    def _now_ms(self) -> int:
        return self._context.clock.now_ms()


def _existing(name: str, topic: Topic | None) -> Topic:
    if topic is None:
        raise NotFound.topic(name)
    return topic


def _to_item(topic: Topic) -> Item:
    subscriptions = json_settings.write(
        {each.queue: [each.id, each.attributes] for each in topic.subscriptions}
    )
    if len(subscriptions) > MAX_SUBSCRIPTIONS_BYTES:
        raise FilterPolicyLimitExceeded(
            f"A topic's subscriptions, with their filter policies, take at most "
            f"{MAX_SUBSCRIPTIONS_BYTES} bytes. These need {len(subscriptions)}."
        )
    return {
        _REVISION: topic.revision,
        "arn": topic.arn,
        "created": topic.created_ms,
        "modified": topic.modified_ms,
        "epoch": topic.epoch,
        "attributes": json_settings.write(topic.attributes),
        "tags": json.dumps(topic.tags, ensure_ascii=False),
        "subscriptions": subscriptions,
    }


def _from_item(name: str, item: Item) -> Topic:
    # A later release lists here what a reader must understand. This release knows none of it.
    if features := json.loads(item.get("features", "[]")):
        raise MissingFeature(f"The topic {name}", set(features))
    return Topic(
        name,
        item["arn"],
        item["created"],
        item["epoch"],
        json.loads(item["attributes"]),
        json.loads(item["tags"]),
        tuple(
            Subscription(subscription_id, queue, attributes)
            for queue, (subscription_id, attributes) in json.loads(item["subscriptions"]).items()
        ),
        item["modified"],
        item[_REVISION],
    )
