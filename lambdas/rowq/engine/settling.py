"""What the holder of a receipt handle can do: delete the message, or change its lease."""

from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter

from rowq.engine.batches import by_share, split, with_refusals
from rowq.engine.errors import LeaseLost, QueueError
from rowq.engine.handles import Handle, has_expired, not_in_flight
from rowq.engine.kinds import Kind
from rowq.engine.leases import Revision
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue

_ROW, _GROUP = attrgetter("epoch", "sort"), attrgetter("epoch", "company")


async def delete(
    parts: Parts, kind: Kind, queue: Queue, texts: Sequence[str], *, latest_lease_only: bool
) -> list[QueueError | None]:
    handles, refusals = [], {}
    for index, text in enumerate(texts):
        try:
            handles.append(Handle.decode(queue.name, text))
        except QueueError as refusal:
            refusals[index] = refusal.kept()
    # Even in a purged epoch: a receiver whose cache is stale still delivers from there.
    good = await by_share(
        handles,
        split(handles, _home(queue)),
        lambda share: kind.delete(
            parts, queue.in_epoch(share[0].epoch), share, latest_lease_only=latest_lease_only
        ),
    )
    return [
        None
        if outcome is True
        else outcome or (LeaseLost() if latest_lease_only else has_expired(text))
        for outcome, text in zip(with_refusals(good, refusals), texts, strict=True)
    ]


async def change_visibility(
    parts: Parts, kind: Kind, queue: Queue, changes: Sequence[tuple[str, int]], *, counted: bool
) -> list[QueueError | None]:
    refusals: dict[int, QueueError | None] = {}
    revisions: dict[int, tuple[Handle, Revision]] = {}
    for index, (text, visibility_s) in enumerate(changes):
        try:
            handle = Handle.decode(queue.name, text)
            revision = Revision.of(
                handle.lease, parts.clock.now_ms(), visibility_s, counted=counted
            )
        except QueueError as refusal:
            refusals[index] = refusal.kept()
            continue
        if handle.epoch >= queue.epoch:
            revisions[index] = handle, revision
    entries = list(revisions.values())
    held = await by_share(
        entries,
        split([handle for handle, _ in entries], _home(queue)),
        lambda share: kind.revise(parts, queue.in_epoch(share[0][0].epoch), share),
    )
    refusals |= {index: None for index, was_held in zip(revisions, held, strict=True) if was_held}
    return [
        refusals[index] if index in refusals else not_in_flight(text)
        for index, (text, _) in enumerate(changes)
    ]


def _home(queue: Queue) -> Callable[[Handle], Hashable]:
    return _GROUP if queue.is_fifo else _ROW
