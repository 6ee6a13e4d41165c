"""Taking messages out of their rows, and changing their leases."""

from collections.abc import Sequence
from functools import partial

from rowq.engine.base.batches import split
from rowq.engine.core.context import EngineContext
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.lease import LeaseState
from rowq.engine.model.queue import Queue
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.timeline import guards
from rowq.engine.timeline.counters import Change
from rowq.engine.timeline.rows import Row, row_key
from rowq.engine.timeline.writes import emptying
from rowq.store import AllOf, Condition, ConditionFailed, Delete, Write


async def delete(
    context: EngineContext,
    queue: Queue,
    handles: Sequence[ReceiptHandle],
    *,
    latest_lease_only: bool,
) -> Sequence[bool]:
    key, remaining, superseded = row_key(queue, handles[0].sort), list(handles), set()
    # Each failed condition rules out at least one handle, so this ends.
    while remaining:
        slots = {handle.position for handle in remaining}
        when: Condition = guards.row_is_here()
        if latest_lease_only:
            when = AllOf([guards.lease_is_held(each.position, each.lease) for each in remaining])
        try:
            # A row only ever loses messages, so it has none now that it lacked then.
            if slots.issuperset(map(int, remaining[0].row_slots_or_group)):
                await context.timeline.remove(key, when)
            else:
                await context.timeline.remove_slots(key, slots, when)
            break
        except ConditionFailed as failure:
            row = Row(key, failure.item or {})
            stale = {each for each in remaining if row.lease(each.position) != each.lease}
            superseded |= {each for each in stale if each.position in row.slots}
            remaining = [each for each in remaining if each not in stale]
    return [handle not in superseded for handle in handles]


async def revise(
    context: EngineContext, queue: Queue, revisions: Sequence[tuple[ReceiptHandle, LeaseState]]
) -> Sequence[bool]:
    wanted = {(handle.position, handle.lease): revision for handle, revision in revisions}
    row = await context.timeline.revise(row_key(queue, revisions[0][0].sort), wanted)
    if row is None or row.retention_start_ms <= queue.retention_cutoff_ms:
        return [False] * len(revisions)
    return [row.lease(handle.position) == revision.lease for handle, revision in revisions]


async def remove(
    transaction: Transaction, queue: Queue, found: Sequence[StoredMessage], *, served: bool
) -> None:
    for share in split(found, lambda each: each.row.key):
        row = found[share[0]].row
        slots = {found[index].slot: found[index].row for index in share}
        as_found = AllOf([_is_as_read(seen, slot) for slot, seen in slots.items()])
        write: Write
        if slots.keys() >= set(row.slots):
            write = Delete(row.key, as_found)
            transaction.cleanups.append((queue, partial(transaction.context.timeline.discard, row)))
        else:
            write = emptying(row.key, slots, as_found)
        transaction.writes.append(write)
        transaction.changes.append(Change(row.key, row.item, write.apply(row.item)))


def _is_as_read(row: Row, slot: int) -> Condition:
    if lease := row.lease(slot):
        until_ms = row.until_ms(slot)
        return AllOf(
            [guards.no_lease_since(slot, lease), guards.lease_ends_as_read(slot, until_ms)]
        )
    return AllOf([guards.slot_is_filled(slot), guards.slot_was_never_leased(slot)])
