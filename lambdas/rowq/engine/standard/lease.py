"""Leasing the slots of rows in place, side by side with the reads of their bodies."""

from collections.abc import Awaitable, Sequence

from rowq.engine.base.clock import due_after
from rowq.engine.base.concurrency import capture_error, gather_all, gather_pair
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import Attempt, LeasedRow, Plan, ReceiveRequest
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.model import ids
from rowq.engine.model.lease import Lease, LeaseState, LeaseTerms
from rowq.engine.model.queue import Queue
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.timeline import guards
from rowq.engine.timeline.bodies import BodyMissing
from rowq.engine.timeline.rows import BODY_LOCATION, REVISED, UNTIL, Row


def lease(
    context: EngineContext, request: ReceiveRequest, plan: Plan
) -> Awaitable[Sequence[Attempt]]:
    return gather_all([capture_error(_lease(context, request, row, slots)) for row, slots in plan])


async def _lease(
    context: EngineContext, request: ReceiveRequest, row: Row, slots: Sequence[int]
) -> LeasedRow | None:
    terms = LeaseTerms(request.queue, request.visibility_s, context.clock.now_ms(), context.rng)
    # Slots that have always been leased together get the same lease.
    grants: dict[str | None, tuple[Lease, LeaseState]] = {}
    leases, wanted = {}, {}
    for slot in slots:
        if (last := row.lease(slot)) not in grants:
            lease, until_ms = terms.grant(Lease.decode(last) if last else None)
            grants[last] = lease, LeaseState(lease.encode(), until_ms)
        leases[slot], wanted[slot] = grants[last]
    leasing = context.timeline.lease(row, wanted, terms.now_ms)
    if BODY_LOCATION in row.item:
        after, contents = await gather_pair(
            leasing, capture_error(context.bodies.fetch(row, slots))
        )
    else:
        after, contents = await leasing, await context.bodies.fetch(row, slots)
    mine = [slot for slot in slots if after and after.lease(slot) == wanted[slot].lease]
    if after is None or not mine:
        return None
    if isinstance(contents, BodyMissing) and not await context.timeline.find(after.key):
        return None  # The lease was so short that another receiver has deleted the message.
    if isinstance(contents, Exception):
        raise contents
    won, row_id, sent_ms = LeasedRow(after, []), row.identity, row.sent_ms
    for slot in mine:
        own_id, until_ms = ids.message_id(row_id, slot), wanted[slot].until_ms
        found = StoredMessage(own_id, after, after, slot, sent_ms, until_ms, leases[slot])
        won.messages.append((found, contents[slot]))
    return won


def handles(queue: Queue, row: Row, leased: Sequence[StoredMessage]) -> list[ReceiptHandle]:
    epoch, sort, filled = queue.epoch, row.key.sort, "".join(map(str, row.slots))
    return [
        ReceiptHandle(epoch, sort, each.slot, filled, row.lease(each.slot) or "") for each in leased
    ]


async def park(context: EngineContext, queue: Queue, row: Row) -> Row:
    return await context.timeline.move(row, before_ms=row.last_parking_ms())


async def clear(context: EngineContext, queue: Queue, row: Row) -> None:
    await context.timeline.remove(row.key, guards.row_is_here())


async def redate(context: EngineContext, queue: Queue, row: Row) -> None:
    now_ms = context.clock.now_ms()
    times = row.corrected_times(now_ms)
    lease_ends = {UNTIL[slot]: time_ms for slot, time_ms in times.items() if row.lease(slot)}
    lease_ends |= {REVISED[slot]: now_ms for slot in times if row.lease(slot)}
    due_ms = min(times.values())
    # Receivers do not read below the floor, where a clock that was behind may have put the row.
    if due_ms <= queue.retention_cutoff_ms:
        due_ms = due_after(now_ms, 0)
    await context.timeline.move(row, lease_ends, due_ms)


async def hides_message(
    context: EngineContext, queue: Queue, row: Row, exhausted: Sequence[int]
) -> bool:
    return False
