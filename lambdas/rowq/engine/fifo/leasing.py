"""Leasing a group's next messages: those that no earlier message in flight stands before."""

import asyncio
from collections.abc import Awaitable, Sequence
from itertools import compress, dropwhile, takewhile

from rowq.engine import guards
from rowq.engine.concurrency import both, outcome, side_by_side, waves
from rowq.engine.fifo.groups import Group
from rowq.engine.fifo.log import MAX_ITEMS, Log, last_sequence
from rowq.engine.fifo.pointers import Entry, Pointer, as_pointer, first_sequence_after
from rowq.engine.fifo.settling import delete
from rowq.engine.handles import Handle
from rowq.engine.kinds import Attempt, Outcome, Plan, Wish, Won
from rowq.engine.leases import Terms
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.stored import Found
from rowq.engine.timeline.bodies import DROPPING_ERASED, BodyMissing
from rowq.engine.timeline.counters import Change
from rowq.engine.timeline.rows import Row
from rowq.engine.transactions import Transaction
from rowq.store import ConditionFailed, Delete

# An item of the log holds from one message to ten, so the first read of it is a guess.
FIRST_ITEMS = 3


async def lease(parts: Parts, wish: Wish, plan: Plan) -> Sequence[Attempt]:
    """Drain one group, then the next, for as long as there is room."""
    room = wish.room.copy()
    attempts: list[Attempt] = []
    for pointers in waves([as_pointer(row) for row, _ in plan]):
        offers = await side_by_side(
            [outcome(_offer(parts, wish, pointer, room.messages)) for pointer in pointers]
        )
        serving: list[Awaitable[Attempt]] = []
        for pointer, offer in zip(pointers, offers, strict=True):
            if isinstance(offer, Exception):
                attempts.append(offer)
            elif not offer:
                serving.append(outcome(_clear(parts, wish.queue, pointer)))
            elif fits := list(takewhile(lambda found: room.take(found.size_bytes), offer)):
                serving.append(outcome(_serve(parts, wish, pointer, fits)))
        attempts += await side_by_side(serving)
        if room.messages == 0:
            break
    return attempts


async def _offer(parts: Parts, wish: Wish, pointer: Pointer, limit: int) -> list[Found]:
    now_ms, most = parts.clock.now_ms(), wish.max_receives(pointer)

    def is_free(entry: Entry) -> bool:
        return entry.until_ms <= now_ms and not (most and entry.receives >= most)

    log, (cursor, window, cancelled, *_) = Log(parts, wish.queue, pointer.group), pointer.progress
    free = list(takewhile(is_free, window))[:limit]
    again = await log.handed_out(pointer, free)
    if again is None or len(free) < len(window) or len(free) == limit:
        return again or []
    wanted = limit - len(free)
    if cancelled >= cursor and parts.store.traits.shared:
        # A range read can show a cancellation's pointer without its mark. A get is isolated from
        # transactions, so once it returns, the mark is there too.
        await parts.store.get(pointer.key)
    waiting, reached, more = await log.waiting(pointer, cursor, items=min(wanted, FIRST_ITEMS))
    if more and 0 < len(waiting) < wanted:
        waiting += (await log.waiting(pointer, reached, items=wanted - len(waiting))).messages
    return again + list(takewhile(lambda found: found.due_ms <= now_ms, waiting))


async def _serve(parts: Parts, wish: Wish, pointer: Pointer, messages: list[Found]) -> Attempt:
    terms = Terms(wish.queue, wish.visibility_s, parts.clock.now_ms(), parts.rng)
    transaction = Transaction(parts)
    group = Group.within(transaction, wish.queue, pointer.group)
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
    after, contents = await both(
        _commit(parts, wish.queue, transaction, group),
        outcome(parts.bodies.fetch_all([(found.holder, found.slot) for found in messages])),
    )
    # These are still the group's first, in order, only if none has been taken from this receiver.
    if after is None or after.progress.window[: len(entries)] != tuple(entries):
        return None
    if isinstance(contents, BodyMissing):
        current = await Group(parts, wish.queue, pointer.group).read_pointer()
        if current is None or current.progress.window[: len(entries)] != tuple(entries):
            return None  # The lease was so short that another receiver has taken the messages.
    if isinstance(contents, BodyMissing) and parts.drops_erased:
        reads = [outcome(parts.bodies.fetch(each.holder, [each.slot])) for each in messages]
        erased = compress(
            messages, [isinstance(read, BodyMissing) for read in await side_by_side(reads)]
        )
        await delete(
            parts, wish.queue, handles(wish.queue, after, [*erased]), latest_lease_only=True
        )
        parts.errors.report(wish.queue.name, DROPPING_ERASED, contents)
        return Outcome.CLEARED
    if isinstance(contents, Exception):
        raise contents
    return Won(after, list(zip(messages, contents, strict=True)))


async def _commit(
    parts: Parts, queue: Queue, transaction: Transaction, group: Group
) -> Pointer | None:
    """Return the pointer as it then is. After a lost answer it holds the leases all the same."""
    key = group.pointer and group.pointer.key
    try:
        await transaction.commit(repeatable=True)
    except ConditionFailed as lost:
        if key and lost.item and len(transaction.writes) == 1:
            return Pointer(queue, key, lost.item)
        return await Group(parts, queue, group.name).read_pointer()
    return group.pointer


def handles(queue: Queue, row: Row, leased: Sequence[Found]) -> list[Handle]:
    epoch, sort, group = queue.epoch, row.key.sort, row.identity
    return [
        Handle(epoch, sort, each.sequence, group, each.lease.encode() if each.lease else "")
        for each in leased
    ]


async def park(parts: Parts, queue: Queue, row: Row) -> Row:
    transaction = Transaction(parts)
    group = Group.within(transaction, queue, row.identity)
    group.adopt(as_pointer(row))
    group.requeue, transaction.before_ms = True, row.last_parking_ms()
    await transaction.commit()
    return group.pointer or row


async def redate(parts: Parts, queue: Queue, row: Row) -> None:
    transaction = Transaction(parts)
    group = Group.within(transaction, queue, row.identity)
    group.adopt(as_pointer(row))
    group.progress, group.requeue = group.progress.corrected(parts.clock.now_ms()), True
    await transaction.commit()


async def hides_message(parts: Parts, queue: Queue, row: Row, spent: Sequence[int]) -> bool:
    pointer, floor = as_pointer(row), first_sequence_after(queue.floor_ms)
    cursor, window, *_ = pointer.progress
    if any(entry.sequence >= floor and entry.sequence not in spent for entry in window):
        return True
    return (await Group(parts, queue, pointer.group).read_head()).next > max(cursor, floor)


async def clear(parts: Parts, queue: Queue, row: Row) -> None:
    await _clear(parts, queue, row)


async def _clear(parts: Parts, queue: Queue, row: Row) -> Outcome | None:
    """Bring a pointer up to its group's next live message, or remove it if there is none."""
    pointer, transaction = as_pointer(row), Transaction(parts)
    group = Group.within(transaction, queue, pointer.group)
    floor, now_ms = first_sequence_after(queue.floor_ms), parts.clock.now_ms()

    def is_dead(entry: Entry) -> bool:
        return entry.sequence < floor and entry.until_ms <= now_ms

    window = tuple(dropwhile(is_dead, pointer.progress.window))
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
