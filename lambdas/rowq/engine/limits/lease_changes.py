"""Keeping each lease's permit in step when the lease is extended, shortened or ended."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress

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
    covered. A lease that has ended cannot be extended once another lease has taken its permit.
    """
    if not (queue.record.max_in_flight or any(has_permit(handle.lease) for handle, _ in changes)):
        return await queue.change_visibility(changes)
    now_ms = queue.clock.now_ms()
    ends_ms = {handle: permit_end_ms(queue, state.end_ms, now_ms) for handle, state in changes}
    extended = [handle for handle, end_ms in ends_ms.items() if end_ms]
    wanted_ms = {_permit(handle): end_ms for handle, end_ms in ends_ms.items()}
    updates = [
        _PermitUpdate(item, {permit: wanted_ms[permit] for permit in some})
        for item, some in permits.by_item(queue, wanted_ms)
    ]
    await gather_all([update.prepare() for update in updates])
    earlier_ends_ms = await _ends_of_earlier_leases(queue, extended)

    def has_lost_its_permit(handle: ReceiptHandle) -> bool:
        if handle in earlier_ends_ms and earlier_ends_ms[handle] <= queue.clock.now_ms():
            return True
        return handle in extended and any(each.has_lost(_permit(handle)) for each in updates)

    allowed = [(handle, state) for handle, state in changes if not has_lost_its_permit(handle)]
    changed = dict(compress(allowed, await queue.change_visibility(allowed) if allowed else []))
    finishing = gather_all([update.finish({*map(_permit, changed)}) for update in updates])
    await (finishing if extended else queue.best_effort(permits.FREEING, finishing))
    # These leases ended or were released just before their extension, so it must be undone.
    if late := [(each, changed.pop(each)) for each in [*changed] if has_lost_its_permit(each)]:
        await queue.change_visibility([(each, _released(queue, state)) for each, state in late])
    return [handle in changed for handle, _ in changes]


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
            is_unchanged = item.stamp(permit) == self._stamps[permit]
            return wanted_ms if is_unchanged else max(wanted_ms, item.end_ms(permit))

        await item.set_ends(lambda: {permit: end_ms(permit) for permit in self._held()})

    def _held(self) -> dict[Permit, int]:
        return {each: ms for each, ms in self._wanted_ms.items() if self._item.holds(each)}


async def _ends_of_earlier_leases(
    queue: QueueType, handles: Sequence[ReceiptHandle]
) -> dict[ReceiptHandle, int]:
    """When each lease from before the cap ends. It has no permit, so cannot be extended later."""
    if not queue.record.max_in_flight:
        return {}
    series, ends_ms = series_of(queue.record), {}
    earlier = [each for each in handles if _permit(each).series != series]
    for handle, message in zip(earlier, await queue.find_leased(earlier), strict=True):
        backoff_ms = Lease.decode(handle.lease).backoff_ms
        # A release with a backoff is dated by its caller's clock, which may be ahead of this one.
        skew_ms = CLOCK_BOUND_MS if backoff_ms and queue.store.traits.shared else 0
        ends_ms[handle] = message.due_ms - backoff_ms - skew_ms if message else 0
    return ends_ms


def _released(queue: QueueType, state: LeaseState) -> LeaseState:
    return LeaseState.of(state.lease, queue.clock.now_ms(), 0)


def _permit(handle: ReceiptHandle) -> Permit:
    return Permit.of(Lease.decode(handle.lease))
