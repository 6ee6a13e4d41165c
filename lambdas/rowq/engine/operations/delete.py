"""What the holder of a receipt handle can do: delete the message, or change its lease."""

from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter

from rowq.engine.base.batches import map_groups, merge_errors, split
from rowq.engine.base.errors import LeaseLost, QueueError
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType
from rowq.engine.model.lease import LeaseState
from rowq.engine.model.queue import Queue
from rowq.engine.model.receipt_handle import ReceiptHandle, has_expired, not_in_flight

_ROW, _GROUP = attrgetter("epoch", "sort"), attrgetter("epoch", "company")


async def delete(
    context: EngineContext,
    queue_type: QueueType,
    queue: Queue,
    texts: Sequence[str],
    *,
    latest_lease_only: bool,
) -> list[QueueError | None]:
    handles, refusals = [], {}
    for index, text in enumerate(texts):
        try:
            handles.append(ReceiptHandle.decode(queue.name, text))
        except QueueError as refusal:
            refusals[index] = refusal.with_traceback(None)
    # Even in a purged epoch: a receiver whose cache is stale still delivers from there.
    good = await map_groups(
        handles,
        split(handles, _home(queue)),
        lambda share: queue_type.delete(
            context, queue.in_epoch(share[0].epoch), share, latest_lease_only=latest_lease_only
        ),
    )
    return [
        None
        if result is True
        else result or (LeaseLost() if latest_lease_only else has_expired(text))
        for result, text in zip(merge_errors(good, refusals), texts, strict=True)
    ]


async def change_visibility(
    context: EngineContext,
    queue_type: QueueType,
    queue: Queue,
    changes: Sequence[tuple[str, int]],
    *,
    counted: bool,
) -> list[QueueError | None]:
    refusals: dict[int, QueueError | None] = {}
    revisions: dict[int, tuple[ReceiptHandle, LeaseState]] = {}
    for index, (text, visibility_s) in enumerate(changes):
        try:
            handle = ReceiptHandle.decode(queue.name, text)
            revision = LeaseState.of(
                handle.lease, context.clock.now_ms(), visibility_s, counted=counted
            )
        except QueueError as refusal:
            refusals[index] = refusal.with_traceback(None)
            continue
        if handle.epoch >= queue.epoch:
            revisions[index] = handle, revision
    entries = list(revisions.values())
    held = await map_groups(
        entries,
        split([handle for handle, _ in entries], _home(queue)),
        lambda share: queue_type.revise(context, queue.in_epoch(share[0][0].epoch), share),
    )
    refusals |= {index: None for index, was_held in zip(revisions, held, strict=True) if was_held}
    return [
        refusals[index] if index in refusals else not_in_flight(text)
        for index, (text, _) in enumerate(changes)
    ]


def _home(queue: Queue) -> Callable[[ReceiptHandle], Hashable]:
    return _GROUP if queue.is_fifo else _ROW
