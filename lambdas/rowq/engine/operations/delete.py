"""DeleteMessage: one write for the handles that share a row or a group."""

from collections.abc import Awaitable, Sequence
from itertools import compress

from rowq.engine.archive.writer import record_deletes
from rowq.engine.base.batches import map_groups, merge_errors
from rowq.engine.base.errors import LeaseLost, QueueError
from rowq.engine.core.queue_type import QueueType
from rowq.engine.limits.lease_changes import free_permits
from rowq.engine.model.receipt_handle import ReceiptHandle, has_expired


async def delete(
    queue: QueueType, texts: Sequence[str], *, latest_lease_only: bool
) -> list[QueueError | None]:
    handles, errors = [], {}
    for index, text in enumerate(texts):
        try:
            handles.append(ReceiptHandle.decode(queue.name, text))
        except QueueError as error:
            errors[index] = error.with_traceback(None)

    def delete_together(some: Sequence[ReceiptHandle]) -> Awaitable[Sequence[bool]]:
        # The epoch may have been purged, but a receiver with a stale cache still delivers from it.
        return queue.in_epoch(some[0].epoch).delete(some, latest_lease_only=latest_lease_only)

    deleted = await map_groups(handles, queue.split_handles(handles), delete_together)
    await free_permits(queue, compress(handles, deleted))
    await record_deletes(queue, compress(handles, deleted))
    return [
        None
        if result is True
        else result or (LeaseLost() if latest_lease_only else has_expired(text))
        for result, text in zip(merge_errors(deleted, errors), texts, strict=True)
    ]
