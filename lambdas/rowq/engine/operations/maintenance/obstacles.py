"""Removing the rows that stand in receivers' way: leased, expired and exhausted ones."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from itertools import compress

from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.receive_request import DeadLetterRule, ResponseBudget
from rowq.engine.operations.dead_letter import move_to_dead_letter_queue
from rowq.engine.timeline.rows import Row, time_bound
from rowq.engine.timeline.scan import Obstacles, retention_bound
from rowq.store import Conflict, StoreError, Throttled, Uncertain

STEP_ROWS = 64
# The dead letters of one step are in memory together, several times over.
STEP_BYTES = 8 * 2**20
# A lease that is about to end is out of the way soon enough.
SHORTEST_PARKING_MS = 1_000
# How many groups a receive examines at once for a message that waits behind an undeliverable one.
PROBED_ROWS = 256
MAX_UNMOVABLE = 10_000


def is_worth_parking(row: Row, now_ms: int) -> bool:
    return row.available_ms() >= max(row.due_ms, now_ms) + SHORTEST_PARKING_MS


async def park(queue: QueueType, row: Row) -> Row:
    """Returns the row wherever it then is."""
    if not is_worth_parking(row, queue.clock.now_ms()):
        return row

    async def move() -> Row:
        # Throttling is usual while a busy queue opens lanes, and has an alarm of its own.
        with suppress(Throttled):
            return await queue.park(row)
        return row

    moved = await queue.best_effort("park a leased message", move())
    return moved if isinstance(moved, Row) else row


async def remove_obstacles(queue: QueueType, rule: DeadLetterRule, obstacles: Obstacles) -> bool:
    """Make one attempt for each row. Returns False if another is needed and may succeed."""
    budget = ResponseBudget(len(obstacles.exhausted), STEP_BYTES)

    async def dead_letter(row: Row, positions: Sequence[int]) -> bool:
        moving = move_to_dead_letter_queue(queue, row, positions, budget)
        result = await queue.best_effort("move a message to the dead-letter queue", moving)
        if isinstance(result, Throttled | Conflict | Uncertain):
            return False
        if isinstance(result, StoreError):
            if len(rule.unmovable) >= MAX_UNMOVABLE:
                rule.unmovable.pop()
            rule.unmovable.add(row.identity)
        return result is not False

    calls: list[Awaitable[object]] = [park(queue, row) for row in obstacles.leased]
    calls += [
        queue.best_effort("remove an expired message", queue.remove_expired(row))
        for row in obstacles.expired
    ]
    calls += [dead_letter(*exhausted) for exhausted in obstacles.exhausted]
    return False not in await gather_all(calls)


async def clean_lane(queue: QueueType, rule: DeadLetterRule, lane: int, until_ms: int) -> bool:
    """Remove obstacles until the rows are all deliverable. Returns False if work is left."""
    is_done, bound = True, retention_bound(queue.record)
    async with aclosing(_due_pages(queue, lane, "", STEP_ROWS)) as pages:
        async for rows in pages:
            obstacles, has_ready = _classify(queue, rule, rows)
            now_ms = queue.clock.now_ms()
            stranded = [
                row for row in rows if row.key.sort < bound and row not in obstacles.expired
            ]
            obstacles.leased = [row for row in obstacles.leased if is_worth_parking(row, now_ms)]
            if has_ready and not (
                obstacles.leased or obstacles.expired or obstacles.exhausted or stranded
            ):
                break
            is_done &= await remove_obstacles(queue, rule, obstacles)
            await correct_dates(queue, stranded)
            if queue.clock.now_ms() >= until_ms:
                return False
    return is_done


async def correct_dates(queue: QueueType, rows: Sequence[Row]) -> None:
    activity = "correct a message that a wrong clock has dated"
    await gather_all([queue.best_effort(activity, queue.correct_date(row)) for row in rows])
    if rows:
        queue.notify_long_polls()


async def first_blocking_rows(
    queue: QueueType, rule: DeadLetterRule, lane: int, check_time: Callable[[], Awaitable[None]]
) -> Obstacles | None:
    """The first obstacles that a message waits behind. None if the lane has nothing to deliver."""
    async with aclosing(
        _due_pages(queue, lane, retention_bound(queue.record), PROBED_ROWS)
    ) as pages:
        async for rows in pages:
            obstacles, has_ready = _classify(queue, rule, rows)
            suspects = [(row, list[int]()) for row in obstacles.expired] + obstacles.exhausted
            hiding = list(
                compress(
                    suspects, await gather_all([queue.hides_message(*each) for each in suspects])
                )
            )
            if has_ready or hiding:
                blocking = Obstacles()
                blocking.expired = [row for row, exhausted in hiding if not exhausted]
                blocking.exhausted = [(row, exhausted) for row, exhausted in hiding if exhausted]
                return blocking
            await check_time()
    return None


async def _due_pages(
    queue: QueueType, lane: int, after: str, page_rows: int
) -> AsyncGenerator[list[Row], None]:
    """A second round takes in the rows that others have moved to the back during the first."""
    for _ in range(2):
        before = time_bound(queue.clock.now_ms() + 1)
        async with aclosing(queue.pages(lane, after=after, before=before, rows=page_rows)) as pages:
            async for rows in pages:
                yield rows
        after = before


def _classify(
    queue: QueueType, rule: DeadLetterRule, rows: Sequence[Row]
) -> tuple[Obstacles, bool]:
    """The obstacles among the rows, and whether any row has something to deliver."""
    obstacles, now_ms, cutoff_ms = (
        Obstacles(),
        queue.clock.now_ms(),
        queue.record.retention_cutoff_ms,
    )
    ready = [obstacles.add(row, cutoff_ms, now_ms, rule.max_receives_for(row)) for row in rows]
    return obstacles, any(ready)
