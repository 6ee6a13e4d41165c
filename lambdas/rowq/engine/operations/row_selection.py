"""Choosing which available messages to lease, so that concurrent receivers seldom collide."""

from dataclasses import replace
from random import Random

from rowq.engine.core.receive_request import ResponseBudget, RowSlots
from rowq.engine.timeline.bodies import size_bytes
from rowq.engine.timeline.scan import KEPT_ROWS, Scan

# A receiver chooses among the oldest rows. After lost races it chooses among up to this many times
# as many rows as it needs.
MAX_WIDTH = 64.0
MAX_CHOICE_ROWS = 256
# A lost race doubles the width, and a win multiplies it by this. About one race in six is lost.
NARROWING = 0.87
# Rows to read beyond what the last scan needed. DynamoDB bills a dozen small rows as one.
SPARE_ROWS = 3
# On a local store a second read is cheap, and each row costs CPU time.
SPARE_ROWS_LOCAL = 1
# About how long a receiver takes from finding a group's pointer to having its turn.
TURN_MS = 15
# After reading past this many undeliverable rows, receives look beyond them first for a while.
PILE_ROWS = 1_024
SKIP_MS = 10_000


class RowSelector:
    """What this process has learned from its receives on one queue. It is all only a hint."""

    def __init__(self, rng: Random, *, shared: bool) -> None:
        self._spare_rows = SPARE_ROWS if shared else SPARE_ROWS_LOCAL
        # The rows whose move to the dead-letter queue has failed since they were last delivered.
        self.unmovable: set[str] = set()
        self._rng = rng
        self._width = 1.0  # as a multiple of the rows that one receive takes
        self._rows_taken = 1
        self._rows_passed: dict[int, int] = {}
        self._piles: dict[str, tuple[str, int]] = {}

    def page_rows(self, lane: int) -> int:
        return self._rows_passed.get(lane, 0) + self.choice_rows

    @property
    def choice_rows(self) -> int:
        return self._rows() + self._spare_rows

    def end_of_pile(self, partition: str, now_ms: int) -> str:
        """The sort key up to which a recent scan found nothing to deliver, or ""."""
        sort, seen_ms = self._piles.get(partition, ("", 0))
        return sort if abs(now_ms - seen_ms) < SKIP_MS else ""

    def note_pile(self, scan: Scan, now_ms: int) -> None:
        if scan.passed_rows >= PILE_ROWS:
            self._piles[scan.partition] = scan.passed_to, now_ms
        elif not scan.skipped:
            self._piles.pop(scan.partition, None)

    def admit(self, scan: Scan, budget: ResponseBudget) -> RowSlots:
        """Which of the due messages to try for.

        They are the oldest that fit in the response. After lost races they are picked at random
        from among the oldest.
        """
        budget = replace(budget)
        self._rows_passed[scan.lane] = min(scan.passed_rows, KEPT_ROWS)
        candidates = scan.ready
        contended = self._width >= 2
        if contended:
            rows = min(self._rows(), len(candidates))
            candidates = self._rng.sample(candidates[:rows], rows) + candidates[rows:]
        admitted: RowSlots = []
        for row, available in candidates:
            if budget.messages == 0:
                break
            if contended and len(available) > budget.messages:
                available = sorted(self._rng.sample(available, budget.messages))
            if slots := [slot for slot in available if budget.take(size_bytes(row, slot))]:
                admitted.append((row, slots))
        self._rows_taken = len(admitted) or self._rows_taken
        return admitted

    def learn(self, *, won: int, lost: int) -> None:
        tried = max(1, won + lost)
        change = 2 ** (lost / tried) * NARROWING ** (won / tried)
        self._width = min(MAX_WIDTH, max(1.0, self._width * change))

    def lateness_ms(self) -> int:
        """How late to come for a limited group's next turn, which only one receiver can have."""
        return self._rng.randint(0, int((self._width - 1) * TURN_MS))

    def _rows(self) -> int:
        return min(MAX_CHOICE_ROWS, int(self._width * self._rows_taken))
