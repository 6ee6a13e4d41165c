"""Deleting the blobs whose messages are gone, or were never stored."""

import re
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from rowq.engine.base.concurrency import gather_in_chunks
from rowq.engine.base.errors import TryAgain
from rowq.engine.core.context import EngineContext
from rowq.engine.erasure.epochs import Epochs
from rowq.engine.fifo.log import owner_of
from rowq.engine.fifo.queue import FifoQueue
from rowq.engine.model import ids
from rowq.engine.model.queue import Queue
from rowq.engine.standard.queue import StandardQueue
from rowq.engine.timeline.bodies import ORPHAN_AGE_MS
from rowq.engine.timeline.rows import row_key
from rowq.store import Blob

PAGE_BLOBS = 200
SHARED_PAGE_BLOBS = 1_000
BLOBS_AT_ONCE = 25

_NAME = re.compile(r"([^/]+/([^/]+)/([0-9a-f]+)/)([0-9a-f]{31})")


async def erase_page(
    context: EngineContext, lifetime: str, after: str, *, thorough: bool
) -> str | None:
    """Returns where to go on from. Unless `thorough`, only the blobs of ended epochs go."""
    store = context.store
    limit = SHARED_PAGE_BLOBS if store.traits.shared else PAGE_BLOBS
    blobs = await store.retry(
        lambda: store.once.list_blobs(f"{lifetime}/", after=after, limit=limit)
    )
    await erase_unneeded(context, blobs, thorough=thorough)
    if len(blobs) < limit:
        return None
    last = _NAME.fullmatch(blobs[-1].name)
    if last and not thorough and not await Epochs(context).has_ended(last[2], int(last[3], 16)):
        return f"{last[1]}~"  # The rest of this epoch stays too.
    return blobs[-1].name


async def erase_unneeded(context: EngineContext, blobs: Sequence[Blob], *, thorough: bool) -> None:
    epochs, store = Epochs(context), context.store

    async def erase_if_unneeded(blob: Blob) -> None:
        if not (name := _NAME.fullmatch(blob.name)):
            return
        queue_name, epoch, row_id = name[2], int(name[3], 16), name[4]
        if not await epochs.has_ended(queue_name, epoch):
            queue = await epochs.current(queue_name, epoch) if thorough else None
            if (
                not queue
                or _may_await_its_row(context, blob)
                or await is_needed(context, queue, row_id)
            ):
                return
        await store.retry(lambda: store.once.delete_blob(blob.name))

    await gather_in_chunks([partial(erase_if_unneeded, blob) for blob in blobs], BLOBS_AT_ONCE)


def _may_await_its_row(context: EngineContext, blob: Blob) -> bool:
    """A body is stored before its row."""
    if context.store.traits.shared:
        return context.clock.now_ms() - blob.written_s * 1000 < ORPHAN_AGE_MS
    return context.erasure_candidates.is_being_written(blob.name)


async def is_needed(context: EngineContext, queue: Queue, row_id: str) -> bool:
    """A dead letter or a redriven message has a copy of its body, so a blob has one owner.

    An expired message is removed before its body. If a wrong clock only made it seem expired, it
    would otherwise come back without one, and fail every receive that reached it.
    """
    try:
        if queue.is_fifo:
            return await _is_needed_by_group(context, queue, row_id)
        row = await context.timeline.find(row_key(queue, row_id))
        if row and row.is_expired(queue.retention_cutoff_ms, context.clock.now_ms()):
            await StandardQueue(context, queue).remove_expired(row)
            return False
    except TryAgain:  # Its messages are in use. The next round looks again.
        return True
    return row is not None


async def _is_needed_by_group(context: EngineContext, record: Queue, row_id: str) -> bool:
    if not ids.has_owner_mark(row_id):  # Release 0.1.0 stored it, and left no way to tell.
        return True
    if (owner := await owner_of(context, record, row_id)) is None:
        return False
    queue = FifoQueue(context, record)
    if await _group_holds(queue, *owner):
        return True
    unexpiring = queue.with_record(replace(record, read_ms=0, expired_ms=0))
    if not await _group_holds(unexpiring, *owner):
        return False
    if pointer := await queue.group(owner[0]).read_pointer():
        await queue.remove_expired(pointer)
    return await _group_holds(unexpiring, *owner)


async def _group_holds(queue: FifoQueue, group: str, batch: range) -> bool:
    if pointer := await queue.group(group).read_pointer():
        async with aclosing(queue.messages_in(pointer, batch[0] - 1)) as messages:
            async for sequence, message in messages:
                if message or sequence >= batch[-1]:
                    return message is not None and sequence in batch
    return False
