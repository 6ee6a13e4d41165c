"""One step of a move task: a batch of messages and the task's progress, in one transaction.

A task goes through its queue once, and leaves alone whatever arrived after it started. So it ends
even if its messages keep failing back. A message that it cannot move stays and is counted, and the
task fails only after it has moved the rest.
"""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from rowq.engine.base.batches import split
from rowq.engine.base.clock import is_future
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import QueueDoesNotExist
from rowq.engine.core.context import EngineContext
from rowq.engine.core.iteration import STRETCH_BYTES, Cursor, next_stretch
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import Transaction, atomically
from rowq.engine.fifo.iterate import group_at
from rowq.engine.fifo.pointers import as_pointer
from rowq.engine.model import ids
from rowq.engine.model.arns import queue_name_in_arn
from rowq.engine.model.contents import SOURCE_ARN, Content
from rowq.engine.model.messages import State
from rowq.engine.model.pattern_budget import FilterTooCostly
from rowq.engine.model.patterns import Pattern
from rowq.engine.model.queue import Queue
from rowq.engine.model.validation import MAX_BATCH
from rowq.engine.operations.dead_letter import revived
from rowq.engine.operations.payload_references import record_move
from rowq.engine.operations.peek import READ_AHEAD, matches
from rowq.engine.operations.read_contents import read_contents
from rowq.engine.tasks import repository as tasks
from rowq.engine.tasks import unmoved
from rowq.engine.tasks.repository import Status, Task
from rowq.engine.tasks.unmoved import Cause
from rowq.engine.timeline.rows import SENDER, time_bound

# The first two are SQS's own values of FailureReason.
NO_QUEUE = "AWS.SimpleQueueService.NonExistentQueue"
NO_SOURCE = "CouldNotDetermineMessageSource"
TOO_COSTLY = "FilterTooCostly"

# Messages, each with how far the task has come once it is dealt with; and how far after them all.
Candidates = tuple[list[tuple[str, StoredMessage]], str | None]


class _Move(NamedTuple):
    found: StoredMessage
    content: Content
    destination: Queue


class _Batch(NamedTuple):
    moves: list[_Move]
    # One for each message that stays although the task was to move it.
    causes: list[Cause]
    # How far the task has come after this batch: None if to the end.
    reached: str | None


async def advance(
    context: EngineContext, queue_type: QueueType, source: str, task_id: str, for_ms: int
) -> Task:
    """Take steps, at the task's rate, until it ends or about that much time has passed."""
    deadline_ms = context.clock.now_ms() + for_ms
    while True:
        task = await atomically(
            context, partial(_step, queue_type=queue_type, source=source, task_id=task_id)
        )
        now_ms = context.clock.now_ms()
        if not task.is_under_way or now_ms >= deadline_ms:
            return task
        if _is_resting(task, now_ms):
            await context.clock.sleep(min(task.next_ms, deadline_ms) - now_ms)


def _is_resting(task: Task, now_ms: int) -> bool:
    """A pause lasts about a second, so a later end was set by a clock that was ahead."""
    return task.next_ms > now_ms and not is_future(task.next_ms, now_ms)


async def _step(transaction: Transaction, queue_type: QueueType, source: str, task_id: str) -> Task:
    task = await tasks.read(transaction.context, source, task_id)
    if task.status is Status.CANCELLING:
        return tasks.record(transaction, task, replace(task, status=Status.CANCELLED))
    if task.status is not Status.RUNNING or _is_resting(task, transaction.context.clock.now_ms()):
        return task
    try:
        return tasks.record(transaction, task, await _move_batch(transaction, queue_type, task))
    except QueueDoesNotExist:
        return tasks.record(
            transaction, task, replace(task, status=Status.FAILED, failure=NO_QUEUE)
        )


async def _move_batch(transaction: Transaction, queue_type: QueueType, task: Task) -> Task:
    context, order = transaction.context, task.order
    source = await context.lifecycle.in_use(task.source)
    size = READ_AHEAD if order.dry_run else min(MAX_BATCH, order.per_second or MAX_BATCH)
    # Nothing may be added to the transaction until every queue is known to be there.
    moves, causes, reached = await _choose(context, queue_type, source, task, size)
    if not order.dry_run:
        await queue_type.remove(transaction, source, [move.found for move in moves], served=False)
        pending_messages = [
            PendingMessage(revived(move.content), move.found.holder.item[SENDER]) for move in moves
        ]
        for share in split(moves, lambda move: move.destination.name):
            moving = [pending_messages[index] for index in share]
            destination = moves[share[0]].destination
            arrivals = await queue_type.append(transaction, destination, moving)
            record_move(transaction, source, destination, moving, arrivals)
    pause_ms = (
        len(moves) * 1000 // order.per_second if order.per_second and not order.dry_run else 0
    )
    task = replace(
        task,
        moved=task.moved + len(moves),
        left=unmoved.added(task.left, causes),
        reached=reached or "",
        next_ms=context.clock.now_ms() + pause_ms if pause_ms else 0,
    )
    if reached is not None:
        return task
    if task.left:
        return replace(task, status=Status.FAILED, failure=task.left[0].reason)
    return replace(task, status=Status.COMPLETED)


