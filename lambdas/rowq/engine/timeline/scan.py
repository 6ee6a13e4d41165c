"""One pass along a lane, from the floor to now, in bounded memory however many rows it passes."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from rowq.engine.clock import CLOCK_BOUND_MS
from rowq.engine.queue import Queue
from rowq.engine.retries import RetryingStore
from rowq.engine.timeline.rows import CONTENT, Row, lane_partition, time_bound
from rowq.store import Item, Key, Table

MAX_PAGE_ROWS = 512
LONG_PAGE_ROWS = 128
# Of the rows that cannot be delivered, no more than this are kept for the receiver to clean up.
KEPT_ROWS = 256
KEPT_BYTES = 256 * 1024
# A scan reads past no more than this many groups that have come back, to find one that was waiting.
MAX_RETURNED = 64

Parse = Callable[[Key, Item], Row]


def floor_bound(queue: Queue) -> str:
    """Every row that sorts before this has expired: none is due earlier than an undelayed one.

    A FIFO queue has no floor, as the oldest pointer may lead to the newest message. Nor has
    a queue whose rows were moved back after a clock error, as the clock that moved them may have
    been the wrong one.
    """
    if queue.is_fifo or queue.floor_ms < queue.redated_until_ms:
        return ""
    return time_bound(queue.floor_ms - CLOCK_BOUND_MS + 1)


async def read_pages(
    store: RetryingStore, partition: str, parse: Parse, *, after: str, before: str, rows: int
) -> AsyncGenerator[list[Row], None]:
    resume: str | None = after
    while resume is not None and resume < before:
        items, resume = await store.range(
            Table.VISIBILITY, partition, after=resume, before=before, limit=rows
        )
        yield [parse(Key(Table.VISIBILITY, partition, sort), item) for sort, item in items]
        await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.


class Obstacles:
    """Rows that a receiver reads and cannot deliver."""

    def __init__(self) -> None:
        self.held: list[Row] = []  # wholly leased
        self.dead: list[Row] = []  # expired or emptied
        self.spent: list[tuple[Row, list[int]]] = []  # with the positions of its dead letters

    def add(self, row: Row, floor_ms: int, now_ms: int, max_receives: int | None) -> list[int]:
        """Note the row if it is an obstacle. Returns the slots that can be delivered."""
        if row.is_dead(floor_ms, now_ms):
            self.dead.append(row)
            return []
        available = row.available(now_ms)
        if not available:
            self.held.append(row)
        elif max_receives:
            spent, available = row.spent(available, max_receives)
            if spent:
                self.spent.append((row, spent))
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
    ) -> None:
        """Look on as far as `until_ms` for what falls due next. `only` names the rows to offer."""
        self.lane = lane
        self.partition = lane_partition(queue, lane)
        self.ready: list[tuple[Row, list[int]]] = []  # with the slots that are available
        self.offered = 0  # the slots of all that are ready
        self.obstacles = Obstacles()
        # Whether there were more obstacles than have been kept.
        self.overflowed = False
        # The rows that offered nothing, and the last of those that came before any that did.
        self.passed_rows = 0
        self.passed_to = skip_to
        self.skipped = bool(skip_to)
        self.next_due_ms = max(now_ms, until_ms)
        self._parse = parse
        self._now_ms = now_ms
        self._reach_ms = max(now_ms, queue.reach_ms)
        self._floor_ms = queue.floor_ms
        self._max_receives = max_receives
        self._only = only
        self._returned = 0
        self._kept_bytes = 0
        self._resume: str | None = max(skip_to, floor_bound(queue))
        self._before = time_bound(max(self._reach_ms, until_ms) + 1)

    @property
    def finished(self) -> bool:
        """Whether it has seen the whole lane."""
        return self._resume is None and not self.skipped

    @property
    def waiting_since_ms(self) -> int:
        waits = (max(row.available_ms(), row.sent_ms) for row, _ in self.ready)
        return min(waits, default=self._now_ms)

    def identities(self) -> set[str] | None:
        """Of all the rows that have, or may lead to, a message to deliver. None if not known."""
        if self.overflowed or not self.finished:
            return None
        dead, spent = self.obstacles.dead, self.obstacles.spent
        return {row.identity for row in [*dead, *(row for row, _ in self.ready + spent)]}

    async def gather(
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
        items, self._resume = await store.range(
            Table.VISIBILITY, self.partition, after=after, before=self._before, limit=rows
        )
        for sort, item in items:
            row = self._parse(Key(Table.VISIBILITY, self.partition, sort), item)
            if row.due_ms > self._reach_ms:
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
        available = obstacles.add(row, self._floor_ms, self._now_ms, self._max_receives(row))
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
        if obstacles.held and obstacles.held[-1] is row:
            self.next_due_ms = min(self.next_due_ms, row.available_ms())


def _turn(ready: tuple[Row, list[int]]) -> tuple[int, bool]:
    row = ready[0]
    return (row.available_ms(), True) if row.has_come_back else (row.due_ms, False)
