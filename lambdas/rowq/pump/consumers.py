"""The stored records that say which functions, and which webhook, consume each queue."""

import json
from dataclasses import asdict, dataclass, field, fields
from random import Random
from typing import Any, ClassVar

from rowq.engine import (
    CACHE_MS,
    CACHED_QUEUES,
    Engine,
    ReadThroughCache,
    gather_pair,
    queue_name_in_arn,
    time_bound,
)
from rowq.pump.settings import FilterConflict, Settings
from rowq.store import EXPIRES, Delete, Item, Key, NewerFormat, Put, Table
from rowq.webhooks import Webhook, WebhookRecords

# Raise this for a consumer with a setting that an older pump must not ignore.
FORMAT = 1
# This is outside every queue's prefix, so access to a queue does not allow choosing what is
# invoked.
CONSUMERS = "#consumers"
# With a queue's name before it, this is the partition of the row that `trigger` writes.
TRIGGER_SUFFIX = "#bell"
ITEM_TTL_S = 86_400
# A pump keeps each running call's event in memory, and an event may be 6 MB.
CALLS_PER_PUMP = 32

# This stands in for a function's ARN, where the consumer is the queue's webhook.
WEBHOOK = "webhook"
# The time allowed for the reads that come before a webhook's request.
PREPARE_S = 3
# A pump waits through a webhook's pause if that is no longer than this.
MAX_PAUSED_WAIT_MS = 20_000


@dataclass(frozen=True, kw_only=True)
class Consumer:
    calls_per_pump: ClassVar[int] = CALLS_PER_PUMP

    queue_arn: str
    function_arn: str
    settings: Settings

    @property
    def queue(self) -> str:
        return queue_name_in_arn(self.queue_arn)

    def wants_pump(self, now_ms: int) -> bool:
        return True

    def to_item(self, stored: Item | None = None) -> Item:
        """Fields of the `stored` item that this release does not know are kept."""
        old, new = json.loads(stored["record"]) if stored else {}, asdict(self)
        record = old | new | {"settings": old.get("settings", {}) | new["settings"]}
        return {**(stored or {}), "format": FORMAT, "record": json.dumps(record)}

    @classmethod
    def from_item(cls, item: Item) -> "Consumer":
        if item["format"] > FORMAT:
            raise NewerFormat("The consumer", item["format"], FORMAT)
        return cls.of(json.loads(item["record"]))

    @classmethod
    def of(cls, record: dict[str, Any]) -> "Consumer":
        """Build a consumer from decoded JSON. Unknown fields are skipped."""
        given = record["settings"] | {"filters": tuple(record["settings"]["filters"])}
        settings = {each.name: given[each.name] for each in fields(Settings) if each.name in given}
        return cls(
            queue_arn=record["queue_arn"],
            function_arn=record["function_arn"],
            settings=Settings(**settings),
        )


@dataclass(frozen=True, kw_only=True)
class WebhookConsumer(Consumer):
    # A request holds one message, of at most 1 MiB. More in each pump share its waiting time.
    calls_per_pump: ClassVar[int] = 100

    revision: str
    paused_until_ms: int = field(compare=False)

    @classmethod
    def for_webhook(cls, webhook: Webhook) -> "WebhookConsumer":
        settings = Settings(
            batch_size=1,
            max_concurrency=webhook.max_concurrency,
            # A webhook does its own pacing, so the pump must not slow it for failures as well.
            reports_failures=True,
            timeout_s=webhook.timeout_s + PREPARE_S,
        )
        return cls(
            queue_arn=f"arn:aws:sqs:::{webhook.queue}",
            function_arn=WEBHOOK,
            settings=settings,
            revision=webhook.revision,
            paused_until_ms=webhook.health.paused_until_ms,
        )

    def wants_pump(self, now_ms: int) -> bool:
        return self.paused_until_ms <= now_ms + MAX_PAUSED_WAIT_MS


def cache_ms(engine: Engine) -> int:
    """A store that is not shared is cheap to read, and so a change to it need not wait."""
    return CACHE_MS if engine.store.traits.shared else 0


