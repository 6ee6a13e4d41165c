"""ChangeMessageVisibility: extend a lease, shorten it or end it."""

from collections.abc import Sequence

from rowq.engine.base.batches import map_groups
from rowq.engine.base.errors import QueueError
from rowq.engine.core.queue_type import QueueType
from rowq.engine.limits.lease_changes import change_leases
from rowq.engine.model.lease import LeaseState
from rowq.engine.model.receipt_handle import ReceiptHandle, not_in_flight


async def change_visibility(
    queue: QueueType, changes: Sequence[tuple[str, int]]
) -> list[QueueError | None]:
    results: list[QueueError | None] = [not_in_flight(text) for text, _ in changes]
    wanted: dict[int, tuple[ReceiptHandle, LeaseState]] = {}
    for index, (text, visibility_s) in enumerate(changes):
        try:
            handle = ReceiptHandle.decode(queue.name, text)
            state = LeaseState.of(handle.lease, queue.clock.now_ms(), visibility_s)
        except QueueError as error:
            results[index] = error.with_traceback(None)
            continue
        if handle.epoch >= queue.record.epoch:
            wanted[index] = handle, state
    held = await map_groups(
        list(wanted.values()),
        queue.split_handles([handle for handle, _ in wanted.values()]),
        lambda some: change_leases(queue.in_epoch(some[0][0].epoch), some),
    )
    for index, was_held in zip(wanted, held, strict=True):
        if was_held:
            results[index] = None
    return results
