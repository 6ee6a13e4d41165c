"""Going through a standard queue lane by lane, in order of due time.

A parked row whose lease is cut short moves back, perhaps to behind the cursor. A second pass finds
such rows, so none is missed. A row that moves during the iteration may be seen twice.
"""

import asyncio
from contextlib import aclosing

from rowq.engine.base.clock import CLOCK_BOUND_MS
from rowq.engine.core.iteration import MOVE_MARGIN_MS, Cursor, Entries
from rowq.engine.core.queue_type import QueueType
from rowq.engine.model.lease import MAX_HIDDEN_MS
from rowq.engine.timeline.rows import MOVED_BACK, Row, lane_partition, time_bound
from rowq.engine.timeline.scan import retention_bound
from rowq.store import Key, Table

FIRST_PAGE_ROWS = 12
PAGE_ROWS = 200


async def iterate_rows(queue: QueueType, start: Cursor | None, after: str, before: str) -> Entries:
    started_ms = (start and start.started_ms) or queue.clock.now_ms()
    started_ms = started_ms if _is_whole(after, before) else 0
    for lane in sorted(queue.record.lanes.all_numbers(), reverse=True):
        if start and lane > start.lane:
            continue
        cursor = start if start and lane == start.lane else Cursor(lane, "")
        cursor = cursor._replace(started_ms=started_ms)
        async with aclosing(iterate_lane(queue, cursor, after, before)) as entries:
            async for entry in entries:
                yield entry


async def iterate_lane(queue: QueueType, cursor: Cursor, after: str, before: str) -> Entries:
    recent, read_starts = time_bound(max(0, cursor.started_ms - MOVE_MARGIN_MS)), list[str]()
    if not cursor.is_second_pass:
        async with aclosing(_one_pass(queue, cursor, after, before, read_starts)) as entries:
            async for entry in entries:
                yield entry
        # A row can be missed only if it moved across the boundary between two reads.
        may_have_missed = max(read_starts, default="") > max(recent, retention_bound(queue.record))
        if not (may_have_missed and _is_whole(after, before)):
            return
        cursor = Cursor(cursor.lane, "", None, cursor.started_ms, is_second_pass=True)
    end = time_bound(queue.clock.now_ms() + MAX_HIDDEN_MS)
    async with aclosing(_one_pass(queue, cursor, recent, end, read_starts)) as entries:
        async for entry in entries:
            yield entry


def _is_whole(after: str, before: str) -> bool:
    """A caller that gives a bound does not want parked rows, so it needs no second pass."""
    return not after and before == "~"


async def _one_pass(
    queue: QueueType, cursor: Cursor, after: str, before: str, read_starts: list[str]
) -> Entries:
    """Adds to `read_starts` the sort key from which each read began."""
    partition, rows = lane_partition(queue.record, cursor.lane), FIRST_PAGE_ROWS
    moved_since_ms = cursor.started_ms - MOVE_MARGIN_MS - CLOCK_BOUND_MS
    # Start just before the cursor's row, as some of its messages may be left.
    resume: str | None = max(after, retention_bound(queue.record), cursor.sort[:-1])
    while resume is not None and resume < before:
        read_starts.append(resume)
        items, resume = await queue.store.range(
            Table.VISIBILITY, partition, after=resume, before=before, limit=rows
        )
        rows = min(PAGE_ROWS, 4 * rows)
        for sort, item in items:
            position = (
                -1 if sort > cursor.sort else cursor.position if sort == cursor.sort else None
            )
            if position is None:
                continue
            if not cursor.is_second_pass or item.get(MOVED_BACK, 0) >= moved_since_ms:
                row = Row(Key(Table.VISIBILITY, partition, sort), item)
                async with aclosing(queue.messages_in(row, position)) as messages:
                    async for slot, message in messages:
                        yield cursor._replace(sort=sort, position=slot), message
            yield cursor._replace(sort=sort, position=None), None
        await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.
