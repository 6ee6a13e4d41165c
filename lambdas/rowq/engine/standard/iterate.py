"""Going through a standard queue lane by lane, in order of due time.

A parked row whose lease is cut short moves back, perhaps to where the walk has already been. A
second pass finds such rows, so none is missed. A row that moves during the walk may be seen twice.
"""

import asyncio
from contextlib import aclosing

from rowq.engine.base.clock import CLOCK_BOUND_MS
from rowq.engine.core.context import EngineContext
from rowq.engine.core.iteration import MOVE_MARGIN_MS, Cursor, Entries
from rowq.engine.model.lease import LONGEST_HIDING_MS
from rowq.engine.model.queue import Queue
from rowq.engine.standard.find import messages
from rowq.engine.timeline.rows import MOVED_BACK, Row, lane_partition, time_bound
from rowq.engine.timeline.scan import retention_bound
from rowq.store import Key, Table

FIRST_PAGE_ROWS = 12
PAGE_ROWS = 200


async def walk(
    context: EngineContext,
    queue: Queue,
    start: Cursor | None,
    *,
    after: str = "",
    before: str = "~",
) -> Entries:
    """A place may come without a message, to mark progress."""
    # A walk with a bound is not after parked rows, so it needs no second pass.
    is_whole = not after and before == "~"
    started_ms = (start and start.started_ms) or context.clock.now_ms() if is_whole else 0
    recent = time_bound(max(0, started_ms - MOVE_MARGIN_MS))
    for lane in sorted(queue.lanes.all_numbers(), reverse=True):
        if start and lane > start.lane:
            continue
        seen = start if start and lane == start.lane else Cursor(lane, "")
        seen, reads = seen._replace(started_ms=started_ms), list[str]()
        if not seen.is_second_pass:
            async with aclosing(_pass(context, queue, seen, after, before, reads)) as stops:
                async for stop in stops:
                    yield stop
            # A row can only have moved to behind a place at which one read ended.
            if not (is_whole and max(reads, default="") > max(recent, retention_bound(queue))):
                continue
            seen = Cursor(lane, "", None, started_ms, is_second_pass=True)
        end = time_bound(context.clock.now_ms() + LONGEST_HIDING_MS)
        async with aclosing(_pass(context, queue, seen, recent, end, reads)) as stops:
            async for stop in stops:
                yield stop


async def _pass(
    context: EngineContext, queue: Queue, seen: Cursor, after: str, before: str, reads: list[str]
) -> Entries:
    """Adds to `reads` the sort key from which each read began."""
    partition, rows = lane_partition(queue, seen.lane), FIRST_PAGE_ROWS
    moved_since_ms = seen.started_ms - MOVE_MARGIN_MS - CLOCK_BOUND_MS
    # From just before the row that was reached, as some of it may be left.
    resume: str | None = max(after, retention_bound(queue), seen.sort[:-1])
    while resume is not None and resume < before:
        reads.append(resume)
        items, resume = await context.store.range(
            Table.VISIBILITY, partition, after=resume, before=before, limit=rows
        )
        rows = min(PAGE_ROWS, 4 * rows)
        for sort, item in items:
            position = -1 if sort > seen.sort else seen.position if sort == seen.sort else None
            if position is None:
                continue
            if not seen.is_second_pass or item.get(MOVED_BACK, 0) >= moved_since_ms:
                row = Row(Key(Table.VISIBILITY, partition, sort), item)
                async with aclosing(messages(context, queue, row, position)) as slots:
                    async for slot, found in slots:
                        yield seen._replace(sort=sort, position=slot), found
            yield seen._replace(sort=sort, position=None), None
        await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.
