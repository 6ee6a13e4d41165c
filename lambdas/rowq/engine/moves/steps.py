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

from rowq.engine import ids
from rowq.engine.batches import split
from rowq.engine.browsing import READ_AHEAD, matches
from rowq.engine.clock import is_future
from rowq.engine.concurrency import side_by_side
from rowq.engine.contents import SOURCE_ARN, Content
from rowq.engine.dead_letters import revived
from rowq.engine.errors import QueueDoesNotExist
from rowq.engine.fifo.pointers import as_pointer
from rowq.engine.fifo.walking import group_at
from rowq.engine.kinds import Kind
from rowq.engine.messages import State
from rowq.engine.moves import leftovers, tasks
from rowq.engine.moves.leftovers import Cause
from rowq.engine.moves.tasks import Status, Task
from rowq.engine.parts import Parts
from rowq.engine.pattern_budget import FilterTooCostly
from rowq.engine.patterns import Pattern
from rowq.engine.payload_references import record_move
from rowq.engine.queue import Queue
from rowq.engine.reading import read_contents
from rowq.engine.redrive_policies import name_in_arn
from rowq.engine.stored import Found, Letter
from rowq.engine.timeline.rows import SENDER, time_bound
from rowq.engine.transactions import Transaction, atomically
from rowq.engine.validation import MAX_BATCH
from rowq.engine.walking import STRETCH_BYTES, Place, next_stretch

# The first two are SQS's own values of FailureReason.
NO_QUEUE = "AWS.SimpleQueueService.NonExistentQueue"
NO_SOURCE = "CouldNotDetermineMessageSource"
TOO_COSTLY = "FilterTooCostly"

# Messages, each with how far the task has come once it is dealt with; and how far after them all.
Candidates = tuple[list[tuple[str, Found]], str | None]


class _Move(NamedTuple):
    found: Found
    content: Content
    destination: Queue


class _Batch(NamedTuple):
    moves: list[_Move]
    # One for each message that stays although the task was to move it.
    causes: list[Cause]
    # How far the task has come after this batch: None if to the end.
    reached: str | None


async def advance(parts: Parts, kind: Kind, source: str, task_id: str, for_ms: int) -> Task:
    """Take steps, at the task's rate, until it ends or about that much time has passed."""
    deadline_ms = parts.clock.now_ms() + for_ms
    while True:
        task = await atomically(parts, partial(_step, kind=kind, source=source, task_id=task_id))
        now_ms = parts.clock.now_ms()
        if not task.is_under_way or now_ms >= deadline_ms:
            return task
        if _is_resting(task, now_ms):
            await parts.clock.sleep(min(task.next_ms, deadline_ms) - now_ms)


def _is_resting(task: Task, now_ms: int) -> bool:
    """A pause lasts about a second, so a later end was set by a clock that was ahead."""
    return task.next_ms > now_ms and not is_future(task.next_ms, now_ms)


async def _step(transaction: Transaction, kind: Kind, source: str, task_id: str) -> Task:
    task = await tasks.read(transaction.parts, source, task_id)
    if task.status is Status.CANCELLING:
        return tasks.record(transaction, task, replace(task, status=Status.CANCELLED))
    if task.status is not Status.RUNNING or _is_resting(task, transaction.parts.clock.now_ms()):
        return task
    try:
        return tasks.record(transaction, task, await _move_batch(transaction, kind, task))
    except QueueDoesNotExist:
        return tasks.record(
            transaction, task, replace(task, status=Status.FAILED, failure=NO_QUEUE)
        )


