"""The small step of clean-up that a receive takes itself, to keep short what receivers read."""

from collections.abc import Sequence
from typing import TypeVar

from rowq.engine.base.concurrency import gather_all, gather_pair
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType, ReceiveRequest
from rowq.engine.operations.maintenance.rows import (
    STEP_ROWS,
    is_worth_parking,
    park,
    remove_obstacles,
)
from rowq.engine.queues.cleanup_requests import Need
from rowq.engine.timeline.rows import Row
from rowq.engine.timeline.scan import Obstacles, Scan

T = TypeVar("T")

# This many leased rows may stay in place: passing them costs less than parking each new one.
MAX_LEASED_IN_PLACE = 72
# One read unit covers this many small rows, so passing them is free.
FREE_ROWS = 12
# Passing a small row this often costs what parking it does.
PASSES_PER_MOVE = 400
REMEMBERED_LANES = 1_000


class ReceiveCleanup:
    def __init__(self, context: EngineContext) -> None:
        self._context = context
        self._passes: dict[str, dict[str, int]] = {}

    async def after(
        self,
        queue_type: QueueType,
        request: ReceiveRequest,
        scan: Scan,
        obstacles: Obstacles,
        leased: Sequence[Row],
    ) -> Sequence[Row]:
        """Take one bounded step, and return the rows just leased, wherever they now are.

        What is too much for one step is left to the background job.
        """
        held = scan.passed_rows if scan.overflowed else len(obstacles.held)
        if held <= FREE_ROWS and not (obstacles.expired or obstacles.exhausted):
            return leased
        context, step = self._context, Obstacles()
        # A receiver parks its own rows to keep a crowd from growing, as nobody else tries to.
        own = leased if held >= MAX_LEASED_IN_PLACE else []
        step.expired, step.exhausted = (
            self._some(obstacles.expired),
            self._some(obstacles.exhausted),
        )
        step.held = self._some(self._overstaying(scan.partition, obstacles.held, held))
        parked, is_done = await gather_pair(
            gather_all([park(context, queue_type, request.queue, row) for row in own]),
            remove_obstacles(context, queue_type, request, step),
        )
        if not is_done or max(len(obstacles.expired), len(obstacles.exhausted)) > STEP_ROWS:
            await context.requests.add(request.queue.name, Need.CLEAN_UP)
        return parked or leased

    def _overstaying(self, partition: str, held: list[Row], total: int) -> list[Row]:
        earlier = self._passes.pop(partition, {})
        if total <= FREE_ROWS:
            return []
        if total >= 2 * MAX_LEASED_IN_PLACE:
            return [row for row in held if is_worth_parking(row, self._context.clock.now_ms())]
        if len(self._passes) >= REMEMBERED_LANES:
            self._passes.clear()
        passes = {row.key.sort: earlier.get(row.key.sort, 0) + 1 for row in held}
        self._passes[partition] = passes
        return [row for row in held if passes[row.key.sort] >= PASSES_PER_MOVE]

    def _some(self, rows: list[T]) -> list[T]:
        # At random, so that receivers who read the same rows share the work.
        return self._context.rng.sample(rows, STEP_ROWS) if len(rows) > STEP_ROWS else rows
