"""Removing the rows that stand in receivers' way: leased, expired and exhausted ones."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial

from rowq.engine.concurrency import outcome, side_by_side
from rowq.engine.dead_letters import bury
from rowq.engine.kinds import Kind, Room, Wish
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.timeline.rows import Row, lane_partition, time_bound
from rowq.engine.timeline.scan import Obstacles, floor_bound, read_pages
from rowq.store import Conflict, StoreError, Throttled, Uncertain

STEP_ROWS = 64
# The dead letters of one step are in memory together, several times over.
STEP_BYTES = 8 * 2**20
# A lease that is about to end is out of the way soon enough.
SHORTEST_PARKING_MS = 1_000
# How many groups a receive examines at once for a message that waits behind a dead one.
PROBED_ROWS = 256
MAX_UNMOVABLE = 10_000


def is_worth_parking(row: Row, now_ms: int) -> bool:
    return row.available_ms() >= max(row.due_ms, now_ms) + SHORTEST_PARKING_MS


async def park(parts: Parts, kind: Kind, queue: Queue, row: Row) -> Row:
    """Returns the row wherever it then is."""
    if not is_worth_parking(row, parts.clock.now_ms()):
        return row
    moved = await outcome(kind.park(parts, queue, row))
    # Throttling is usual while a busy queue opens lanes, and has a metric and an alarm of its own.
    if isinstance(moved, Exception) and not isinstance(moved, Throttled):
        parts.errors.report(queue.name, "park a leased message", moved)
    return moved if isinstance(moved, Row) else row


async def remove_obstacles(parts: Parts, kind: Kind, wish: Wish, obstacles: Obstacles) -> bool:
    """One try for each row. Returns False if another try is needed and may succeed."""
    queue, room = wish.queue, Room(len(obstacles.spent), STEP_BYTES)

    async def remove_expired(row: Row) -> bool:
        await parts.errors.attempt(
            queue.name, "remove an expired message", kind.clear(parts, queue, row)
        )
        return True

    async def dead_letter(row: Row, positions: Sequence[int]) -> bool:
        moving = bury(parts, kind, queue, room, row, positions)
        result = await parts.errors.attempt(
            queue.name, "move a message to the dead-letter queue", moving
        )
        if isinstance(result, Throttled | Conflict | Uncertain):
            return False
        if isinstance(result, StoreError):
            if len(wish.unmovable) >= MAX_UNMOVABLE:
                wish.unmovable.clear()
            wish.unmovable.add(row.identity)
        return result is not False

    calls: list[Awaitable[object]] = [park(parts, kind, queue, row) for row in obstacles.held]
    calls += [remove_expired(row) for row in obstacles.dead]
    calls += [dead_letter(*spent) for spent in obstacles.spent]
    return False not in await side_by_side(calls)


async def clean_lane(parts: Parts, kind: Kind, wish: Wish, lane: int, until_ms: int) -> bool:
    """Remove obstacles until the rows are all deliverable. Returns False if work is left."""
    queue, is_done = wish.queue, True
    floor = floor_bound(queue)
    async with aclosing(_due_pages(parts, kind, queue, lane, "", STEP_ROWS)) as pages:
        async for rows in pages:
            obstacles, has_ready = _sort_rows(parts, wish, rows)
            now_ms = parts.clock.now_ms()
            stranded = [row for row in rows if row.key.sort < floor and row not in obstacles.dead]
            obstacles.held = [row for row in obstacles.held if is_worth_parking(row, now_ms)]
            if has_ready and not (obstacles.held or obstacles.dead or obstacles.spent or stranded):
                break
            is_done &= await remove_obstacles(parts, kind, wish, obstacles)
            await redate_rows(parts, kind, queue, stranded)
            if parts.clock.now_ms() >= until_ms:
                return False
    return is_done


async def redate_rows(parts: Parts, kind: Kind, queue: Queue, rows: Sequence[Row]) -> None:
    activity = "correct a message that a wrong clock has dated"
    await side_by_side(
        [parts.errors.attempt(queue.name, activity, kind.redate(parts, queue, row)) for row in rows]
    )
    if rows:
        parts.polls.ring(queue.name)


async def first_blocking_rows(
    parts: Parts, kind: Kind, wish: Wish, lane: int, check_time: Callable[[], Awaitable[None]]
) -> Obstacles | None:
    """The first obstacles that a message waits behind. None if the lane has nothing to deliver."""
    queue = wish.queue
    pages = _due_pages(parts, kind, queue, lane, floor_bound(queue), PROBED_ROWS)
    async with aclosing(pages):
        async for rows in pages:
            obstacles, has_ready = _sort_rows(parts, wish, rows)
            blocking = Obstacles()
            suspects = [(row, list[int]()) for row in obstacles.dead] + obstacles.spent
            hiding = await side_by_side(
                [kind.hides_message(parts, queue, *each) for each in suspects]
            )
            for (row, spent), hides in zip(suspects, hiding, strict=True):
                if hides and spent:
                    blocking.spent.append((row, spent))
                elif hides:
                    blocking.dead.append(row)
            if has_ready or any(hiding):
                return blocking
            await check_time()
    return None


async def _due_pages(
    parts: Parts, kind: Kind, queue: Queue, lane: int, after: str, page_rows: int
) -> AsyncGenerator[list[Row], None]:
    """A second round takes in the rows that others have moved to the back during the first."""
    partition, parse = lane_partition(queue, lane), partial(kind.parse, queue)
    for _ in range(2):
        before = time_bound(parts.clock.now_ms() + 1)
        pages = read_pages(
            parts.store, partition, parse, after=after, before=before, rows=page_rows
        )
        async with aclosing(pages):
            async for rows in pages:
                yield rows
        after = before


def _sort_rows(parts: Parts, wish: Wish, rows: Sequence[Row]) -> tuple[Obstacles, bool]:
    """The obstacles among the rows, and whether any row has something to deliver."""
    obstacles, now_ms, floor_ms = Obstacles(), parts.clock.now_ms(), wish.queue.floor_ms
    ready = [obstacles.add(row, floor_ms, now_ms, wish.max_receives(row)) for row in rows]
    return obstacles, any(ready)
