"""Publish: work out every queue's copies, check them all, and only then store them."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from cachetools import LRUCache

from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import InvalidParameterValue, QueueDoesNotExist, QueueError
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import OpenQueue
from rowq.engine.core.transaction import Transaction
from rowq.engine.model import validation
from rowq.engine.model.messages import Outgoing, Sent
from rowq.engine.model.queue import Queue
from rowq.engine.operations.send import append_valid, send_valid
from rowq.engine.topics.notification import Notification, Publication, check_batch_size, validated
from rowq.engine.topics.numbering import identify
from rowq.engine.topics.topic import Subscription, Topic
from rowq.store import ConditionFailed, Put

log = logging.getLogger(__name__)


class Copies(NamedTuple):
    queue: Queue
    messages: list[Outgoing]


@dataclass(slots=True)
class FanOut:
    """What a publish does. The counts leave out duplicates and rejected messages."""

    topic: str
    results: list[Sent | QueueError]
    copies: list[Copies] = field(default_factory=list)
    claims: list[Put] = field(default_factory=list)
    # The copies that a filter policy left out, and those whose queue has been deleted.
    filtered: int = 0
    failed: int = 0


class Publisher:
    def __init__(self, context: EngineContext, open_queue: OpenQueue) -> None:
        self._context = context
        self._open_queue = open_queue
        self._reported: LRUCache[str, bool] = LRUCache(1_000)

    async def publish(
        self, topic: Topic, publications: Sequence[Publication], sender: str, arn: str
    ) -> FanOut:
        """If a store call fails, some queues may have their copies. A retry gives them another."""
        check_batch_size(topic, publications)
        fan_out = await self._plan(topic, publications, arn)

        async def send(copies: Copies) -> None:
            # A queue that is deleted during the publish would have lost its copies anyway.
            with suppress(QueueDoesNotExist):
                await send_valid(self._context.lifecycle, self._open_queue, *copies, sender)

        await gather_all([send(each) for each in fan_out.copies])
        await gather_all([self._claim(each) for each in fan_out.claims])
        return fan_out

    async def append(
        self,
        transaction: Transaction,
        topic: Topic,
        publications: Sequence[Publication],
        sender: str,
        arn: str,
    ) -> list[Sent]:
        """Add every copy to the transaction, or raise the first rejected message's error."""
        fan_out = await self._plan(topic, publications, arn)
        for result in fan_out.results:
            if isinstance(result, QueueError):
                raise result
        lifecycle = self._context.lifecycle
        await gather_all(
            [
                append_valid(transaction, lifecycle, self._open_queue, *each, sender)
                for each in fan_out.copies
            ]
        )
        transaction.write(*fan_out.claims)
        return [each for each in fan_out.results if isinstance(each, Sent)]

    async def _plan(self, topic: Topic, publications: Sequence[Publication], arn: str) -> FanOut:
        valid = [validated(topic, each) for each in publications]
        identities, claims = await identify(self._context, topic, [each.message for each in valid])
        now_ms = self._context.clock.now_ms()
        notifications = {
            index: Notification(topic, arn or topic.arn, valid[index], sent, now_ms)
            for index, sent in enumerate(identities)
            if not sent.is_duplicate
        }
        matches = {
            index: [each for each in topic.subscriptions if notification.matches(each)]
            for index, notification in notifications.items()
        }
        queues = await self._queues(topic, {s.queue: s for each in matches.values() for s in each})
        fan_out, by_queue = FanOut(topic.name, [*identities]), dict[str, list[Outgoing]]()
        for index, notification in notifications.items():
            try:
                copies = _checked_copies(notification, matches[index], queues)
            except QueueError as error:
                _reject(fan_out, identities[index].message_id, error.with_traceback(None))
                continue
            for name, copy in copies.items():
                by_queue.setdefault(name, []).append(copy)
            fan_out.filtered += len(topic.subscriptions) - len(matches[index])
            fan_out.failed += len(matches[index]) - len(copies)
            fan_out.claims += [claims[index]] if index in claims else []
        fan_out.copies = [Copies(queues[name], messages) for name, messages in by_queue.items()]
        return fan_out

    async def _queues(self, topic: Topic, wanted: dict[str, Subscription]) -> dict[str, Queue]:
        """The subscribed queues that still exist, ready for sends."""

        async def ready(name: str) -> Queue | None:
            try:
                return await self._context.lifecycle.ready_for_sends(name)
            except QueueDoesNotExist:
                # A direct client publishes no metrics, so its log is where this shows.
                if wanted[name].id not in self._reported:
                    self._reported[wanted[name].id] = True
                    log.warning("Topic %s is skipping the deleted queue %s.", topic.name, name)
                return None

        return {each.name: each for each in await gather_all(list(map(ready, wanted))) if each}

    async def _claim(self, claim: Put) -> None:
        # If a concurrent duplicate has claimed the id, each FIFO queue has kept one of the two.
        with suppress(ConditionFailed):
            await self._context.store.write(claim)


def _checked_copies(
    notification: Notification, subscriptions: Sequence[Subscription], queues: dict[str, Queue]
) -> dict[str, Outgoing]:
    copies = {}
    for subscription in subscriptions:
        if queue := queues.get(subscription.queue):
            copies[queue.name] = copy = notification.copy_for(subscription, queue)
            if error := validation.message_errors(queue, [copy]).get(0):
                raise InvalidParameterValue(
                    f"The message was not published, because a subscribed queue would reject its "
                    f"copy (subscription {subscription.id}). {error}"
                )
    return copies


def _reject(fan_out: FanOut, message_id: str, error: QueueError) -> None:
    """Fail the message, and its duplicates in the batch, which would seem to have succeeded."""
    fan_out.results = [
        error if isinstance(each, Sent) and each.message_id == message_id else each
        for each in fan_out.results
    ]
