"""Which of the available messages a receiver tries for, so that receivers seldom collide."""

from random import Random

from rowq.engine.kinds import Plan, Room
from rowq.engine.timeline.bodies import size_bytes
from rowq.engine.timeline.scan import Scan

MAX_WIDTH = 64.0
MAX_WINDOW_ROWS = 256
# With doubling on a loss, this settles where about one attempt in six is lost.
NARROWING = 0.87
# Read beyond what the last pass needed. DynamoDB bills the first dozen small rows as one.
SPARE_ROWS = 3
# Where no other process writes, a second read is no round trip, and each row costs time.
SPARE_ROWS_ALONE = 1


class Window:
    """What this process has learnt of one queue. All of it is only a hint."""

    def __init__(self, rng: Random, *, shared: bool) -> None:
        self._spare_rows = SPARE_ROWS if shared else SPARE_ROWS_ALONE
        self._rng = rng
        self._width = 1.0  # as a multiple of the rows that one receive takes
        self._rows_taken = 1
        self._rows_passed: dict[int, int] = {}

    def page_rows(self, lane: int) -> int:
        return self._rows_passed.get(lane, 0) + self._rows() + self._spare_rows

    def choose(self, scan: Scan, room: Room) -> Plan:
        """The oldest messages, or after lost races some at random from among the oldest."""
        self._rows_passed[scan.lane] = len(scan.held)
        candidates = scan.ready
        contended = self._width >= 2
        if contended:
            rows = min(self._rows(), len(candidates))
            candidates = self._rng.sample(candidates[:rows], rows) + candidates[rows:]
        plan: Plan = []
        for row, available in candidates:
            if room.messages == 0:
                break
            if contended and len(available) > room.messages:
                available = sorted(self._rng.sample(available, room.messages))
            if slots := [slot for slot in available if room.take(size_bytes(row, slot))]:
                plan.append((row, slots))
        self._rows_taken = len(plan) or self._rows_taken
        return plan

    def learn(self, *, won: int, lost: int) -> None:
        tried = max(1, won + lost)
        change = 2 ** (lost / tried) * NARROWING ** (won / tried)
        self._width = min(MAX_WIDTH, max(1.0, self._width * change))

    def _rows(self) -> int:
        return min(MAX_WINDOW_ROWS, int(self._width * self._rows_taken))
