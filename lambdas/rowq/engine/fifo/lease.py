"""Leasing a group's next messages: those that no earlier message in flight stands before."""

import asyncio
from collections.abc import Awaitable, Sequence
from itertools import dropwhile, takewhile

from rowq.engine.base.concurrency import capture_error, doubling_chunks, gather_all, gather_pair
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import Attempt, LeasedRow, Outcome, Plan, ReceiveRequest
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.fifo.groups import Group
from rowq.engine.fifo.log import MAX_ITEMS, Log, last_sequence
from rowq.engine.fifo.pointers import Entry, Pointer, as_pointer, first_sequence_after
from rowq.engine.model.lease import LeaseTerms
from rowq.engine.model.queue import Queue
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.timeline import guards
from rowq.engine.timeline.bodies import BodyMissing
from rowq.engine.timeline.counters import Change
from rowq.engine.timeline.rows import Row
from rowq.store import ConditionFailed, Delete

# An item of the log holds from one message to ten, so the first read of it is a guess.
FIRST_ITEMS = 3


async def lease(context: EngineContext, request: ReceiveRequest, plan: Plan) -> Sequence[Attempt]:
    """Drain one group, then the next, for as long as there is room."""
    budget = request.budget.copy()
    attempts: list[Attempt] = []
    for pointers in doubling_chunks([as_pointer(row) for row, _ in plan]):
        offers = await gather_all(
            [
                capture_error(_offer(context, request, pointer, budget.messages))
                for pointer in pointers
            ]
        )
        serving: list[Awaitable[Attempt]] = []
        for pointer, offer in zip(pointers, offers, strict=True):
            if isinstance(offer, Exception):
                attempts.append(offer)
            elif not offer:
                serving.append(capture_error(_clear(context, request.queue, pointer)))
            elif fits := list(takewhile(lambda found: budget.take(found.size_bytes), offer)):
                serving.append(capture_error(_serve(context, request, pointer, fits)))
        attempts += await gather_all(serving)
        if budget.messages == 0:
            break
    return attempts


async def _offer(
    context: EngineContext, request: ReceiveRequest, pointer: Pointer, limit: int
) -> list[StoredMessage]:
    now_ms, most = context.clock.now_ms(), request.max_receives(pointer)

    def is_free(entry: Entry) -> bool:
        return entry.until_ms <= now_ms and not (most and entry.receives >= most)

    log, (cursor, window, cancelled, *_) = (
        Log(context, request.queue, pointer.group),
        pointer.progress,
    )
    free = list(takewhile(is_free, window))[:limit]
    again = await log.handed_out(pointer, free)
    if again is None or len(free) < len(window) or len(free) == limit:
        return again or []
    wanted = limit - len(free)
    if cancelled >= cursor and context.store.traits.shared:
        # A range read can show a cancellation's pointer without its mark. A get is isolated from
        # transactions, so once it returns, the mark is there too.
        await context.store.get(pointer.key)
    waiting, reached, more = await log.waiting(pointer, cursor, items=min(wanted, FIRST_ITEMS))
    if more and 0 < len(waiting) < wanted:
        waiting += (await log.waiting(pointer, reached, items=wanted - len(waiting))).messages
    return again + list(takewhile(lambda found: found.due_ms <= now_ms, waiting))


async def _serve(
    context: EngineContext, request: ReceiveRequest, pointer: Pointer, messages: list[StoredMessage]
) -> LeasedRow | None:
    terms = LeaseTerms(request.queue, request.visibility_s, context.clock.now_ms(), context.rng)
    transaction = Transaction(context)
    group = Group.within(transaction, request.queue, pointer.group)
    group.adopt(pointer)
    # Or a group whose first message keeps coming back would stay ahead of all the others.
    group.requeue = bool(pointer.progress.window)
    entries = []
    for found in messages:
        found.lease, found.due_ms = terms.grant(found.lease)
        entry = Entry(found.sequence, last_sequence(found), found.lease.encode(), found.due_ms)
        entries.append(entry)
    cursor, window, *_ = pointer.progress
    group.progress = pointer.progress._replace(
        cursor=max(cursor, entries[-1].sequence + 1), window=(*entries, *window[len(entries) :])
    )
    after, contents = await gather_pair(
        _commit(context, request.queue, transaction, group),
        capture_error(context.bodies.fetch_all([(found.holder, found.slot) for found in messages])),
    )
    # These are still the group's first, in order, only if none has been taken from this receiver.
    if after is None or after.progress.window[: len(entries)] != tuple(entries):
        return None
    if isinstance(contents, BodyMissing):
        current = await Group(context, request.queue, pointer.group).read_pointer()
        if current is None or current.progress.window[: len(entries)] != tuple(entries):
            return None  # The lease was so short that another receiver has taken the messages.
    if isinstance(contents, Exception):
        raise contents
    return LeasedRow(after, list(zip(messages, contents, strict=True)))


