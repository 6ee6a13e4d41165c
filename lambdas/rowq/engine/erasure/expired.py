"""Removing expired messages wherever they lie, in a store where deleting is cheap."""

import asyncio
from contextlib import aclosing
from functools import partial

from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType
from rowq.engine.fifo.groups import Group
from rowq.engine.fifo.pointers import SEQUENCES_PER_MS
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.rows import lane_partition
from rowq.engine.timeline.scan import read_pages

PAGE_ROWS = 128


async def remove_expired(context: EngineContext, queue_type: QueueType, queue: Queue) -> int:
    """Returns a time before which no message that is left began its retention."""
    oldest_ms = context.clock.now_ms()
    for lane in queue.lanes.all_numbers():
        partition, parse = lane_partition(queue, lane), partial(queue_type.parse, queue)
        pages = read_pages(context.store, partition, parse, after="", before="~", rows=PAGE_ROWS)
        async with aclosing(pages):
            async for rows in pages:
                expired, now_ms = [], context.clock.now_ms()
                for row in rows:
                    retention_start_ms = row.sent_ms if queue.is_fifo else row.retention_start_ms
                    # What a group has behind an expired message is not known until the next look.
                    if queue.is_fifo or retention_start_ms > queue.retention_cutoff_ms:
                        oldest_ms = min(oldest_ms, retention_start_ms)
                    if row.is_expired(queue.retention_cutoff_ms, now_ms):
                        expired.append(row)
                    elif retention_start_ms <= queue.retention_cutoff_ms:
                        context.leftovers.add_group(queue.name, row.identity)
                await gather_all([queue_type.clear(context, queue, row) for row in expired])
    return oldest_ms


async def erase_from_log(context: EngineContext, queue: Queue, name: str) -> None:
    """Erase the batches of a FIFO group that its deletes and cancellations have left behind."""
    group = Group(context, queue, name)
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
