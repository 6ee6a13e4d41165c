"""When a queue will next have a message to deliver, if nothing more is written to it."""

from functools import partial

from rowq.engine.concurrency import side_by_side
from rowq.engine.kinds import Kind
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.timeline.scan import Scan

PAGE_ROWS = 8
MAX_ROWS = 4_096


async def next_available_ms(parts: Parts, kind: Kind, queue: Queue, within_ms: int) -> int | None:
    if queue.is_paused:
        return None
    until_ms = parts.clock.now_ms() + within_ms
    lanes = queue.lanes.numbers_due_by(until_ms)
    times = [next_available_in_lane(parts, kind, queue, lane, until_ms) for lane in lanes]
    next_ms = min(await side_by_side(times))
    return next_ms if next_ms < until_ms else None


async def next_available_in_lane(
    parts: Parts, kind: Kind, queue: Queue, lane: int, until_ms: int
) -> int:
    """`until_ms` if nothing is available before then."""
    now_ms = parts.clock.now_ms()
    scan = Scan(queue, lane, partial(kind.parse, queue), now_ms=now_ms, until_ms=until_ms)
    await scan.gather(parts.store, 1, page_rows=PAGE_ROWS, choice=1, max_rows=MAX_ROWS)
    # Only a receive can tell whether a message waits behind these rows.
    may_hide = kind.ROWS_HIDE_MESSAGES and (scan.obstacles.dead or scan.overflowed)
    if scan.offered or may_hide or not scan.finished:
        return min(now_ms, until_ms - 1)
    return scan.next_due_ms
