"""One pass along a lane, from the retention cutoff to now, in bounded memory."""

from collections.abc import Callable

from rowq.engine.base.clock import CLOCK_BOUND_MS, Clock
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.rows import CONTENT, Row, lane_partition, time_bound
from rowq.store import Item, Key, Table

MAX_PAGE_ROWS = 512
LONG_PAGE_ROWS = 128
# Of the rows that cannot be delivered, no more than this are kept for the receiver to clean up.
KEPT_ROWS = 256
KEPT_BYTES = 256 * 1024
# A scan reads past no more than this many groups that have come back, to find one that was waiting.
MAX_RETURNED = 64
# A scan that follows a clock allows this long for the read of a page.
SLOWEST_READ_MS = 30_000

Parse = Callable[[Key, Item], Row]


def retention_bound(queue: Queue) -> str:
    """Every row that sorts before this has expired: no row is due before it was sent.

    A queue with pointers has no such bound, as its oldest pointer may lead to its newest message.
    Nor has a queue whose rows were moved back after a clock error, as it may be the clock that
    moved them that was wrong.
    """
    has_pointers = queue.is_fifo or queue.has_group_lanes
    if has_pointers or queue.retention_cutoff_ms < queue.corrected_until_ms:
        return ""
    return time_bound(queue.retention_cutoff_ms - CLOCK_BOUND_MS + 1)


class Obstacles:
    """Rows that a receiver reads and cannot deliver."""

    def __init__(self) -> None:
        self.leased: list[Row] = []  # every slot is leased
        self.expired: list[Row] = []  # expired or emptied
        self.exhausted: list[tuple[Row, list[int]]] = []  # with the exhausted positions

    def add(
        self, row: Row, retention_cutoff_ms: int, now_ms: int, max_receives: int | None
    ) -> list[int]:
        """Note the row if it is an obstacle. Returns the slots that can be delivered."""
        if row.is_expired(retention_cutoff_ms, now_ms):
            self.expired.append(row)
            return []
        available = row.available(now_ms)
        if not available:
            self.leased.append(row)
        elif max_receives:
            exhausted, available = row.exhausted(available, max_receives)
            if exhausted:
                self.exhausted.append((row, exhausted))
        return available


class Scan:
    """Sorts the rows that it reads by what a receiver can do with them."""

    def __init__(
        self,
        queue: Queue,
        lane: int,
        parse: Parse,
        *,
        now_ms: int,
        until_ms: int,
        max_receives: Callable[[Row], int | None] = lambda _: None,
        only: set[str] | None = None,
        skip_to: str = "",
        clock: Clock | None = None,
    ) -> None:
        """It reads on to `until_ms` for the next due time. `only` limits the rows to offer.

        With a `clock`, it also offers what falls due while it reads. A limited group's pointer goes
        to the back at each turn, where a scan that stopped at `now_ms` would miss it.
        """
        self.lane = lane
        self.partition = lane_partition(queue, lane)
        self.ready: list[tuple[Row, list[int]]] = []  # with the slots that are available
        self.offered = 0  # the slots of all that are ready
        self.obstacles = Obstacles()
        # Whether there were more obstacles than have been kept.
        self.overflowed = False
        # How many rows had nothing to deliver, and the last such row before the first ready one.
        self.passed_rows = 0
        self.passed_to = skip_to
        self.skipped = bool(skip_to)
        self.next_due_ms = max(now_ms, until_ms)
        self._parse = parse
        self._now_ms = now_ms
        self._clock = clock
        self._read_ahead_until_ms = max(now_ms, queue.read_ahead_until_ms)
        self._retention_cutoff_ms = queue.retention_cutoff_ms
        self._max_receives = max_receives
        self._only = only
        self._returned = 0
        self._kept_bytes = 0
        self._resume: str | None = max(skip_to, retention_bound(queue))
        self._before = time_bound(max(self._read_ahead_until_ms, until_ms) + 1)

    @property
    def finished(self) -> bool:
        """Whether it has seen the whole lane."""
        return self._resume is None and not self.skipped

    @property
    def waiting_since_ms(self) -> int:
        waits = (max(row.available_ms(), row.sent_ms) for row, _ in self.ready)
        return min(waits, default=self._now_ms)

    def identities(self) -> set[str] | None:
        """The ids of all rows that have, or may hide, a deliverable message. None if unknown."""
        if self.overflowed or not self.finished:
            return None
        expired, exhausted = self.obstacles.expired, self.obstacles.exhausted
        return {row.identity for row in [*expired, *(row for row, _ in self.ready + exhausted)]}

    async def read(
        self, store: RetryingStore, messages: int, *, page_rows: int, choice: int, max_rows: int
    ) -> bool:
        """Read until that many messages are ready or the lane ends, and then return True.

        Return False after passing `max_rows` more rows. Up to `choice` ready rows are kept.
        """
        last_row = self.passed_rows + max_rows
        while self._resume is not None and not self._has(messages):
            if self.passed_rows >= last_row:
                return False
            rows = min(MAX_PAGE_ROWS, max(page_rows, self.passed_rows + len(self.ready)))
            if rows > LONG_PAGE_ROWS:
                await store.wait_for_turn()
            await self._read_page(store, self._resume, rows, messages, choice)
        if self._returned:
            self.ready.sort(key=_turn)
        return True

    async def _read_page(
        self, store: RetryingStore, after: str, rows: int, messages: int, choice: int
    ) -> None:
        if self._clock:
            self._before = max(self._before, time_bound(self._clock.now_ms() + SLOWEST_READ_MS))
        items, self._resume = await store.range(
            Table.VISIBILITY, self.partition, after=after, before=self._before, limit=rows
        )
        if self._clock:
            self._now_ms = self._clock.now_ms()
            self._read_ahead_until_ms = max(self._read_ahead_until_ms, self._now_ms)
        for sort, item in items:
            row = self._parse(Key(Table.VISIBILITY, self.partition, sort), item)
            if row.due_ms > self._read_ahead_until_ms:
                self.next_due_ms = min(self.next_due_ms, row.due_ms)
                self._resume = None
                return
            if len(self.ready) >= choice and self._has(messages):
                self._resume = after
                return
            self._sort(row)
            after = sort

    def _has(self, messages: int) -> bool:
        return self.offered - self._returned >= messages or self._returned >= MAX_RETURNED

    def _sort(self, row: Row) -> None:
        is_full = self.passed_rows >= KEPT_ROWS or self._kept_bytes >= KEPT_BYTES
        obstacles = Obstacles() if is_full else self.obstacles
        available = obstacles.add(
            row, self._retention_cutoff_ms, self._now_ms, self._max_receives(row)
        )
        if available and (self._only is None or row.identity in self._only):
            self.ready.append((row, available))
            self.offered += len(available)
            self._returned += row.has_come_back
            return
        self.overflowed |= is_full
        self.passed_rows += 1
        self._kept_bytes += sum(len(row.item[CONTENT[slot]]) for slot in row.slots)
        if not self.ready:
            self.passed_to = row.key.sort
        if obstacles.leased and obstacles.leased[-1] is row:
            self.next_due_ms = min(self.next_due_ms, row.available_ms())


def _turn(ready: tuple[Row, list[int]]) -> tuple[int, bool]:
    row = ready[0]
    return (row.available_ms(), True) if row.has_come_back else (row.due_ms, False)
