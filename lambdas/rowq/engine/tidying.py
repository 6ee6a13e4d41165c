"""The small step of clean-up that a receive takes itself, to keep short what receivers read."""

from collections.abc import Sequence
from typing import TypeVar

from rowq.engine.cleanup_requests import Need
from rowq.engine.concurrency import both, side_by_side
from rowq.engine.kinds import Kind, Wish
from rowq.engine.maintenance.rows import STEP_ROWS, is_worth_parking, park, remove_obstacles
from rowq.engine.parts import Parts
from rowq.engine.timeline.rows import Row
from rowq.engine.timeline.scan import Obstacles, Scan

T = TypeVar("T")

# This many leased rows may stay in place: passing them costs less than parking each new one.
CROWD_ROWS = 72
# One read unit covers this many small rows, so passing them is free.
FREE_ROWS = 12
# Passing a small row this often costs what parking it does.
PASSES_PER_MOVE = 400
REMEMBERED_LANES = 1_000


class Tidying:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._passes: dict[str, dict[str, int]] = {}

    async def after(
        self, kind: Kind, wish: Wish, scan: Scan, obstacles: Obstacles, leased: Sequence[Row]
    ) -> Sequence[Row]:
        """Take one bounded step, and return the rows just leased, wherever they now are.

        What is too much for one step is left to the background job.
        """
        held = scan.passed_rows if scan.overflowed else len(obstacles.held)
        if held <= FREE_ROWS and not (obstacles.dead or obstacles.spent):
            return leased
        parts, step = self._parts, Obstacles()
        # A receiver parks its own rows to keep a crowd from growing, as nobody else tries to.
        own = leased if held >= CROWD_ROWS else []
        step.dead, step.spent = self._some(obstacles.dead), self._some(obstacles.spent)
        step.held = self._some(self._overstaying(scan.partition, obstacles.held, held))
        parked, is_done = await both(
            side_by_side([park(parts, kind, wish.queue, row) for row in own]),
            remove_obstacles(parts, kind, wish, step),
        )
        if not is_done or max(len(obstacles.dead), len(obstacles.spent)) > STEP_ROWS:
            await parts.requests.add(wish.queue.name, Need.CLEAN_UP)
        return parked or leased

    def _overstaying(self, partition: str, held: list[Row], total: int) -> list[Row]:
        earlier = self._passes.pop(partition, {})
        if total <= FREE_ROWS:
            return []
        if total >= 2 * CROWD_ROWS:
            return [row for row in held if is_worth_parking(row, self._parts.clock.now_ms())]
        if len(self._passes) >= REMEMBERED_LANES:
            self._passes.clear()
        passes = {row.key.sort: earlier.get(row.key.sort, 0) + 1 for row in held}
        self._passes[partition] = passes
        return [row for row in held if passes[row.key.sort] >= PASSES_PER_MOVE]

    def _some(self, rows: list[T]) -> list[T]:
        # At random, so that receivers who read the same rows share the work.
        return self._parts.rng.sample(rows, STEP_ROWS) if len(rows) > STEP_ROWS else rows