async def _move_batch(transaction: Transaction, kind: Kind, task: Task) -> Task:
    parts, order = transaction.parts, task.order
    source = await parts.lifecycle.in_use(task.source)
    size = READ_AHEAD if order.dry_run else min(MAX_BATCH, order.per_second or MAX_BATCH)
    # Nothing may be added to the transaction until every queue is known to be there.
    moves, causes, reached = await _choose(parts, kind, source, task, size)
    if not order.dry_run:
        await kind.remove(transaction, source, [move.found for move in moves], served=False)
        letters = [Letter(revived(move.content), move.found.holder.item[SENDER]) for move in moves]
        for share in split(moves, lambda move: move.destination.name):
            moving = [letters[index] for index in share]
            destination = moves[share[0]].destination
            arrivals = await kind.append(transaction, destination, moving)
            record_move(transaction, source, destination, moving, arrivals)
    pause_ms = (
        len(moves) * 1000 // order.per_second if order.per_second and not order.dry_run else 0
    )
    task = replace(
        task,
        moved=task.moved + len(moves),
        left=leftovers.added(task.left, causes),
        reached=reached or "",
        next_ms=parts.clock.now_ms() + pause_ms if pause_ms else 0,
    )
    if reached is not None:
        return task
    if task.left:
        return replace(task, status=Status.FAILED, failure=task.left[0].reason)
    return replace(task, status=Status.COMPLETED)


async def _choose(parts: Parts, kind: Kind, source: Queue, task: Task, size: int) -> _Batch:
    pattern = Pattern.parse(task.order.pattern) if task.order.pattern else None
    listing = _walked if task.order.message_ids is None else _listed
    candidates, reached = await listing(parts, kind, source, task, READ_AHEAD if pattern else size)
    contents = await read_contents(parts, kind, source, [found for _, found in candidates])
    destinations = _Destinations(parts, task)
    batch = _Batch([], [], reached)
    for index, ((place, found), content) in enumerate(zip(candidates, contents, strict=True)):
        if pattern:
            await asyncio.sleep(0)  # Matching is CPU work, so other requests get their turn.
        try:
            if content is None or _arrived_since(task, found, content, parts.clock.now_ms()):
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

    def __init__(self, parts: Parts, task: Task) -> None:
        self._parts = parts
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
                self._known[name] = await self._parts.lifecycle.ready_for_sends(name)
            except QueueDoesNotExist:
                if self._named:
                    raise
                self._known[name] = Cause(NO_QUEUE, name)
        return self._known[name]


async def _walked(parts: Parts, kind: Kind, source: Queue, task: Task, limit: int) -> Candidates:
    start = Place.decode(task.reached) if task.reached else None
    before = time_bound(task.started_ms + 1)
    now_ms, blocked = parts.clock.now_ms(), set()

    def wanted(found: Found) -> bool:
        if _may_move(found, now_ms):
            return True
        blocked.add(found.row.identity)
        return False

    async with aclosing(kind.walk(parts, source, start, before=before)) as stops:
        messages, reached = await next_stretch(stops, wanted, limit)
    if source.is_fifo and reached and group_at(reached) in blocked:
        # The rest of the group stays too, even if the lease that blocks it is about to end.
        reached = reached._replace(position=None)
    return [(place.encode(), found) for place, found in messages], reached and reached.encode()


async def _listed(parts: Parts, kind: Kind, source: Queue, task: Task, limit: int) -> Candidates:
    own_ids: Sequence[str] = task.order.message_ids or ()
    start = int(task.reached or 0)
    end = min(start + limit, len(own_ids))
    found = await side_by_side([kind.find(parts, source, each) for each in own_ids[start:end]])
    now_ms, candidates, total_bytes = parts.clock.now_ms(), [], 0
    for done, each in enumerate(found, start + 1):
        if each and _may_move(each, now_ms):
            candidates.append((str(done), each))
            total_bytes += each.size_bytes
        if total_bytes >= STRETCH_BYTES:
            end = done
            break
    return candidates, str(end) if end < len(own_ids) else None


def _may_move(found: Found, now_ms: int) -> bool:
    """In a group, not past an earlier message that is in flight either."""
    if not found.sequence:
        return found.state(now_ms) is State.AVAILABLE
    window = as_pointer(found.row).progress.window
    return all(each.until_ms <= now_ms for each in window if each.sequence <= found.sequence)


def _arrived_since(task: Task, found: Found, content: Content, now_ms: int) -> bool:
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
    return name_in_arn(arn) if arn else None
