"""One step of a redrive: choose a batch of messages, and move them in the task's transaction.

A task goes through its queue once, and leaves alone whatever arrived after it started. So it ends
even if its messages keep failing and coming back. A message that it cannot move stays and is
counted, and the task fails only after it has moved the rest.
"""

from collections.abc import (
    Sequence,
)
from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

from rowq.engine.base.batches import split
from rowq.engine.base.clock import is_future
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import QueueDoesNotExist
from rowq.engine.base.limits import MAX_BATCH
from rowq.engine.core.iteration import CHUNK_BYTES, Cursor, read_chunk
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.fifo.iterate import group_at
from rowq.engine.fifo.pointer import as_pointer
from rowq.engine.model import ids
from rowq.engine.model.arns import queue_name_in_arn
from rowq.engine.model.contents import SOURCE_ARN, Content
from rowq.engine.model.messages import State
from rowq.engine.model.pattern_budget import FilterTooCostly
from rowq.engine.model.patterns import Pattern
from rowq.engine.model.queue import Queue
from rowq.engine.operations.dead_letter import as_new_message
from rowq.engine.operations.payload_references import record_move
from rowq.engine.operations.peek import READ_AHEAD, matches
from rowq.engine.queues.lifecycle import Lifecycle
from rowq.engine.tasks import unmoved
from rowq.engine.tasks.task import Status, Task
from rowq.engine.tasks.unmoved import Cause
from rowq.engine.timeline.rows import SENDER, time_bound

# The first two are SQS's own values of FailureReason.
NO_QUEUE = "AWS.SimpleQueueService.NonExistentQueue"
NO_SOURCE = "CouldNotDetermineMessageSource"
TOO_COSTLY = "FilterTooCostly"


class _Candidates(NamedTuple):
    # Each message, with how far the task has come once it has dealt with that message.
    messages: list[tuple[str, StoredMessage]]
    # How far it has come after all of them. None at the end.
    reached: str | None


class _Move(NamedTuple):
    message: StoredMessage
    content: Content
    destination: Queue


class _Batch(NamedTuple):
    moves: list[_Move]
    # One for each message that stays although the task was to move it.
    causes: list[Cause]
    reached: str | None


async def move_batch(
    transaction: Transaction, lifecycle: Lifecycle, source: QueueType, task: Task
) -> Task:
    """Returns the task with its new progress."""
    order = task.order
    size = READ_AHEAD if order.dry_run else min(MAX_BATCH, order.per_second or MAX_BATCH)
    # Nothing may be added to the transaction until every queue is known to exist.
    moves, causes, reached = await _choose(source, _Destinations(lifecycle, task), task, size)
    if not order.dry_run:
        await source.remove(transaction, [move.message for move in moves], ends_turn=False)
        copies = [
            PendingMessage(as_new_message(move.content), move.message.content_row.item[SENDER])
            for move in moves
        ]
        for indexes in split(moves, lambda move: move.destination.name):
            destination, moving = (
                source.with_record(moves[indexes[0]].destination),
                [copies[each] for each in indexes],
            )
            record_move(
                transaction,
                source,
                destination,
                moving,
                await destination.append(transaction, moving),
            )
    pause_ms = (
        len(moves) * 1000 // order.per_second if order.per_second and not order.dry_run else 0
    )
    task = replace(
        task,
        moved=task.moved + len(moves),
        left=unmoved.added(task.left, causes),
        reached=reached or "",
        next_ms=source.clock.now_ms() + pause_ms if pause_ms else 0,
    )
    if reached is not None:
        return task
    if task.left:
        return replace(task, status=Status.FAILED, failure=task.left[0].reason)
    return replace(task, status=Status.COMPLETED)


