"""When a queue will next have a message to deliver, if nothing more is written to it."""

from functools import partial

from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.scan import Scan

PAGE_ROWS = 8
MAX_ROWS = 4_096


async def next_available_ms(
    context: EngineContext, queue_type: QueueType, queue: Queue, within_ms: int
) -> int | None:
    if queue.is_paused:
        return None
    until_ms = context.clock.now_ms() + within_ms
    lanes = queue.lanes.numbers_due_by(until_ms)
    times = [next_available_in_lane(context, queue_type, queue, lane, until_ms) for lane in lanes]
    next_ms = min(await gather_all(times))
    return next_ms if next_ms < until_ms else None


async def next_available_in_lane(
    context: EngineContext, queue_type: QueueType, queue: Queue, lane: int, until_ms: int
) -> int:
    """`until_ms` if nothing is available before then."""
    now_ms = context.clock.now_ms()
    scan = Scan(queue, lane, partial(queue_type.parse, queue), now_ms=now_ms, until_ms=until_ms)
    await scan.gather(context.store, 1, page_rows=PAGE_ROWS, choice=1, max_rows=MAX_ROWS)
    # Only a receive can tell whether a message waits behind these rows.
    may_hide = queue_type.ROWS_HIDE_MESSAGES and (scan.obstacles.expired or scan.overflowed)
    if scan.offered or may_hide or not scan.finished:
        return min(now_ms, until_ms - 1)
    return scan.next_due_ms
