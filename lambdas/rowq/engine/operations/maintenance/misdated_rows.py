"""Finding the rows that a clock which was ahead has dated too late, and moving them back."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from rowq.engine.base.clock_watch import ClockWatch
from rowq.engine.core.iteration import Cursor
from rowq.engine.core.queue_type import QueueType
from rowq.engine.operations.maintenance.obstacles import STEP_ROWS, correct_dates
from rowq.engine.queues.cleanup_requests import CleanupRequests, Need
from rowq.engine.timeline.rows import Row
from rowq.engine.timeline.scan import retention_bound

# How far a receive looks by itself. The background job reads the rest.
RECEIVE_PAGES = 256
_RECEIVE = "receive"


async def correct_first_dates(
    queue: QueueType, clock_watch: ClockWatch, requests: CleanupRequests
) -> bool:
    """For a receive that has found nothing. Returns whether it is worth polling again."""
    if not clock_watch.needs_check(queue.name, _RECEIVE):
        return False
    pages_read = 0
    async with aclosing(_misdated_pages(queue, None)) as pages:
        async for misdated, _ in pages:
            pages_read += 1
            if misdated or pages_read >= RECEIVE_PAGES:
                await requests.add(queue.name, Need.CORRECT_DATES)
            if misdated:
                await correct_dates(queue, misdated)
                return True
            if pages_read >= RECEIVE_PAGES:
                break
    clock_watch.mark_checked(queue.name, _RECEIVE)
    # The job may have moved the rows since the receive looked for them.
    return True


async def correct_queue_dates(
    queue: QueueType, start: Cursor | None, until_ms: int
) -> Cursor | None:
    """Returns where to go on from, or None once it has been through the whole queue."""
    async with aclosing(_misdated_pages(queue, start)) as pages:
        async for misdated, reached in pages:
            await correct_dates(queue, misdated)
            if queue.clock.now_ms() >= until_ms:
                return reached
    return None


async def _misdated_pages(
    queue: QueueType, start: Cursor | None
) -> AsyncGenerator[tuple[list[Row], Cursor], None]:
    async for lane in queue.lanes_with_rows(start.lane if start else 0):
        after = start.sort if start and lane == start.lane else retention_bound(queue.record)
        async with aclosing(queue.pages(lane, after=after, rows=STEP_ROWS)) as pages:
            async for rows in pages:
                now_ms = queue.clock.now_ms()
                if rows:
                    yield (
                        [row for row in rows if row.is_misdated(now_ms)],
                        Cursor(lane, rows[-1].key.sort),
                    )
