"""Leasing the slots of rows in place, side by side with the reads of their bodies."""

from collections.abc import Awaitable, Sequence

from rowq.engine import guards, ids
from rowq.engine.clock import due_after
from rowq.engine.concurrency import both, outcome, side_by_side
from rowq.engine.handles import Handle
from rowq.engine.kinds import Attempt, Outcome, Plan, Wish, Won
from rowq.engine.leases import Lease, Revision, Terms
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.stored import Found
from rowq.engine.timeline.bodies import DROPPING_ERASED, BodyMissing
from rowq.engine.timeline.rows import OUTSIDE, REVISED, UNTIL, Row


def lease(parts: Parts, wish: Wish, plan: Plan) -> Awaitable[Sequence[Attempt]]:
    return side_by_side([outcome(_lease(parts, wish, row, slots)) for row, slots in plan])


async def _lease(parts: Parts, wish: Wish, row: Row, slots: Sequence[int]) -> Attempt:
    terms = Terms(wish.queue, wish.visibility_s, parts.clock.now_ms(), parts.rng)
    # Slots that have always been leased together get the same lease.
    grants: dict[str | None, tuple[Lease, Revision]] = {}
    leases, wanted = {}, {}
    for slot in slots:
        if (last := row.lease(slot)) not in grants:
            lease, until_ms = terms.grant(Lease.decode(last) if last else None)
            grants[last] = lease, Revision(lease.encode(), until_ms)
        leases[slot], wanted[slot] = grants[last]
    leasing = parts.timeline.lease(row, wanted, terms.now_ms)
    if OUTSIDE in row.item:
        after, contents = await both(leasing, outcome(parts.bodies.fetch(row, slots)))
    else:
        after, contents = await leasing, await parts.bodies.fetch(row, slots)
    mine = [slot for slot in slots if after and after.lease(slot) == wanted[slot].lease]
    if after is None or not mine:
        return None
    if isinstance(contents, BodyMissing) and not await parts.timeline.find(after.key):
        return None  # The lease was so short that another receiver has deleted the message.
    if isinstance(contents, BodyMissing) and parts.drops_erased:
        await clear(parts, wish.queue, after)
        parts.errors.report(wish.queue.name, DROPPING_ERASED, contents)
        return Outcome.CLEARED
    if isinstance(contents, Exception):
        raise contents
    won, row_id, sent_ms = Won(after, []), row.identity, row.sent_ms
    for slot in mine:
        own_id, until_ms = ids.message_id(row_id, slot), wanted[slot].until_ms
        found = Found(own_id, after, after, slot, sent_ms, until_ms, leases[slot])
        won.messages.append((found, contents[slot]))
    return won


def handles(queue: Queue, row: Row, leased: Sequence[Found]) -> list[Handle]:
    epoch, sort, filled = queue.epoch, row.key.sort, "".join(map(str, row.slots))
    return [Handle(epoch, sort, each.slot, filled, row.lease(each.slot) or "") for each in leased]


async def park(parts: Parts, queue: Queue, row: Row) -> Row:
    return await parts.timeline.move(row, before_ms=row.last_parking_ms())


async def clear(parts: Parts, queue: Queue, row: Row) -> None:
    await parts.timeline.remove(row.key, guards.row_is_here())


async def redate(parts: Parts, queue: Queue, row: Row) -> None:
    if row.aged_ms > (await parts.records.get(queue.name)).redated_until_ms:
        await parts.lifecycle.note_redating(queue.name, row.aged_ms)
    now_ms = parts.clock.now_ms()
    times = row.corrected_times(now_ms)
    lease_ends = {UNTIL[slot]: time_ms for slot, time_ms in times.items() if row.lease(slot)}
    lease_ends |= {REVISED[slot]: now_ms for slot in times if row.lease(slot)}
    due_ms = min(times.values())
    # Receivers do not read below the floor, where a clock that was behind may have put the row.
    if due_ms <= queue.floor_ms:
        due_ms = due_after(now_ms, 0)
    await parts.timeline.move(row, lease_ends, due_ms)


async def hides_message(parts: Parts, queue: Queue, row: Row, spent: Sequence[int]) -> bool:
    return False
