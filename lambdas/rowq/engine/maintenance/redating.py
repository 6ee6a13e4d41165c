"""Finding the rows that a clock which was ahead has dated too late, and moving them back."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from rowq.engine.cleanup_requests import Need
from rowq.engine.kinds import Kind
from rowq.engine.maintenance.rows import STEP_ROWS, redate_rows
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.timeline.rows import Row, lane_partition
from rowq.engine.timeline.scan import floor_bound, read_pages
from rowq.engine.walking import Place

# How far a receive looks by itself. The background job reads the rest.
RECEIVE_PAGES = 256
_RECEIVE = "receive"


async def redate_first_rows(parts: Parts, kind: Kind, queue: Queue) -> bool:
    """For a receive that has found nothing. Returns whether it is worth looking again."""
    if not parts.clock_watch.needs_check(queue.name, _RECEIVE):
        return False
    pages_read = 0
    async with aclosing(_misdated_pages(parts, kind, queue, None)) as pages:
        async for misdated, _ in pages:
            pages_read += 1
            if misdated or pages_read >= RECEIVE_PAGES:
                await parts.requests.add(queue.name, Need.REDATE)
            if misdated:
                await redate_rows(parts, kind, queue, misdated)
                return True
            if pages_read >= RECEIVE_PAGES:
                break
    parts.clock_watch.mark_checked(queue.name, _RECEIVE)
    # The job may have moved the rows since the receive looked for them.
    return True


async def redate_queue(
    parts: Parts, kind: Kind, queue: Queue, start: Place | None, until_ms: int
) -> Place | None:
    """Returns where to go on from, or None once it has been through the whole queue."""
    async with aclosing(_misdated_pages(parts, kind, queue, start)) as pages:
        async for misdated, reached in pages:
            await redate_rows(parts, kind, queue, misdated)
            if parts.clock.now_ms() >= until_ms:
                return reached
    return None


async def _misdated_pages(
    parts: Parts, kind: Kind, queue: Queue, start: Place | None
) -> AsyncGenerator[tuple[list[Row], Place], None]:
    for lane in sorted(queue.lanes.all_numbers()):
        if start and lane < start.lane:
            continue
        after = start.sort if start and lane == start.lane else floor_bound(queue)
        partition, parse = lane_partition(queue, lane), partial(kind.parse, queue)
        pages = read_pages(parts.store, partition, parse, after=after, before="~", rows=STEP_ROWS)
        async with aclosing(pages):
            async for rows in pages:
                now_ms = parts.clock.now_ms()
                if rows:
                    misdated = [row for row in rows if row.is_misdated(now_ms)]
                    yield misdated, Place(lane, rows[-1].key.sort)
