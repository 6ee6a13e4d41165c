"""Deleting the blobs whose messages are gone, or were never stored."""

import re
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace

from rowq.engine import fifo, ids, standard
from rowq.engine.concurrency import side_by_side
from rowq.engine.erasure.epochs import Epochs
from rowq.engine.errors import TryAgain
from rowq.engine.fifo.groups import Group
from rowq.engine.fifo.log import owner_of
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.timeline.bodies import ORPHAN_AGE_MS
from rowq.engine.timeline.rows import row_key
from rowq.store import Blob

PAGE_BLOBS = 200
SHARED_PAGE_BLOBS = 1_000
BLOBS_AT_ONCE = 25

_NAME = re.compile(r"([^/]+/([^/]+)/([0-9a-f]+)/)([0-9a-f]{31})")


async def erase_page(parts: Parts, lifetime: str, after: str, *, thorough: bool) -> str | None:
    """Returns where to go on from. Unless `thorough`, only the blobs of ended epochs go."""
    store = parts.store
    limit = SHARED_PAGE_BLOBS if store.traits.shared else PAGE_BLOBS
    blobs = await store.repeat(
        lambda: store.once.list_blobs(f"{lifetime}/", after=after, limit=limit)
    )
    await erase_unneeded(parts, blobs, thorough=thorough)
    if len(blobs) < limit:
        return None
    last = _NAME.fullmatch(blobs[-1].name)
    if last and not thorough and not await Epochs(parts).has_ended(last[2], int(last[3], 16)):
        return f"{last[1]}~"  # The rest of this epoch stays too.
    return blobs[-1].name


async def erase_unneeded(parts: Parts, blobs: Sequence[Blob], *, thorough: bool) -> None:
    epochs, store = Epochs(parts), parts.store

    async def erase_if_unneeded(blob: Blob) -> None:
        if not (name := _NAME.fullmatch(blob.name)):
            return
        queue_name, epoch, row_id = name[2], int(name[3], 16), name[4]
        if not await epochs.has_ended(queue_name, epoch):
            queue = await epochs.current(queue_name, epoch) if thorough else None
            if (
                not queue
                or _may_await_its_row(parts, blob)
                or await is_needed(parts, queue, row_id)
            ):
                return
        await store.repeat(lambda: store.once.delete_blob(blob.name))

    for start in range(0, len(blobs), BLOBS_AT_ONCE):
        await side_by_side(
            [erase_if_unneeded(blob) for blob in blobs[start : start + BLOBS_AT_ONCE]]
        )


def _may_await_its_row(parts: Parts, blob: Blob) -> bool:
    """A body is stored before its row."""
    if parts.store.traits.shared:
        return parts.clock.now_ms() - blob.written_s * 1000 < ORPHAN_AGE_MS
    return parts.leftovers.is_being_written(blob.name)


async def is_needed(parts: Parts, queue: Queue, row_id: str) -> bool:
    """A dead letter or a redriven message has a copy of its body, so a blob has one owner.

    An expired message is removed before its body. If a wrong clock only made it seem expired, it
    would otherwise come back without one, and fail every receive that reached it.
    """
    try:
        if queue.is_fifo:
            return await _is_needed_by_group(parts, queue, row_id)
        row = await parts.timeline.find(row_key(queue, row_id))
        if row and row.is_dead(queue.floor_ms, parts.clock.now_ms()):
            await standard.clear(parts, queue, row)
            return False
    except TryAgain:  # Its messages are in use. The next round looks again.
        return True
    return row is not None


async def _is_needed_by_group(parts: Parts, queue: Queue, row_id: str) -> bool:
    if not ids.has_owner_mark(row_id):  # Release 0.1.0 stored it, and left no way to tell.
        return True
    owner = await owner_of(parts, queue, row_id)
    if owner is None:
        return False
    if await _group_holds(parts, queue, *owner):
        return True
    unexpiring = replace(queue, read_ms=0, expired_ms=0)
    if not await _group_holds(parts, unexpiring, *owner):
        return False
    if pointer := await Group(parts, queue, owner[0]).read_pointer():
        await fifo.clear(parts, queue, pointer)
    return await _group_holds(parts, unexpiring, *owner)


async def _group_holds(parts: Parts, queue: Queue, group: str, batch: range) -> bool:
    if (pointer := await Group(parts, queue, group).read_pointer()) is None:
        return False
    async with aclosing(fifo.messages(parts, queue, pointer, batch[0] - 1)) as onward:
        async for sequence, found in onward:
            if found or sequence >= batch[-1]:
                return found is not None and sequence in batch
    return False
