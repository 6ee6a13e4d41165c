"""Taking messages out of their groups, and changing their leases."""

from collections.abc import Sequence

from rowq.engine.base.batches import split
from rowq.engine.core.context import EngineContext
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.core.transaction import Transaction, atomically
from rowq.engine.fifo.groups import Group
from rowq.engine.fifo.pointers import Entry, as_pointer, sent_ms_of
from rowq.engine.model.lease import LeaseState
from rowq.engine.model.queue import Queue
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.store import ConditionFailed


async def delete(
    context: EngineContext,
    queue: Queue,
    handles: Sequence[ReceiptHandle],
    *,
    latest_lease_only: bool,
) -> Sequence[bool]:
    async def build(transaction: Transaction) -> list[bool]:
        group, entries = await _read(transaction, queue, handles[0])
        now_ms = context.clock.now_ms()

        def is_good(handle: ReceiptHandle) -> bool:
            entry = entries.get(handle.position)
            if entry is None or sent_ms_of(entry.sequence) <= queue.retention_cutoff_ms:
                return True
            return entry.lease == handle.lease and (
                latest_lease_only or not entry.has_lapsed(now_ms)
            )

        good = [is_good(handle) for handle in handles]
        _drop(group, {handle.position for handle, ok in zip(handles, good, strict=True) if ok})
        if entries:
            await group.end_turn()
        return good

    return await atomically(context, build, repeatable=True)


async def revise(
    context: EngineContext, queue: Queue, revisions: Sequence[tuple[ReceiptHandle, LeaseState]]
) -> Sequence[bool]:
    async def build(transaction: Transaction) -> list[bool]:
        group, entries = await _read(transaction, queue, revisions[0][0])
        held = []
        for handle, (lease, until_ms) in revisions:
            entry = entries.get(handle.position)
            alive = sent_ms_of(handle.position) > queue.retention_cutoff_ms
            held.append(bool(entry and alive and entry.lease in (handle.lease, lease)))
            if entry and held[-1]:
                entries[entry.sequence] = entry._replace(
                    lease=lease, until_ms=until_ms, revised_ms=context.clock.now_ms()
                )
        group.progress = group.progress._replace(window=tuple(entries.values()))
        return held

    return await atomically(context, build, repeatable=True)


async def remove(
    transaction: Transaction, queue: Queue, found: Sequence[StoredMessage], *, served: bool
) -> None:
    for share in split(found, lambda each: each.row.identity):
        messages = sorted((found[index] for index in share), key=lambda each: each.sequence)
        pointer = as_pointer(messages[0].row)
        # The commit depends on one reading of the pointer, so all must have been found by it.
        if any(each.row.key != pointer.key or each.row.item != pointer.item for each in messages):
            raise ConditionFailed(None)
        group = Group.within(transaction, queue, pointer.group)
        group.adopt(pointer)
        await group.read_head()
        await _take_out(transaction, group, messages)
        if served:
            await group.end_turn()


async def _take_out(
    transaction: Transaction, group: Group, messages: Sequence[StoredMessage]
) -> None:
    _drop(group, {each.sequence for each in messages})
    waiting = [each for each in messages if each.sequence >= group.progress.cursor]
    if not waiting:
        return
    group.removed += [each.sequence for each in waiting]
    group.touched = True
    for message in waiting:
        if message.follows <= group.progress.cursor:
            group.progress = group.progress._replace(cursor=message.sequence + 1)
    # Or a group that has nothing left would stay on the timeline, for a receiver to clear.
    if group.head and group.progress.cursor < group.head.next:
        await group.catch_up(items=2)
    for message in waiting:
        if message.sequence >= group.progress.cursor:
            transaction.writes.append(group.log.cancelling(message))
            cancelled = max(group.progress.cancelled, message.sequence)
            group.progress = group.progress._replace(cancelled=cancelled)


async def _read(
    transaction: Transaction, queue: Queue, handle: ReceiptHandle
) -> tuple[Group, dict[int, Entry]]:
    group = Group.within(transaction, queue, handle.row_slots_or_group)
    await group.read_pointer(handle.sort)
    return group, {entry.sequence: entry for entry in group.progress.window}


def _drop(group: Group, sequences: set[int]) -> None:
    group.removed += [each.sequence for each in group.progress.window if each.sequence in sequences]
    kept = tuple(entry for entry in group.progress.window if entry.sequence not in sequences)
    group.progress = group.progress._replace(window=kept)
