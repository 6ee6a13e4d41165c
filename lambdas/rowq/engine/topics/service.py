"""Every operation on topics and their subscriptions."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from rowq.engine.base.concurrency import gather_all, gather_in_chunks
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import OpenQueue
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.messages import Sent
from rowq.engine.model.validation import MAX_TAGS, check_tags
from rowq.engine.topics.errors import SubscriptionLimitExceeded, TagLimitExceeded, invalid_parameter
from rowq.engine.topics.fan_out import FanOut
from rowq.engine.topics.notification import Publication
from rowq.engine.topics.publish import Publisher
from rowq.engine.topics.repository import TopicRepository
from rowq.engine.topics.topic import (
    MAX_SUBSCRIPTIONS,
    Subscription,
    Topic,
    check_topic_name,
    new_uuid,
    subscription_attributes,
    topic_attributes,
)

_READS_AT_ONCE = 25


class Topics:
    """A change that affects publishing returns only once every publisher knows of it."""

    def __init__(self, context: EngineContext, open_queue: OpenQueue) -> None:
        self._context = context
        self._records = records = TopicRepository(context)
        self._publisher = Publisher(context, open_queue)
        self.cached, self.get, self.find = records.get, records.fresh, records.find
        self.names = records.names

    async def create(
        self, name: str, attributes: Mapping[str, str], tags: Mapping[str, str], *, arn: str
    ) -> None:
        """It is not an error if the topic exists, unless what is given differs from what it has."""
        check_topic_name(name)
        _check_tags(tags)

        def make(current: Topic | None) -> Topic:
            wanted = topic_attributes(name, current.attributes if current else {}, attributes)
            if current is None:
                return self._new_topic(name, arn, wanted, tags)
            if wanted != current.attributes:
                raise invalid_parameter(
                    "Attributes", "Topic already exists with different attributes"
                )
            if tags and tags != current.tags:
                raise invalid_parameter("Tags", "Topic already exists with different tags")
            return current

        await self._records.replace(name, make)

    async def declare(
        self, name: str, attributes: Mapping[str, str], tags: Mapping[str, str], *, arn: str
    ) -> None:
        """Create the topic, or give these attributes and tags to the one that exists."""
        check_topic_name(name)

        def make(current: Topic | None) -> Topic:
            topic = current or self._new_topic(name, arn, {}, {})
            _check_tags(all_tags := {**topic.tags, **tags})
            wanted = topic_attributes(name, topic.attributes, attributes)
            return replace(topic, attributes=wanted, tags=all_tags)

        await self._records.await_propagation(await self._records.replace(name, make))

    async def delete(self, name: str) -> None:
        """Delete the topic and its subscriptions. It is not an error if there is no such topic."""
        await self._records.replace(name, lambda _: None)
        await self._records.await_propagation(None)

    async def set_attributes(self, name: str, changes: Mapping[str, str]) -> None:
        await self._change(
            name,
            lambda topic: replace(
                topic, attributes=topic_attributes(name, topic.attributes, changes)
            ),
        )

    async def edit_tags(
        self, name: str, *, add: Mapping[str, str], remove: Collection[str] = ()
    ) -> None:
        def edit(topic: Topic) -> Topic:
            tags = {key: value for key, value in topic.tags.items() if key not in remove}
            _check_tags(tags := {**tags, **add})
            return replace(topic, tags=tags)

        await self._records.change(name, edit)

    async def subscribe(
        self, name: str, queue_name: str, attributes: Mapping[str, str], *, overwrite: bool = False
    ) -> Subscription:
        """Subscribe a queue, or return the subscription that it has.

        If that one's attributes differ from those given, `overwrite` changes them, all at once.
        """
        queue = await self._context.queues.find(queue_name)
        new_id = new_uuid(self._context.rng)

        def edit(topic: Topic) -> Topic:
            if queue is None:
                raise invalid_parameter("Endpoint", f"The queue {queue_name} does not exist.")
            if queue.is_fifo and not topic.is_fifo:
                raise invalid_parameter(
                    "Endpoint", "A FIFO queue can subscribe only to a FIFO topic."
                )
            current = topic.subscription_of(queue_name)
            wanted = subscription_attributes(current.attributes if current else {}, attributes)
            if current and wanted != current.attributes and not overwrite:
                raise invalid_parameter(
                    "Attributes", "Subscription already exists with different attributes"
                )
            if not current and len(topic.subscriptions) >= MAX_SUBSCRIPTIONS:
                raise SubscriptionLimitExceeded(
                    f"A topic has at most {MAX_SUBSCRIPTIONS} subscriptions."
                )
            return _with(topic, Subscription(current.id if current else new_id, queue_name, wanted))

        topic = await self._change(name, edit)
        return next(each for each in topic.subscriptions if each.queue == queue_name)

    async def set_subscription_attributes(
        self, name: str, subscription_id: str, changes: Mapping[str, str]
    ) -> None:
        def edit(topic: Topic) -> Topic:
            current = topic.subscription(subscription_id)
            attributes = subscription_attributes(current.attributes, changes)
            return _with(topic, replace(current, attributes=attributes))

        await self._change(name, edit)

    async def unsubscribe(self, name: str, subscription_id: str) -> None:
        """It is not an error if there is no such subscription or topic."""

        def edit(topic: Topic | None) -> Topic | None:
            if topic is None:
                return None
            others = tuple(each for each in topic.subscriptions if each.id != subscription_id)
            return replace(topic, subscriptions=others)

        await self._records.await_propagation(await self._records.replace(name, edit))

    async def publish(
        self, name: str, publications: Sequence[Publication], *, sender_id: str, arn: str = ""
    ) -> FanOut:
        """`arn` is what envelopes call the topic. By default it is the ARN that its creator saw."""
        return await self._publisher.publish(await self.cached(name), publications, sender_id, arn)

    async def append(
        self,
        transaction: Transaction,
        topic: Topic,
        publications: Sequence[Publication],
        *,
        sender_id: str,
    ) -> list[Sent]:
        """Publish as a part of a transaction."""
        return await self._publisher.append(transaction, topic, publications, sender_id)

    async def deleted_queues(self) -> dict[str, list[str]]:
        """By topic, the subscribed queues that no longer exist. It reads every topic."""
        deleted, after = {}, ""
        while names := await self.names(after=after, limit=_READS_AT_ONCE):
            topics = [each for each in await gather_all([*map(self.find, names)]) if each]
            subscribed = {each.queue for topic in topics for each in topic.subscriptions}
            reads = [partial(self._context.queues.find, name) for name in sorted(subscribed)]
            existing = {each.name for each in await gather_in_chunks(reads, _READS_AT_ONCE) if each}
            for topic in topics:
                if gone := [s.queue for s in topic.subscriptions if s.queue not in existing]:
                    deleted[topic.name] = gone
            after = names[-1]
        return deleted

    def _new_topic(
        self, name: str, arn: str, attributes: Mapping[str, str], tags: Mapping[str, str]
    ) -> Topic:
        context = self._context
        return Topic(
            name, arn, context.clock.now_ms(), context.rng.getrandbits(62), attributes, tags
        )

    async def _change(self, name: str, edit: Callable[[Topic], Topic]) -> Topic:
        topic = await self._records.change(name, edit)
        await self._records.await_propagation(topic)
        return topic


def _with(topic: Topic, subscription: Subscription) -> Topic:
    by_queue = {each.queue: each for each in (*topic.subscriptions, subscription)}
    return replace(topic, subscriptions=tuple(by_queue[name] for name in sorted(by_queue)))


def _check_tags(tags: Mapping[str, str]) -> None:
    if len(tags) > MAX_TAGS:
        raise TagLimitExceeded(f"A topic can have at most {MAX_TAGS} tags.")
    check_tags(tags)