async def _choose(
    context: EngineContext, queue_type: QueueType, source: Queue, task: Task, size: int
) -> _Batch:
    pattern = Pattern.parse(task.order.pattern) if task.order.pattern else None
    listing = _walked if task.order.message_ids is None else _listed
    candidates, reached = await listing(
        context, queue_type, source, task, READ_AHEAD if pattern else size
    )
    contents = await read_contents(context, queue_type, source, [found for _, found in candidates])
    destinations = _Destinations(context, task)
    batch = _Batch([], [], reached)
    for index, ((place, found), content) in enumerate(zip(candidates, contents, strict=True)):
        if pattern:
            await asyncio.sleep(0)  # Matching is CPU work, so other requests get their turn.
        try:
            if content is None or _arrived_since(task, found, content, context.clock.now_ms()):
                continue
            if not matches(pattern, found, content):
                continue
        except FilterTooCostly:
            batch.causes.append(Cause(TOO_COSTLY))
            continue
        destination = await destinations.of(content)
        if isinstance(destination, Cause):
            batch.causes.append(destination)
        else:
            batch.moves.append(_Move(found, content, destination))
        if len(batch.moves) == size and index + 1 < len(candidates):
            return batch._replace(reached=place)
    return batch


class _Destinations:
    """Where each message of one batch goes, or why it can go nowhere."""

    def __init__(self, context: EngineContext, task: Task) -> None:
        self._context = context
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
                self._known[name] = await self._context.lifecycle.ready_for_sends(name)
            except QueueDoesNotExist:
                if self._named:
                    raise
                self._known[name] = Cause(NO_QUEUE, name)
        return self._known[name]


async def _walked(
    context: EngineContext, queue_type: QueueType, source: Queue, task: Task, limit: int
) -> Candidates:
    start = Cursor.decode(task.reached) if task.reached else None
    before = time_bound(task.started_ms + 1)
    now_ms, blocked = context.clock.now_ms(), set()

    def wanted(found: StoredMessage) -> bool:
        if _may_move(found, now_ms):
            return True
        blocked.add(found.row.identity)
        return False

    async with aclosing(queue_type.walk(context, source, start, before=before)) as stops:
        messages, reached = await next_stretch(stops, wanted, limit)
    if source.is_fifo and reached and group_at(reached) in blocked:
        # The rest of the group stays too, even if the lease that blocks it is about to end.
        reached = reached._replace(position=None)
    return [(place.encode(), found) for place, found in messages], reached and reached.encode()


async def _listed(
    context: EngineContext, queue_type: QueueType, source: Queue, task: Task, limit: int
) -> Candidates:
    own_ids: Sequence[str] = task.order.message_ids or ()
    start = int(task.reached or 0)
    end = min(start + limit, len(own_ids))
    found = await gather_all(
        [queue_type.find(context, source, each) for each in own_ids[start:end]]
    )
    now_ms, candidates, total_bytes = context.clock.now_ms(), [], 0
    for done, each in enumerate(found, start + 1):
        if each and _may_move(each, now_ms):
            candidates.append((str(done), each))
            total_bytes += each.size_bytes
        if total_bytes >= STRETCH_BYTES:
            end = done
            break
    return candidates, str(end) if end < len(own_ids) else None


def _may_move(found: StoredMessage, now_ms: int) -> bool:
    """In a group, not past an earlier message that is in flight either."""
    if not found.sequence:
        return found.state(now_ms) is State.AVAILABLE
    window = as_pointer(found.row).progress.window
    return all(each.until_ms <= now_ms for each in window if each.sequence <= found.sequence)


def _arrived_since(task: Task, found: StoredMessage, content: Content, now_ms: int) -> bool:
    if is_future(found.sent_ms, now_ms):  # It was sent before the clock was corrected.
        return False
    if found.sequence:
        return found.sent_ms > task.started_ms
    # One of the task's own comes back as a dead letter, unless this queue is where it came from.
    may_be_own = SOURCE_ARN in content.system_attributes or task.order.destination is None
    arrival, start = (ids.rank_of(ids.row_and_slot(each)[0]) for each in (found.own_id, task.id))
    return may_be_own and arrival > start


def _origin(content: Content) -> str | None:
    arn = content.system_attributes.get(SOURCE_ARN)
    return queue_name_in_arn(arn) if arn else None