class Consumers:
    def __init__(self, engine: Engine, rng: Random, *, functions: bool = True) -> None:
        """Without `functions`, only webhooks are listed, as a local server cannot invoke."""
        self._functions = functions
        self._webhooks = WebhookRecords(engine)
        self._store = engine.store
        self._clock = engine.clock
        self._errors = engine.errors
        self._rng = rng
        self._cache = ReadThroughCache(
            self._of_queue, engine.clock, ttl_ms=cache_ms(engine), max_entries=CACHED_QUEUES
        )

    async def put(self, consumer: Consumer, *, replacing: str = "", force: bool = False) -> None:
        """Unless forced, raises `FilterConflict` if the queue has a consumer with other filters.

        `replacing` is the ARN of a function whose consumer is about to be removed.
        """
        consumer.settings.check(fifo=consumer.queue.endswith(".fifo"))
        key = _key(consumer.queue, consumer.function_arn)
        stored = await self._store.get(key)
        is_checked = not (force or (stored and _same_filters(Consumer.from_item(stored), consumer)))
        if is_checked and (conflict := await self._conflict(consumer, replacing)):
            raise conflict
        await self._store.write(Put(key, consumer.to_item(stored)))
        # If two consumers are added concurrently, at least one of them sees the other now.
        if is_checked and (conflict := await self._conflict(consumer, replacing)):
            await self._store.write(Put(key, stored) if stored else Delete(key))
            raise conflict
        # Waiting messages need a pump, which can start only once cached lists of consumers expire.
        await self._clock.sleep(CACHE_MS)
        await self.trigger(consumer.queue)

    async def remove(self, queue: str, function_arn: str) -> None:
        await self._store.write(Delete(_key(queue, function_arn)))

    async def find(self, queue: str, function_arn: str) -> Consumer | None:
        if function_arn == WEBHOOK:
            webhook = await self._webhooks.find(queue)
            return WebhookConsumer.for_webhook(webhook) if webhook else None
        item = await self._store.get(_key(queue, function_arn))
        return Consumer.from_item(item) if item else None

    async def of(self, queue: str) -> list[Consumer]:
        """The queue's consumers, from a cache that is at most `CACHE_MS` old."""
        return await self._cache.get(queue)

    async def all(self) -> list[Consumer]:
        """This also erases the webhooks whose queues are gone."""
        functions, webhooks = await gather_pair(self._between("", "~"), self._webhooks.sweep())
        return [*functions, *map(WebhookConsumer.for_webhook, webhooks)]

    async def check_no_filters(self, queue: str) -> None:
        for each in await self._between(f"{queue} ", f"{queue}!"):
            if each.settings.filters:
                raise FilterConflict(queue, each.function_arn, "the webhook")

    async def trigger(self, queue: str) -> None:
        """Wake the stream trigger, by writing a row that receivers and counters ignore.

        Invoking a pump directly would not do: Lambda stops a chain of invocations after 16, but
        restarts that count after a stream.
        """
        key = Key(Table.VISIBILITY, queue + TRIGGER_SUFFIX, time_bound(0))
        # The random value is needed because a write that changes nothing makes no stream record.
        row = {
            "rung": self._rng.getrandbits(48),
            EXPIRES: self._clock.now_ms() // 1000 + ITEM_TTL_S,
        }
        await self._store.write(Put(key, row))

    async def _conflict(self, consumer: Consumer, replacing: str) -> FilterConflict | None:
        for other in await self._of_queue(consumer.queue):
            is_replaced = other.function_arn in (consumer.function_arn, replacing)
            if not (is_replaced or _same_filters(other, consumer)):
                return FilterConflict(consumer.queue, other.function_arn, consumer.function_arn)
        return None

    async def _of_queue(self, queue: str) -> list[Consumer]:
        functions = self._between(f"{queue} ", f"{queue}!")
        found, webhook = await gather_pair(functions, self._webhook_if_readable(queue))
        return [*found, webhook] if webhook else found

    async def _webhook_if_readable(self, queue: str) -> Consumer | None:
        try:
            return await self.find(queue, WEBHOOK)
        except NewerFormat as error:
            self._errors.report(queue, "read a webhook", error)
            return None

    async def _between(self, after: str, before: str) -> list[Consumer]:
        """A record in a newer format is reported and skipped, so that the others keep working."""
        if not self._functions:
            return []
        items = await self._store.read_all(Table.QUEUES, CONSUMERS, after=after, before=before)
        consumers = []
        for sort, item in items:
            try:
                consumers.append(Consumer.from_item(item))
            except NewerFormat as error:
                self._errors.report(sort.partition(" ")[0], "read a consumer", error)
        return consumers


def _same_filters(one: Consumer, other: Consumer) -> bool:
    """With equal filters, neither consumer deletes a message that the other would match."""
    return set(one.settings.filters) == set(other.settings.filters)


def _key(queue: str, function_arn: str) -> Key:
    return Key(Table.QUEUES, CONSUMERS, f"{queue} {function_arn}")
