"""Finding the rows that a clock which was ahead has dated too late, and moving them back."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from rowq.engine.core.context import EngineContext
from rowq.engine.core.iteration import Cursor
from rowq.engine.core.queue_type import QueueType
from rowq.engine.model.queue import Queue
from rowq.engine.operations.maintenance.rows import STEP_ROWS, redate_rows
from rowq.engine.queues.cleanup_requests import Need
from rowq.engine.timeline.rows import Row, lane_partition
from rowq.engine.timeline.scan import read_pages, retention_bound

# How far a receive looks by itself. The background job reads the rest.
RECEIVE_PAGES = 256
_RECEIVE = "receive"


async def redate_first_rows(context: EngineContext, queue_type: QueueType, queue: Queue) -> bool:
    """For a receive that has found nothing. Returns whether it is worth looking again."""
    if not context.clock_watch.needs_check(queue.name, _RECEIVE):
        return False
    pages_read = 0
    async with aclosing(_misdated_pages(context, queue_type, queue, None)) as pages:
        async for misdated, _ in pages:
            pages_read += 1
            if misdated or pages_read >= RECEIVE_PAGES:
                await context.requests.add(queue.name, Need.REDATE)
            if misdated:
                await redate_rows(context, queue_type, queue, misdated)
                return True
            if pages_read >= RECEIVE_PAGES:
                break
    context.clock_watch.mark_checked(queue.name, _RECEIVE)
    # The job may have moved the rows since the receive looked for them.
    return True


async def redate_queue(
    context: EngineContext, queue_type: QueueType, queue: Queue, start: Cursor | None, until_ms: int
) -> Cursor | None:
    """Returns where to go on from, or None once it has been through the whole queue."""
    async with aclosing(_misdated_pages(context, queue_type, queue, start)) as pages:
        async for misdated, reached in pages:
            await redate_rows(context, queue_type, queue, misdated)
            if context.clock.now_ms() >= until_ms:
                return reached
    return None


async def _misdated_pages(
    context: EngineContext, queue_type: QueueType, queue: Queue, start: Cursor | None
) -> AsyncGenerator[tuple[list[Row], Cursor], None]:
    for lane in sorted(queue.lanes.all_numbers()):
        if start and lane < start.lane:
            continue
        after = start.sort if start and lane == start.lane else retention_bound(queue)
        partition, parse = lane_partition(queue, lane), partial(queue_type.parse, queue)
        pages = read_pages(context.store, partition, parse, after=after, before="~", rows=STEP_ROWS)
        async with aclosing(pages):
            async for rows in pages:
                now_ms = context.clock.now_ms()
                if rows:
                    misdated = [row for row in rows if row.is_misdated(now_ms)]
                    yield misdated, Cursor(lane, rows[-1].key.sort)
