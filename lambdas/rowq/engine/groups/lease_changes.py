"""Changing a limited group's leases. A lease and its permit change in one transaction."""

from collections.abc import Sequence

from rowq.engine.base.clock import CLOCK_BOUND_MS
from rowq.engine.core.transaction import Transaction
from rowq.engine.groups.group import Group
from rowq.engine.groups.head import permit_name
from rowq.engine.model.ids import ROW_ID_DIGITS
from rowq.engine.model.lease import Lease, LeaseState
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.timeline.rows import Row
from rowq.engine.timeline.writes import changing_leases, moving
from rowq.store import Item


def permit_of(handle: ReceiptHandle) -> str:
    return permit_name(handle.sort[-ROW_ID_DIGITS:], handle.position, Lease.decode(handle.lease))


def change_leases_in(
    transaction: Transaction,
    group: Group,
    row: Row,
    changes: Sequence[tuple[ReceiptHandle, LeaseState]],
    now_ms: int,
) -> list[bool]:
    """Returns whether each lease was still held. The caller saves the group."""
    wanted, held = {}, []
    for handle, state in changes:
        slot = handle.position
        if row.lease(slot) == handle.lease and _change_permit(group, row, handle, state, now_ms):
            wanted[slot, handle.lease] = state
        # A repeated call finds the change that it has already made, and succeeds.
        is_repeat = (row.lease(slot), row.until_ms(slot)) == state
        held.append(is_repeat or (slot, handle.lease) in wanted)
    if wanted:
        update = changing_leases(row.key, wanted, now_ms)
        if row.due_ms <= min(until_ms for _, until_ms in wanted.values()):
            transaction.write_counted(update, row.item)
        else:
            move_row(transaction, row, update.assign, None, now_ms)
    return held


def move_row(
    transaction: Transaction, row: Row, assign: Item, due_ms: int | None, now_ms: int
) -> Row:
    """The transaction must also write the head, as a read of the lane can miss a moving row."""
    moved, (*row_writes, locator) = moving(row, assign, due_ms, now_ms)
    for write in row_writes:
        transaction.write_counted(write, row.item if write.key == row.key else None)
    transaction.write(locator)
    return moved


def is_in_flight(row: Row, slot: int, now_ms: int) -> bool:
    lease = row.lease(slot)
    return bool(lease and LeaseState(lease, row.until_ms(slot)).end_ms > now_ms)


def may_revive(group: Group, row: Row, slot: int, now_ms: int) -> bool:
    """Whether a lease that has no permit may be extended. It may be from before the cap was set."""
    is_older_than_cap = is_in_flight(row, slot, now_ms + CLOCK_BOUND_MS)
    return is_older_than_cap or not group.head.next_permit_ms(group.limits)


def _change_permit(
    group: Group, row: Row, handle: ReceiptHandle, state: LeaseState, now_ms: int
) -> bool:
    """Returns False if the lease has ended, and the group's cap has filled up since."""
    name = permit_of(handle)
    needs_permit = state.end_ms > now_ms and name not in group.head.permits
    if needs_permit and not may_revive(group, row, handle.position, now_ms):
        return False
    group.head = group.head.without_permits([name]).ready_by(state.until_ms)
    group.grant({name: state.end_ms}, now_ms)
    return True
