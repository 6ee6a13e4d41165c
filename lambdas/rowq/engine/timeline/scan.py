"""One pass along a lane, from the floor to now."""

from collections.abc import Callable

from rowq.engine.clock import CLOCK_BOUND_MS
from rowq.engine.queue import Queue
from rowq.engine.retries import RetryingStore
from rowq.engine.timeline.rows import Row, lane_partition, time_bound
from rowq.store import Item, Key, Table

MAX_PAGES = 24
MAX_ROWS = 4096


def floor_bound(queue: Queue) -> str:
    """Every row that sorts before this has expired: none is due earlier than an undelayed one.

    A FIFO queue has no floor, as the oldest pointer may lead to the newest message.
    """
    return "" if queue.is_fifo else time_bound(queue.floor_ms - CLOCK_BOUND_MS + 1)


class Scan:
    """Sorts the rows that it reads by what a receiver can do with them."""

    def __init__(
        self,
        queue: Queue,
        lane: int,
        parse: Callable[[Key, Item], Row],
        *,
        now_ms: int,
        until_ms: int,
        max_receives: int | None,
        only: set[str] | None,
    ) -> None:
        """Look on as far as `until_ms` for what falls due next. `only` names the rows to offer."""
        self.lane = lane
        self.partition = lane_partition(queue, lane)
        self.ready: list[tuple[Row, list[int]]] = []  # with the slots that are available
        self.spent: list[tuple[Row, list[int]]] = []  # with the positions of its dead letters
        self.held: list[Row] = []  # wholly leased
        self.dead: list[Row] = []  # expired or emptied
        self.offered = 0  # the slots of all that are ready
        self.next_due_ms = max(now_ms, until_ms)
        self._parse = parse
        self._now_ms = now_ms
        self._reach_ms = max(now_ms, queue.reach_ms)
        self._floor_ms = queue.floor_ms
        self._max_receives = max_receives
        self._only = only
        self._resume: str | None = floor_bound(queue)
        self._before = time_bound(max(self._reach_ms, until_ms) + 1)

    @property
    def finished(self) -> bool:
        return self._resume is None

    @property
    def waiting_since_ms(self) -> int:
        waits = (max(row.available_ms(), row.sent_ms) for row, _ in self.ready)
        return min(waits, default=self._now_ms)

    def identities(self) -> set[str]:
        """Of the rows that have, or may lead to, a message to deliver."""
        return {row.identity for row in [*self.dead, *(row for row, _ in self.ready + self.spent)]}

    async def gather(self, store: RetryingStore, messages: int, *, page_rows: int) -> None:
        """Read until that many messages are ready, the lane ends, or the steps are used up."""
        rows = 0
        for _ in range(MAX_PAGES):
            if self._resume is None or self.offered >= messages or rows >= MAX_ROWS:
                return
            items, self._resume = await store.range(
                Table.VISIBILITY,
                self.partition,
                after=self._resume,
                before=self._before,
                limit=page_rows,
            )
            for sort, item in items:
                self._sort(self._parse(Key(Table.VISIBILITY, self.partition, sort), item))
            rows += len(items)
            page_rows = max(page_rows, rows)

    def _sort(self, row: Row) -> None:
        if row.due_ms > self._reach_ms:
            self.next_due_ms = min(self.next_due_ms, row.due_ms)
            self._resume = None
        elif row.is_dead(self._floor_ms, self._now_ms):
            self.dead.append(row)
        elif not (available := row.available(self._now_ms)):
            self.held.append(row)
            self.next_due_ms = min(self.next_due_ms, row.available_ms())
        elif self._only is None or row.identity in self._only:
            if self._max_receives:
                spent, available = row.spent(available, self._max_receives)
                self.spent += [(row, spent)] if spent else []
            if available:
                self.ready.append((row, available))
                self.offered += len(available)
