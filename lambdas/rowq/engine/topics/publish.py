"""Publish: store the copies, once every one of them has been checked."""

import asyncio
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate
from weakref import WeakValueDictionary

from cachetools import LRUCache

from rowq.engine.base.batches import map_groups, split
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import QueueDoesNotExist, QueueError
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import OpenQueue
from rowq.engine.core.transaction import MAX_WRITES, Transaction, atomically
from rowq.engine.model import validation
from rowq.engine.model.messages import Sent
from rowq.engine.model.queue import Queue
from rowq.engine.operations.deduplicate import require_lane_of_original
from rowq.engine.operations.send import append_valid, send_valid
from rowq.engine.topics.fan_out import Copies, FanOut, Routed, plan, route
from rowq.engine.topics.keys import claim_key
from rowq.engine.topics.notification import Publication, check_batch_size
from rowq.engine.topics.numbering import Numbering
from rowq.engine.topics.topic import Topic, new_uuid
from rowq.store import ConditionFailed, Key

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, context: EngineContext, open_queue: OpenQueue) -> None:
        self._context = context
        self._open_queue = open_queue
        self._reported: LRUCache[tuple[str, str], bool] = LRUCache(1_000)
        # Order does not depend on these. They keep one process's publishes from racing in vain.
        self._group_locks = WeakValueDictionary[tuple[str, str | None], asyncio.Lock]()

    async def publish(
        self, topic: Topic, publications: Sequence[Publication], sender: str, arn: str
    ) -> FanOut:
        """If a store call fails, some queues may have their copies."""
        check_batch_size(topic, publications)
        publish = self._publish_fifo if topic.is_fifo else self._publish_standard
        return await publish(topic, route(topic, publications), sender, arn or topic.arn)

    async def append(
        self,
        transaction: Transaction,
        topic: Topic,
        publications: Sequence[Publication],
        sender: str,
    ) -> list[Sent]:
        """Add every copy to the transaction, or raise the first rejected message's error."""
        messages, numbering = route(topic, publications), None
        if topic.is_fifo:
            fan_out, numbering = await self._plan_fifo(transaction, topic, messages, topic.arn)
        else:
            fan_out = await self._plan_standard(topic, messages, topic.arn)
        for result in fan_out.results:
            if isinstance(result, QueueError):
                raise result
        await self._append_copies(transaction, fan_out.copies, sender)
        if numbering:
            numbering.record(transaction, range(len(messages)), reached="")
        return [each for each in fan_out.results if isinstance(each, Sent)]

    async def _publish_standard(
        self, topic: Topic, messages: Sequence[Routed], sender: str, arn: str
    ) -> FanOut:
        async def send(copies: Copies) -> None:
            # A queue that is deleted during the publish would have lost its copies anyway.
            with suppress(QueueDoesNotExist):
                await send_valid(self._context.lifecycle, self._open_queue, *copies, sender)

        fan_out = await self._plan_standard(topic, messages, arn)
        await gather_all([send(each) for each in fan_out.copies])
        return fan_out

    async def _publish_fifo(
        self, topic: Topic, messages: Sequence[Routed], sender: str, arn: str
    ) -> FanOut:
        total, groups = FanOut(topic.name, []), dict[Key, str | None]()

        def group_of(routed: Routed) -> str | None:
            """A duplicate goes with its original, whatever its own group."""
            message = routed.publication.message
            return groups.setdefault(claim_key(topic, message), message.group_id)

        async def publish_to_group(in_group: list[Routed]) -> list[Sent | QueueError]:
            name = topic.name, group_of(in_group[0])
            async with self._group_locks.setdefault(name, asyncio.Lock()):
                fan_out = await self._commit_in_order(topic, in_group, sender, arn)
            total.copies += fan_out.copies
            total.filtered += fan_out.filtered
            total.failed += fan_out.failed
            return fan_out.results

        total.results = await map_groups(messages, split(messages, group_of), publish_to_group)
        return total

    async def _commit_in_order(
        self, topic: Topic, messages: Sequence[Routed], sender: str, arn: str
    ) -> FanOut:
        """Store one group's copies in as few transactions as hold them, which is usually one.

        Each transaction notes how far it got, and the next one goes on as a retry would.
        """
        # Each message has a claim, and the group has an item.
        room = most_room = MAX_WRITES - len(messages) - 1

        async def build(transaction: Transaction) -> tuple[FanOut, str]:
            nonlocal room
            fan_out, numbering = await self._plan_fifo(transaction, topic, messages, arn)
            needs = accumulate(map(self._likely_writes, fan_out.copies))
            copies = fan_out.copies[: max(1, sum(each <= room for each in needs))]
            reached = copies[-1].queue.name if len(copies) < len(fan_out.copies) else ""
            await self._append_copies(transaction, copies, sender)
            accepted = [index for index, each in enumerate(fan_out.results) if type(each) is Sent]
            numbering.record(transaction, accepted, reached)
            if (needed := transaction.finish_drafts()) > MAX_WRITES and len(copies) > 1:
                room = sum(map(self._likely_writes, copies)) * most_room // needed
                raise ConditionFailed(None)
            return fan_out, reached

        fan_out, reached = await atomically(self._context, build)
        while reached:
            rest, reached = await atomically(self._context, build)
            for index, result in enumerate(rest.results):
                if isinstance(result, QueueError):
                    fan_out.results[index] = result
        return fan_out

    def _likely_writes(self, copies: Copies) -> int:
        """A FIFO group has a log, a head and a pointer, and a blob needs an item for its owner."""
        queue, size = copies.queue, sum(map(validation.size_bytes, copies.messages))
        is_large = size > self._context.store.traits.item_bytes
        return (3 + is_large if queue.is_fifo else 1) + bool(queue.archive_s)

    async def _plan_standard(self, topic: Topic, messages: Sequence[Routed], arn: str) -> FanOut:
        queues = await self._queues(topic, _queue_names(messages))
        identities = [Sent(new_uuid(self._context.rng)) for _ in messages]
        now_ms = self._context.clock.now_ms()
        return plan(topic, messages, identities, queues, arn=arn, now_ms=now_ms)

    async def _plan_fifo(
        self, transaction: Transaction, topic: Topic, messages: Sequence[Routed], arn: str
    ) -> tuple[FanOut, Numbering]:
        # The queues come first, to keep the race for the group short.
        queues = await self._queues(topic, _queue_names(messages))
        outgoing = [each.publication.message for each in messages]
        numbering = await Numbering.read(self._context, topic, outgoing)
        for name, lane in sorted(numbering.earlier_lanes):
            if name in queues:
                require_lane_of_original(transaction, queues[name], lane)
        remaining = [
            Routed(publication, [s for s in matching if not numbering.has_reached(index, s.queue)])
            for index, (publication, matching) in enumerate(messages)
        ]
        now_ms = self._context.clock.now_ms()
        return plan(topic, remaining, numbering.results, queues, arn=arn, now_ms=now_ms), numbering

    async def _append_copies(
        self, transaction: Transaction, copies: Sequence[Copies], sender: str
    ) -> None:
        append = partial(append_valid, transaction, self._context.lifecycle, self._open_queue)
        try:
            await gather_all([append(*each, sender) for each in copies])
        except QueueDoesNotExist:
            raise ConditionFailed(None) from None  # The next attempt skips that queue.

    async def _queues(self, topic: Topic, names: Iterable[str]) -> dict[str, Queue]:
        """The subscribed queues that still exist, ready for sends."""

        async def ready(name: str) -> Queue | None:
            try:
                return await self._context.lifecycle.ready_for_sends(name)
            except QueueDoesNotExist:
                if (topic.name, name) not in self._reported:
                    self._reported[topic.name, name] = True
                    log.warning("Topic %s is skipping the deleted queue %s.", topic.name, name)
                return None

        # A task costs more than a look at the cache, so only the reads get one.
        queues, reads = [], []
        for name in names:
            if self._context.queues.cached(name):
                queues.append(await ready(name))
            else:
                reads.append(name)
        queues += await gather_all([ready(name) for name in reads])
        return {each.name: each for each in queues if each}


def _queue_names(messages: Sequence[Routed]) -> Iterable[str]:
    return dict.fromkeys(each.queue for message in messages for each in message.subscriptions)
