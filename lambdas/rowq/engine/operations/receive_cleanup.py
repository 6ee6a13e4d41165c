"""The small step of clean-up that a receive takes itself, so that later receives read few rows."""

from collections.abc import Awaitable, Callable, Sequence
from random import Random
from typing import TypeVar

from cachetools import LRUCache

from rowq.engine.base.concurrency import gather_all, gather_pair
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.receive_request import DeadLetterRule, LeasedRow
from rowq.engine.operations.maintenance.obstacles import (
    STEP_ROWS,
    first_blocking_rows,
    is_worth_parking,
    park,
    remove_obstacles,
)
from rowq.engine.queues.cleanup_requests import CleanupRequests, Need
from rowq.engine.timeline.rows import Row
from rowq.engine.timeline.scan import Obstacles, Scan

T = TypeVar("T")

# Up to this many leased rows stay in place, as reading past them costs less than parking them.
MAX_LEASED_IN_PLACE = 72
# One read unit covers this many small rows, so reading past them is free.
FREE_ROWS = 12
# Reading past a small row this often costs as much as parking it.
PASSES_PER_MOVE = 400
REMEMBERED_LANES = 1_000


class ReceiveCleanup:
    def __init__(self, requests: CleanupRequests, rng: Random) -> None:
        self._requests = requests
        self._rng = rng
        # By partition and sort key, how many scans in a row have read past each leased row.
        self._passes: LRUCache[str, dict[str, int]] = LRUCache(REMEMBERED_LANES)

    async def after_lease(
        self,
        queue: QueueType,
        rule: DeadLetterRule,
        scan: Scan,
        leased: Sequence[LeasedRow],
        check_time: Callable[[], Awaitable[None]] | None,
    ) -> tuple[list[LeasedRow], bool]:
        """Returns the leased rows wherever they now are, and whether the lane may have more.

        `check_time` is given if the receive has found nothing, and must search before it says so.
        """
        obstacles = scan.obstacles
        may_hide = queue.ROWS_HIDE_MESSAGES and bool(obstacles.expired or obstacles.exhausted)
        if scan.overflowed:
            await self._requests.add(queue.name, Need.CLEAN_UP)
        if scan.overflowed and queue.ROWS_HIDE_MESSAGES and check_time:
            # There are too many to clear now, so clear only those that have a message behind them.
            blocking = await first_blocking_rows(queue, rule, scan.lane, check_time)
            may_hide, obstacles = blocking is not None, blocking or obstacles
        rule.unmovable.difference_update(each.row.identity for each in leased)
        rows = await self._take_step(queue, rule, scan, obstacles, [each.row for each in leased])
        has_unmovable = any(row.identity in rule.unmovable for row, _ in obstacles.exhausted)
        has_left_some = sum(len(each.messages) for each in leased) < scan.offered
        leased = [each._replace(row=row) for each, row in zip(leased, rows, strict=True)]
        return leased, may_hide or has_unmovable or has_left_some or not scan.finished

    async def _take_step(
        self,
        queue: QueueType,
        rule: DeadLetterRule,
        scan: Scan,
        obstacles: Obstacles,
        leased: Sequence[Row],
    ) -> Sequence[Row]:
        """What is too much for one step is left to the background job."""
        in_place = scan.passed_rows if scan.overflowed else len(obstacles.leased)
        if in_place <= FREE_ROWS and not (obstacles.expired or obstacles.exhausted):
            return leased
        step = Obstacles()
        step.expired, step.exhausted = (
            self._some(obstacles.expired),
            self._some(obstacles.exhausted),
        )
        step.leased = self._some(
            self._rows_to_park(queue, scan.partition, obstacles.leased, in_place)
        )
        # A receiver parks the rows that it has just leased, as nobody else competes for those.
        own = leased if in_place >= MAX_LEASED_IN_PLACE else []
        parked, is_done = await gather_pair(
            gather_all([park(queue, row) for row in own]), remove_obstacles(queue, rule, step)
        )
        if not is_done or max(len(obstacles.expired), len(obstacles.exhausted)) > STEP_ROWS:
            await self._requests.add(queue.name, Need.CLEAN_UP)
        return parked or leased

    def _rows_to_park(
        self, queue: QueueType, partition: str, rows: list[Row], in_place: int
    ) -> list[Row]:
        earlier = self._passes.pop(partition, {})
        if in_place <= FREE_ROWS:
            return []
        if in_place >= 2 * MAX_LEASED_IN_PLACE:
            return [row for row in rows if is_worth_parking(row, queue.clock.now_ms())]
        passes = self._passes[partition] = {
            row.key.sort: earlier.get(row.key.sort, 0) + 1 for row in rows
        }
        return [row for row in rows if passes[row.key.sort] >= PASSES_PER_MOVE]

    def _some(self, rows: list[T]) -> list[T]:
        """Chosen at random, so that receivers who read the same rows share the work."""
        return self._rng.sample(rows, STEP_ROWS) if len(rows) > STEP_ROWS else rows
