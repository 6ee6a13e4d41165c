"""Removing expired messages wherever they lie, in a store where deleting is cheap."""

import asyncio

from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.queue_type import QueueType
from rowq.engine.fifo.group import Group
from rowq.engine.fifo.pointer import SEQUENCES_PER_MS
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.erasure_candidates import ErasureCandidates

PAGE_ROWS = 128


async def remove_expired(queue: QueueType, candidates: ErasureCandidates) -> int:
    """Returns a time before which no message that is left began its retention."""
    record, oldest_ms = queue.record, queue.clock.now_ms()
    async for lane in queue.lanes_with_rows():
        async for rows in queue.pages(lane, rows=PAGE_ROWS):
            expired, now_ms = [], queue.clock.now_ms()
            for row in rows:
                start_ms = row.sent_ms if record.is_fifo else row.retention_start_ms
                # What a group holds behind an expired message is not known until the next pass.
                if record.is_fifo or start_ms > record.retention_cutoff_ms:
                    oldest_ms = min(oldest_ms, start_ms)
                if row.is_expired(record.retention_cutoff_ms, now_ms):
                    expired.append(row)
                elif record.is_fifo and start_ms <= record.retention_cutoff_ms:
                    candidates.add_group(queue.name, row.identity)
            await gather_all([queue.remove_expired(row) for row in expired])
    return oldest_ms


async def erase_from_log(group: Group, queue: Queue) -> None:
    """Erase the batches of a FIFO group that its deletes and cancellations have left behind."""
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
