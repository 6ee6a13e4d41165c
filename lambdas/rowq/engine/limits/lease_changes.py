"""Keeping each lease's permit in step when the lease is extended, shortened or ended."""

from collections.abc import Iterable, Mapping, Sequence

from rowq.engine.base.batches import split
from rowq.engine.base.clock import CLOCK_BOUND_MS
from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.queue_type import QueueType
from rowq.engine.limits import permits
from rowq.engine.limits.permits import Permit, PermitItem, has_permit, permit_end_ms, series_of
from rowq.engine.model.lease import Lease, LeaseState
from rowq.engine.model.receipt_handle import ReceiptHandle

LeaseChange = tuple[ReceiptHandle, LeaseState]


async def free_permits(queue: QueueType, handles: Iterable[ReceiptHandle]) -> None:
    """Call this once the handles' messages have left the queue."""
    capped = [handle for handle in handles if has_permit(handle.lease)]
    for indexes in split(capped, lambda handle: handle.epoch):
        in_epoch = queue.in_epoch(capped[indexes[0]].epoch)
        await permits.free(in_epoch, [_permit(capped[index]) for index in indexes])
    if queue.record.max_in_flight:
        queue.notify_long_polls()


async def change_leases(queue: QueueType, changes: Sequence[LeaseChange]) -> Sequence[bool]:
    """`QueueType.change_visibility`, within the cap. Returns whether each lease was still held.

    A permit is extended before its lease and shortened after it, so a crash leaves the lease
    covered. A lease that has ended cannot be extended once another has its permit.
    """
    if not (queue.record.max_in_flight or any(has_permit(handle.lease) for handle, _ in changes)):
        return await queue.change_visibility(changes)
    now_ms = queue.clock.now_ms()
    ends_ms = {handle: permit_end_ms(queue, state.end_ms, now_ms) for handle, state in changes}
    updates = [
        _PermitUpdate(
            item, {_permit(each): ms for each, ms in ends_ms.items() if _permit(each) in some}
        )
        for item, some in permits.by_item(queue, map(_permit, ends_ms))
    ]
    await gather_all([update.prepare() for update in updates])

    def has_lost_permit(handle: ReceiptHandle) -> bool:
        return bool(ends_ms[handle]) and any(each.has_lost(_permit(handle)) for each in updates)

    extended = [handle for handle, end_ms in ends_ms.items() if end_ms]
    refused = {*filter(has_lost_permit, extended), *await _ended_without_permit(queue, extended)}
    allowed = [(handle, state) for handle, state in changes if handle not in refused]
    results = await queue.change_visibility(allowed) if allowed else []
    held = {handle for (handle, _), was_held in zip(allowed, results, strict=True) if was_held}
    finishing = gather_all([update.finish({*map(_permit, held)}) for update in updates])
    await (
        finishing if extended else queue.best_effort("free a place under MaxInFlight", finishing)
    )
    # A concurrent release of the same lease has given its permit away, so that release stands.
    if lost := [
        (handle, state) for handle, state in allowed if handle in held and has_lost_permit(handle)
    ]:
        await queue.change_visibility([(handle, _released(queue, state)) for handle, state in lost])
    return [handle in held and not has_lost_permit(handle) for handle, _ in changes]


class _PermitUpdate:
    """The writes to one item of permits, before and after a change to their leases."""

    def __init__(self, item: PermitItem, ends_ms: Mapping[Permit, int]) -> None:
        self._item = item
        self._wanted_ms = ends_ms
        self._previous_ms: dict[Permit, int] = {}
        self._stamps: dict[Permit, int] = {}

    def has_lost(self, permit: Permit) -> bool:
        return permit in self._wanted_ms and not self._item.holds(permit)

    async def prepare(self) -> None:
        item = await self._item.read()
        self._previous_ms = {permit: item.end_ms(permit) for permit in self._held()}
        await item.set_ends(
            lambda: {each: ms for each, ms in self._held().items() if ms > item.end_ms(each)}
        )
        self._stamps = {permit: item.stamp(permit) for permit in self._held()}

    async def finish(self, changed: set[Permit]) -> None:
        """A permit is shortened only if no concurrent change of its lease has written it.

        An extension writes its permit again, so that a concurrent release notices it.
        """
        item = self._item

        def end_ms(permit: Permit) -> int:
            wanted_ms = (self._wanted_ms if permit in changed else self._previous_ms)[permit]
            is_alone = item.stamp(permit) == self._stamps[permit]
            return wanted_ms if is_alone else max(wanted_ms, item.end_ms(permit))

        await item.set_ends(lambda: {permit: end_ms(permit) for permit in self._held()})

    def _held(self) -> dict[Permit, int]:
        return {each: ms for each, ms in self._wanted_ms.items() if self._item.holds(each)}


async def _ended_without_permit(
    queue: QueueType, handles: Sequence[ReceiptHandle]
) -> list[ReceiptHandle]:
    """A lease from before the cap counts only until it ends, so it must not start again."""
    record = queue.record
    earlier = [
        each
        for each in handles
        if record.max_in_flight and _permit(each).series != series_of(record)
    ]
    ended = []
    for handle, message in zip(earlier, await queue.find_leased(earlier), strict=True):
        backoff_ms = Lease.decode(handle.lease).backoff_ms
        # A release with a backoff is dated by its caller's clock, which may be ahead of this one.
        doubt_ms = CLOCK_BOUND_MS if backoff_ms and queue.store.traits.shared else 0
        if not message or message.due_ms - backoff_ms - doubt_ms <= queue.clock.now_ms():
            ended.append(handle)
    return ended


def _released(queue: QueueType, state: LeaseState) -> LeaseState:
    return LeaseState.of(state.lease, queue.clock.now_ms(), 0, counted=True)


def _permit(handle: ReceiptHandle) -> Permit:
    return Permit.of(Lease.decode(handle.lease))
