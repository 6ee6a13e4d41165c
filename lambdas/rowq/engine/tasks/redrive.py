"""A redrive: the task that moves messages out of a dead-letter queue.

It goes through its queue once, and leaves alone whatever arrived after it started. So it ends even
if its messages keep failing and coming back.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rowq.engine.archive.writer import record_copies, record_endings
from rowq.engine.base.batches import split
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import InvalidParameterValue, QueueDoesNotExist
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.failures.listing import with_failures
from rowq.engine.history.redrive_links import link_write
from rowq.engine.model.arns import queue_name_in_arn
from rowq.engine.model.contents import ID, SOURCE_ARN, Content
from rowq.engine.model.events import EventType
from rowq.engine.model.queue import Queue
from rowq.engine.tasks.destinations import append_copies, check_destination, copy_of
from rowq.engine.tasks.kind import Candidate, Candidates, TaskKind
from rowq.engine.tasks.queued_messages import count_queued, read_queued
from rowq.engine.tasks.task import Kind, Task
from rowq.engine.tasks.unmoved import NO_QUEUE, NO_SOURCE, Cause


class Redrive(TaskKind):
    def __init__(self, context: EngineContext, source: QueueType, task: Task) -> None:
        super().__init__(context, source, task)
        self._destinations: dict[str, Queue] = {}
        # A queue that is created again midway gets nothing, or a group's later messages would
        # overtake those that were left.
        self._deleted = {each.queue for each in task.left}

    async def prepare(self) -> Task:
        source, order = self._source, self._task.order
        if order.kind is Kind.REDRIVE and not await self._is_from_dead_letter_queue():
            raise InvalidParameterValue("Source queue must be configured as a Dead Letter Queue.")
        if order.destination == source.name:
            raise InvalidParameterValue("The destination must not be the source.")
        if order.destination is not None:
            await check_destination(self._context.queues, source.record, order.destination)
        order, to_move = await count_queued(source, order)
        return replace(self._task, order=order, to_move=to_move)

    async def read(self, limit: int) -> Candidates:
        return await read_queued(self._source, self._task, limit)

    async def obstacle(self, candidate: Candidate) -> Cause | None:
        """Raises `QueueDoesNotExist` if the task's one destination is gone, as nothing can move."""
        if not (name := self._destination_of(candidate)):
            return Cause(NO_SOURCE)
        if name not in self._destinations and name not in self._deleted:
            try:
                self._destinations[name] = await self._context.lifecycle.ready_for_sends(name)
            except QueueDoesNotExist:
                if self._task.order.destination:
                    raise
                self._deleted.add(name)
        return Cause(NO_QUEUE, name) if name in self._deleted else None

    async def apply(self, transaction: Transaction, batch: Sequence[Candidate]) -> None:
        source = self._source
        await source.remove(transaction, [each.message for each in batch], ends_turn=False)
        for indexes in split(batch, self._destination_of):
            moving = [batch[index] for index in indexes]
            destination = source.with_record(self._destinations[self._destination_of(moving[0])])
            await self._move(transaction, destination, moving)

    async def _move(
        self, transaction: Transaction, destination: QueueType, batch: Sequence[Candidate]
    ) -> None:
        """Append the copies, and leave the traces by which a history follows them."""
        source, messages = self._source, [each.message for each in batch]
        contents = await gather_all([with_failures(source, *each[:2]) for each in batch])
        copies = [*map(self._copy_of, messages, contents)]
        originals = {
            copy: content.system_attributes[ID]
            for copy, content in zip(copies, contents, strict=True)
            if _origin(content) == destination.name
        }
        places = await append_copies(transaction, source, destination, copies, originals)
        transaction.write(*map(partial(link_write, source), messages, contents, places))
        await record_endings(transaction, source, EventType.REDRIVEN, messages, places)
        returned = {
            originals[copy]: place
            for copy, place in zip(copies, places, strict=True)
            if copy in originals
        }
        await record_copies(transaction, destination, EventType.REDRIVEN, returned)

    async def _is_from_dead_letter_queue(self) -> bool:
        return bool(await self._context.index.sources_of(self._source.name, limit=1))

    def _copy_of(self, message: StoredMessage, content: Content) -> PendingMessage:
        return copy_of(message, content)

    def _destination_of(self, candidate: Candidate) -> str:
        return self._task.order.destination or _origin(candidate.content)


def _origin(content: Content) -> str:
    """Empty for a message that is not a dead letter."""
    arn = content.system_attributes.get(SOURCE_ARN)
    return queue_name_in_arn(arn) if arn else ""
