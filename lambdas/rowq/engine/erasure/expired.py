"""Removing expired messages wherever they lie, in a store where deleting is cheap."""

import asyncio
from contextlib import aclosing
from functools import partial

from rowq.engine.concurrency import side_by_side
from rowq.engine.fifo.groups import Group
from rowq.engine.fifo.pointers import SEQUENCES_PER_MS
from rowq.engine.kinds import Kind
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.timeline.rows import lane_partition
from rowq.engine.timeline.scan import read_pages

PAGE_ROWS = 128


async def remove_expired(parts: Parts, kind: Kind, queue: Queue) -> int:
    """Returns a time before which no message that is left began its retention."""
    oldest_ms = parts.clock.now_ms()
    for lane in queue.lanes.all_numbers():
        partition, parse = lane_partition(queue, lane), partial(kind.parse, queue)
        pages = read_pages(parts.store, partition, parse, after="", before="~", rows=PAGE_ROWS)
        async with aclosing(pages):
            async for rows in pages:
                dead, now_ms = [], parts.clock.now_ms()
                for row in rows:
                    aged_ms = row.sent_ms if queue.is_fifo else row.aged_ms
                    # What a group has behind an expired message is not known until the next look.
                    if queue.is_fifo or aged_ms > queue.floor_ms:
                        oldest_ms = min(oldest_ms, aged_ms)
                    if row.is_dead(queue.floor_ms, now_ms):
                        dead.append(row)
                    elif aged_ms <= queue.floor_ms:
                        parts.leftovers.add_group(queue.name, row.identity)
                await side_by_side([kind.clear(parts, queue, row) for row in dead])
    return oldest_ms


async def erase_from_log(parts: Parts, queue: Queue, name: str) -> None:
    """Erase the batches of a FIFO group that its deletes and cancellations have left behind."""
    group = Group(parts, queue, name)
    pointer = await group.read_pointer()
    assert group.head is not None
    # A log that has outlived its head is all gone, except what is sent from now on.
    end = group.head.next or queue.read_ms * SEQUENCES_PER_MS
    has_more = True
    while has_more:
        has_more = await group.log.trim(pointer.progress.oldest if pointer else end)
        await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.
    if pointer:
        await group.log.erase_gaps(pointer)
