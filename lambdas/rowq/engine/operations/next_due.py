"""When a queue will next have a message to deliver, if nothing more is written to it."""

from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.queue_type import QueueType
from rowq.engine.limits.limiter import Limiter
from rowq.engine.timeline.scan import Scan

PAGE_ROWS = 8
MAX_ROWS = 4_096


async def next_available_ms(queue: QueueType, limiter: Limiter, within_ms: int) -> int | None:
    if queue.record.is_paused:
        return None
    until_ms = queue.clock.now_ms() + within_ms
    lanes = queue.record.lanes.numbers_due_by(until_ms)
    next_ms = min(
        await gather_all([next_available_in_lane(queue, lane, until_ms) for lane in lanes])
    )
    if next_ms < until_ms:
        next_ms = max(next_ms, await limiter.next_token_ms(queue))
    return next_ms if next_ms < until_ms else None


async def next_available_in_lane(queue: QueueType, lane: int, until_ms: int) -> int:
    """Returns `until_ms` if nothing is available before then."""
    now_ms = queue.clock.now_ms()
    scan = Scan(queue.record, lane, queue.parse_row, now_ms=now_ms, until_ms=until_ms)
    await scan.read(queue.store, 1, page_rows=PAGE_ROWS, choice=1, max_rows=MAX_ROWS)
    # Only a receive can tell whether a message waits behind these rows.
    may_hide = queue.ROWS_HIDE_MESSAGES and (scan.obstacles.expired or scan.overflowed)
    if scan.offered or may_hide or not scan.finished:
        return min(now_ms, until_ms - 1)
    return scan.next_due_ms