async def _commit(
    context: EngineContext, queue: Queue, transaction: Transaction, group: Group
) -> Pointer | None:
    """Return the pointer as it then is. After a lost answer it holds the leases all the same."""
    key = group.pointer and group.pointer.key
    try:
        await transaction.commit(repeatable=True)
    except ConditionFailed as lost:
        if key and lost.item and len(transaction.writes) == 1:
            return Pointer(queue, key, lost.item)
        return await Group(context, queue, group.name).read_pointer()
    return group.pointer


def handles(queue: Queue, row: Row, leased: Sequence[StoredMessage]) -> list[ReceiptHandle]:
    epoch, sort, group = queue.epoch, row.key.sort, row.identity
    return [
        ReceiptHandle(epoch, sort, each.sequence, group, each.lease.encode() if each.lease else "")
        for each in leased
    ]


async def park(context: EngineContext, queue: Queue, row: Row) -> Row:
    transaction = Transaction(context)
    group = Group.within(transaction, queue, row.identity)
    group.adopt(as_pointer(row))
    group.requeue, transaction.before_ms = True, row.last_parking_ms()
    await transaction.commit()
    return group.pointer or row


async def redate(context: EngineContext, queue: Queue, row: Row) -> None:
    transaction = Transaction(context)
    group = Group.within(transaction, queue, row.identity)
    group.adopt(as_pointer(row))
    group.progress, group.requeue = group.progress.corrected(context.clock.now_ms()), True
    await transaction.commit()


async def hides_message(
    context: EngineContext, queue: Queue, row: Row, exhausted: Sequence[int]
) -> bool:
    pointer, floor = as_pointer(row), first_sequence_after(queue.retention_cutoff_ms)
    cursor, window, *_ = pointer.progress
    if any(entry.sequence >= floor and entry.sequence not in exhausted for entry in window):
        return True
    return (await Group(context, queue, pointer.group).read_head()).next > max(cursor, floor)


async def clear(context: EngineContext, queue: Queue, row: Row) -> None:
    await _clear(context, queue, row)


async def _clear(context: EngineContext, queue: Queue, row: Row) -> Outcome | None:
    """Bring a pointer up to its group's next live message, or remove it if there is none."""
    pointer, transaction = as_pointer(row), Transaction(context)
    group = Group.within(transaction, queue, pointer.group)
    floor, now_ms = first_sequence_after(queue.retention_cutoff_ms), context.clock.now_ms()

    def is_expired(entry: Entry) -> bool:
        return entry.sequence < floor and entry.until_ms <= now_ms

    window = tuple(dropwhile(is_expired, pointer.progress.window))
    if (await group.read_head()).pointer != pointer.key.sort:
        # It has moved, and the condition fails; or TTL has taken its head and not yet the pointer.
        transaction.writes.append(Delete(pointer.key, guards.row_is_unchanged(pointer)))
        transaction.changes.append(Change(pointer.key, pointer.item, None))
    else:
        group.adopt(pointer)
        group.progress = pointer.progress._replace(window=window)
        items = 1
        while not window and await group.catch_up(items=items):
            items = MAX_ITEMS
            await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.
    try:
        await transaction.commit(repeatable=True)
    except ConditionFailed:
        return None
    return Outcome.CLEARED if transaction.writes else None
