"""Finding the messages of a FIFO queue, without touching them."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from rowq.engine import ids
from rowq.engine.errors import TryAgain
from rowq.engine.fifo.groups import Group
from rowq.engine.fifo.log import MAX_ITEMS, Log
from rowq.engine.fifo.pointers import Pointer, as_pointer, first_sequence_after
from rowq.engine.handles import Handle
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.stored import Found
from rowq.engine.timeline.rows import Row
from rowq.store import Item, Key

_CHANGED = "The group changed while it was being read."


def parse(queue: Queue, key: Key, item: Item) -> Row:
    return Pointer(queue, key, item)


async def find(parts: Parts, queue: Queue, own_id: str) -> Found | None:
    return await _at(parts, queue, *ids.group_and_sequence(own_id))


async def holding(parts: Parts, queue: Queue, handle: Handle) -> Found | None:
    return await _at(parts, queue, handle.company, handle.position, handle.sort)


async def messages(
    parts: Parts, queue: Queue, row: Row, after: int
) -> AsyncGenerator[tuple[int, Found | None], None]:
    """A position without a message marks a stretch of the log in which there was none."""
    pointer = as_pointer(row)
    log, (cursor, window, *_) = Log(parts, queue, pointer.group), pointer.progress
    start = max(after + 1, first_sequence_after(queue.floor_ms))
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
    parts: Parts, queue: Queue, group: str, sequence: int, hint: str | None = None
) -> Found | None:
    pointer = await Group(parts, queue, group).read_pointer(hint)
    if pointer is None:
        return None
    async with aclosing(messages(parts, queue, pointer, sequence - 1)) as onward:
        async for position, found in onward:
            if position >= sequence:
                return found if position == sequence else None
    return None