async def _choose(
    source: QueueType, destinations: "_Destinations", task: Task, size: int
) -> _Batch:
    pattern = Pattern.parse(task.order.pattern) if task.order.pattern else None
    read = _next_in_queue if task.order.message_ids is None else _next_by_id
    candidates, reached = await read(source, task, READ_AHEAD if pattern else size)
    contents = await source.read_contents([message for _, message in candidates])
    batch = _Batch([], [], reached)
    for count, ((progress, message), content) in enumerate(
        zip(candidates, contents, strict=True), 1
    ):
        try:
            if content is None or _arrived_since(task, message, content, source.clock.now_ms()):
                continue
            if not await matches(pattern, message, content):
                continue
        except FilterTooCostly:
            batch.causes.append(Cause(TOO_COSTLY))
            continue
        destination = await destinations.of(content)
        if isinstance(destination, Cause):
            batch.causes.append(destination)
        else:
            batch.moves.append(_Move(message, content, destination))
        if len(batch.moves) == size and count < len(candidates):
            return batch._replace(reached=progress)
    return batch


class _Destinations:
    """Where each message of one batch goes, or why it can go nowhere."""

    def __init__(self, lifecycle: Lifecycle, task: Task) -> None:
        self._lifecycle = lifecycle
        self._named = task.order.destination
        # A queue that is created again midway gets nothing, or a group's later messages would
        # overtake those that were left.
        self._known: dict[str, Queue | Cause] = {
            each.queue: Cause(each.reason, each.queue) for each in task.left if each.queue
        }

    async def of(self, content: Content) -> Queue | Cause:
        """Raises `QueueDoesNotExist` if the task's one destination is gone, as nothing can move."""
        name = self._named or _origin(content)
        if name is None:
            return Cause(NO_SOURCE)
        if name not in self._known:
            try:
                self._known[name] = await self._lifecycle.ready_for_sends(name)
            except QueueDoesNotExist:
                if self._named:
                    raise
                self._known[name] = Cause(NO_QUEUE, name)
        return self._known[name]


async def _next_in_queue(source: QueueType, task: Task, limit: int) -> _Candidates:
    start = Cursor.decode(task.reached) if task.reached else None
    now_ms, blocked = source.clock.now_ms(), set()

    def wanted(message: StoredMessage) -> bool:
        if _may_move(message, now_ms):
            return True
        blocked.add(message.row.identity)
        return False

    async with aclosing(source.iterate(start, before=time_bound(task.started_ms + 1))) as entries:
        messages, reached = await read_chunk(entries, wanted, limit)
    if source.record.is_fifo and reached and group_at(reached) in blocked:
        # The rest of the group stays too, even if the lease that blocks it is about to end.
        reached = reached._replace(position=None)
    return _Candidates(
        [(cursor.encode(), message) for cursor, message in messages], reached and reached.encode()
    )


async def _next_by_id(source: QueueType, task: Task, limit: int) -> _Candidates:
    stored_ids: Sequence[str] = task.order.message_ids or ()
    start = int(task.reached or 0)
    end = min(start + limit, len(stored_ids))
    messages = await gather_all([source.find(each) for each in stored_ids[start:end]])
    now_ms, candidates, total_bytes = source.clock.now_ms(), [], 0
    for done, message in enumerate(messages, start + 1):
        if message and _may_move(message, now_ms):
            candidates.append((str(done), message))
            total_bytes += message.size_bytes
        if total_bytes >= CHUNK_BYTES:
            end = done
            break
    return _Candidates(candidates, str(end) if end < len(stored_ids) else None)


def _may_move(message: StoredMessage, now_ms: int) -> bool:
    """A FIFO message also stays while an earlier one of its group is in flight."""
    if not message.sequence:
        return message.state(now_ms) is State.AVAILABLE
    delivered = as_pointer(message.row).progress.delivered
    return all(each.until_ms <= now_ms for each in delivered if each.sequence <= message.sequence)


def _arrived_since(task: Task, message: StoredMessage, content: Content, now_ms: int) -> bool:
    if is_future(message.sent_ms, now_ms):  # It was sent before the clock was corrected.
        return False
    if message.sequence:
        return message.sent_ms > task.started_ms
    # A message that this task moved can only come back as a dead letter, or by being redriven here.
    may_be_own = SOURCE_ARN in content.system_attributes or task.order.destination is None
    arrival, start = (
        ids.age_order(ids.row_and_slot(each)[0]) for each in (message.stored_id, task.id)
    )
    return may_be_own and arrival > start


def _origin(content: Content) -> str | None:
    arn = content.system_attributes.get(SOURCE_ARN)
    return queue_name_in_arn(arn) if arn else None
