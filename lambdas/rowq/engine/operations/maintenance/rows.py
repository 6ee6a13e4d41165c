"""Removing the rows that stand in receivers' way: leased, expired and exhausted ones."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial

from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType, ReceiveRequest, ResponseBudget
from rowq.engine.model.queue import Queue
from rowq.engine.operations.dead_letter import move_to_dead_letter_queue
from rowq.engine.timeline.rows import Row, lane_partition, time_bound
from rowq.engine.timeline.scan import Obstacles, read_pages, retention_bound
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


async def park(context: EngineContext, queue_type: QueueType, queue: Queue, row: Row) -> Row:
    """Returns the row wherever it then is."""
    if not is_worth_parking(row, context.clock.now_ms()):
        return row
    moving = queue_type.park(context, queue, row)
    moved = await context.errors.attempt(queue.name, "park a leased message", moving)
    return moved if isinstance(moved, Row) else row


async def remove_obstacles(
    context: EngineContext, queue_type: QueueType, request: ReceiveRequest, obstacles: Obstacles
) -> bool:
    """One try for each row. Returns False if another try is needed and may succeed."""
    queue, budget = request.queue, ResponseBudget(len(obstacles.exhausted), STEP_BYTES)

    async def remove_expired(row: Row) -> bool:
        await context.errors.attempt(
            queue.name, "remove an expired message", queue_type.clear(context, queue, row)
        )
        return True

    async def dead_letter(row: Row, positions: Sequence[int]) -> bool:
        moving = move_to_dead_letter_queue(context, queue_type, queue, budget, row, positions)
        result = await context.errors.attempt(
            queue.name, "move a message to the dead-letter queue", moving
        )
        if isinstance(result, Throttled | Conflict | Uncertain):
            return False
        if isinstance(result, StoreError):
            if len(request.unmovable) >= MAX_UNMOVABLE:
                request.unmovable.clear()
            request.unmovable.add(row.identity)
        return result is not False

    calls: list[Awaitable[object]] = [
        park(context, queue_type, queue, row) for row in obstacles.held
    ]
    calls += [remove_expired(row) for row in obstacles.expired]
    calls += [dead_letter(*exhausted) for exhausted in obstacles.exhausted]
    return False not in await gather_all(calls)


async def clean_lane(
    context: EngineContext, queue_type: QueueType, request: ReceiveRequest, lane: int, until_ms: int
) -> bool:
    """Remove obstacles until the rows are all deliverable. Returns False if work is left."""
    queue, is_done = request.queue, True
    floor = retention_bound(queue)
    async with aclosing(_due_pages(context, queue_type, queue, lane, "", STEP_ROWS)) as pages:
        async for rows in pages:
            obstacles, has_ready = _sort_rows(context, request, rows)
            now_ms = context.clock.now_ms()
            stranded = [
                row for row in rows if row.key.sort < floor and row not in obstacles.expired
            ]
            obstacles.held = [row for row in obstacles.held if is_worth_parking(row, now_ms)]
            if has_ready and not (
                obstacles.held or obstacles.expired or obstacles.exhausted or stranded
            ):
                break
            is_done &= await remove_obstacles(context, queue_type, request, obstacles)
            await redate_rows(context, queue_type, queue, stranded)
            if context.clock.now_ms() >= until_ms:
                return False
    return is_done


async def redate_rows(
    context: EngineContext, queue_type: QueueType, queue: Queue, rows: Sequence[Row]
) -> None:
    activity = "correct a message that a wrong clock has dated"
    await gather_all(
        [
            context.errors.attempt(queue.name, activity, queue_type.redate(context, queue, row))
            for row in rows
        ]
    )
    if rows:
        context.polls.ring(queue.name)


async def first_blocking_rows(
    context: EngineContext,
    queue_type: QueueType,
    request: ReceiveRequest,
    lane: int,
    check_time: Callable[[], Awaitable[None]],
) -> Obstacles | None:
    """The first obstacles that a message waits behind. None if the lane has nothing to deliver."""
    queue = request.queue
    pages = _due_pages(context, queue_type, queue, lane, retention_bound(queue), PROBED_ROWS)
    async with aclosing(pages):
        async for rows in pages:
            obstacles, has_ready = _sort_rows(context, request, rows)
            blocking = Obstacles()
            suspects = [(row, list[int]()) for row in obstacles.expired] + obstacles.exhausted
            hiding = await gather_all(
                [queue_type.hides_message(context, queue, *each) for each in suspects]
            )
            for (row, exhausted), hides in zip(suspects, hiding, strict=True):
                if hides and exhausted:
                    blocking.exhausted.append((row, exhausted))
                elif hides:
                    blocking.expired.append(row)
            if has_ready or any(hiding):
                return blocking
            await check_time()
    return None


async def _due_pages(
    context: EngineContext,
    queue_type: QueueType,
    queue: Queue,
    lane: int,
    after: str,
    page_rows: int,
) -> AsyncGenerator[list[Row], None]:
    """A second round takes in the rows that others have moved to the back during the first."""
    partition, parse = lane_partition(queue, lane), partial(queue_type.parse, queue)
    for _ in range(2):
        before = time_bound(context.clock.now_ms() + 1)
        pages = read_pages(
            context.store, partition, parse, after=after, before=before, rows=page_rows
        )
        async with aclosing(pages):
            async for rows in pages:
                yield rows
        after = before


def _sort_rows(
    context: EngineContext, request: ReceiveRequest, rows: Sequence[Row]
) -> tuple[Obstacles, bool]:
    """The obstacles among the rows, and whether any row has something to deliver."""
    obstacles, now_ms, retention_cutoff_ms = (
        Obstacles(),
        context.clock.now_ms(),
        request.queue.retention_cutoff_ms,
    )
    ready = [
        obstacles.add(row, retention_cutoff_ms, now_ms, request.max_receives(row)) for row in rows
    ]
    return obstacles, any(ready)
