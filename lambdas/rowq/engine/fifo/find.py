"""Finding the messages of a FIFO queue, without touching them."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from rowq.engine.base.errors import TryAgain
from rowq.engine.core.context import EngineContext
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.fifo.groups import Group
from rowq.engine.fifo.log import MAX_ITEMS, Log
from rowq.engine.fifo.pointers import Pointer, as_pointer, first_sequence_after
from rowq.engine.model import ids
from rowq.engine.model.queue import Queue
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.timeline.rows import Row
from rowq.store import Item, Key

_CHANGED = "The group changed while it was being read."


def parse(queue: Queue, key: Key, item: Item) -> Row:
    return Pointer(queue, key, item)


async def find(context: EngineContext, queue: Queue, own_id: str) -> StoredMessage | None:
    return await _at(context, queue, *ids.group_and_sequence(own_id))


async def holding(
    context: EngineContext, queue: Queue, handle: ReceiptHandle
) -> StoredMessage | None:
    return await _at(context, queue, handle.row_slots_or_group, handle.position, handle.sort)


async def messages(
    context: EngineContext, queue: Queue, row: Row, after: int
) -> AsyncGenerator[tuple[int, StoredMessage | None], None]:
    """A position without a message marks a stretch of the log in which there was none."""
    pointer = as_pointer(row)
    log, (cursor, window, *_) = Log(context, queue, pointer.group), pointer.progress
    start = max(after + 1, first_sequence_after(queue.retention_cutoff_ms))
    handed_out = await log.handed_out(pointer, [each for each in window if each.sequence >= start])
    if handed_out is None:
        raise TryAgain(_CHANGED)
    for found in handed_out:
        yield found.sequence, found
    start, items, more = max(start, cursor), 1, True
    while more:
        waiting, reached, more = await log.waiting(pointer, start, items=items)
        if more and reached == start:
            raise TryAgain(_CHANGED)
        start = reached
        for found in waiting:
            yield found.sequence, found
        if more:
            yield start - 1, None
        items = min(MAX_ITEMS, 4 * items)


async def _at(
    context: EngineContext, queue: Queue, group: str, sequence: int, hint: str | None = None
) -> StoredMessage | None:
    pointer = await Group(context, queue, group).read_pointer(hint)
    if pointer is None:
        return None
    async with aclosing(messages(context, queue, pointer, sequence - 1)) as onward:
        async for position, found in onward:
            if position >= sequence:
                return found if position == sequence else None
    return None
