"""A replay: the task that sends new copies of the archived messages of a period.

It goes through the archive in order of time, which keeps each FIFO group in order. It ends even if
its copies go to the queue that it reads, because the period ends no later than its own start.
"""

from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import cast

from rowq.engine.archive.archived_message import ArchivedMessage
from rowq.engine.archive.reader import Archive, Period
from rowq.engine.archive.relatives import senior_relatives
from rowq.engine.archive.writer import record_copies
from rowq.engine.base.clock import CLOCK_BOUND_MS
from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.context import EngineContext
from rowq.engine.core.iteration import Cursor, read_chunk
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.history.lookup import details_of
from rowq.engine.model.contents import FAILURES, ID, REPLAY_OF, REPLAY_TASK
from rowq.engine.model.events import EventType
from rowq.engine.model.failed_delivery import FailedDelivery
from rowq.engine.model.pattern_budget import FilterTooCostly
from rowq.engine.operations.payload_references import is_payload_erased, protect_payloads
from rowq.engine.operations.peek import matches
from rowq.engine.tasks.destinations import append_copies, check_destination, copy_of
from rowq.engine.tasks.kind import Candidate, Candidates, TaskFailed, TaskKind
from rowq.engine.tasks.task import Task
from rowq.engine.tasks.unmoved import NO_ARCHIVE, NO_PAYLOAD, Cause


class Replay(TaskKind):
    def __init__(self, context: EngineContext, source: QueueType, task: Task) -> None:
        super().__init__(context, source, task)
        self._archive = Archive(source)
        self._destination = task.order.destination or source.name
        # Another machine's clock may have dated a message that was sent before the start after it.
        last_ms = task.started_ms + CLOCK_BOUND_MS * source.store.traits.shared
        self._period = Period(task.order.start_ms, min(task.order.end_ms, last_ms + 1))

    async def prepare(self) -> Task:
        record, order = self._source.record, self._task.order
        Period(order.start_ms, order.end_ms).check()
        self._archive.require()
        await check_destination(self._context.queues, record, self._destination)
        return replace(
            self._task,
            order=order._replace(destination=self._destination, archive_epoch=record.archive.epoch),
            to_move=await self._archive.estimate_count(self._period),
        )

    async def read(self, limit: int) -> Candidates:
        task, archive = self._task, self._archive
        if not self._is_same_archive():
            # The cached record may be from before the task started.
            self._source = await self._source.refreshed()
            archive = self._archive = Archive(self._source)
            if not self._is_same_archive():
                raise TaskFailed(NO_ARCHIVE)
        start = Cursor.decode(task.reached) if task.reached else None
        async with aclosing(archive.iterate(self._period, start)) as entries:
            found, reached = await read_chunk(entries, _was_not_cancelled, limit)
        contents = await archive.read_contents([message for _, message in found])
        candidates = [
            Candidate(message, content, cursor.encode())
            for (cursor, message), content in zip(found, contents, strict=True)
            if content
        ]
        repeats = await gather_all([self.is_repeat(each) for each in candidates])
        return Candidates(
            [each for each, is_repeat in zip(candidates, repeats, strict=True) if not is_repeat],
            reached and reached.encode(),
        )

    async def failures(self, candidates: Sequence[Candidate]) -> list[list[FailedDelivery]]:
        return [cast("ArchivedMessage", each.message).failures(each.content) for each in candidates]

    async def obstacle(self, candidate: Candidate) -> Cause | None:
        is_erased = await is_payload_erased(self._source, self._marked_copy(candidate))
        return Cause(NO_PAYLOAD) if is_erased else None

    async def apply(self, transaction: Transaction, batch: Sequence[Candidate]) -> None:
        source = self._source
        record = await self._context.lifecycle.ready_for_sends(self._destination)
        copies = [self._marked_copy(each) for each in batch]
        await protect_payloads(transaction, source, copies)
        stored_ids = [each.message.stored_id for each in batch]
        originals = dict(zip(copies, stored_ids, strict=True)) if record.name == source.name else {}
        places = await append_copies(
            transaction, source, source.with_record(record), copies, originals
        )
        await record_copies(
            transaction, source, EventType.REPLAYED, dict(zip(stored_ids, places, strict=True))
        )

    async def is_repeat(self, candidate: Candidate) -> bool:
        """Whether this task replays the same message from its original, or from another copy."""
        if candidate.content.system_attributes.get(REPLAY_TASK) == self._task.id:
            return True
        message = cast("ArchivedMessage", candidate.message)
        async with aclosing(senior_relatives(self._archive, message, self._source.name)) as seniors:
            async for senior in seniors:
                if await self._selects(senior):
                    return True
        return False

    async def _selects(self, message: ArchivedMessage) -> bool:
        if not (self._period.includes(message.due_ms) and _was_not_cancelled(message)):
            return False
        ((content, failures),) = await details_of(self._archive, [message])
        if content is None or content.system_attributes.get(REPLAY_TASK) == self._task.id:
            return False
        if (pattern := self._task.order.parsed_pattern()) is None:
            return True
        states = [message]
        if message.ending and message.ending.event.time_ms > self._task.started_ms:
            # The task may have passed over this message before it had an outcome.
            states.append(replace(message, ending=None))
        with suppress(FilterTooCostly):  # The task counts that where it meets the message itself.
            return all([await matches(pattern, each, content, failures) for each in states])
        return False

    def _is_same_archive(self) -> bool:
        record = self._source.record
        return record.archive_s > 0 and record.archive.epoch == self._task.order.archive_epoch

    def _marked_copy(self, candidate: Candidate) -> PendingMessage:
        """The marks are system attributes, so they take none of the message's own ten."""
        content = candidate.content
        system = {
            name: each for name, each in content.system_attributes.items() if name != FAILURES
        }
        system[REPLAY_OF] = system.get(ID, candidate.message.stored_id)
        system[REPLAY_TASK] = self._task.id
        return copy_of(candidate.message, replace(content, system_attributes=system))


def _was_not_cancelled(message: StoredMessage) -> bool:
    ending = message.ending if isinstance(message, ArchivedMessage) else None
    return ending is None or ending.event.type is not EventType.CANCELLED
