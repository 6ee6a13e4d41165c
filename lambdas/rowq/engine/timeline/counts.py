"""The three counts: exact while a short read can make them so, and from counters beyond that.

Where the counters cannot be trusted, a longer read counts the queue, within a `ReadBudget`.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from rowq.engine.base.clock import Clock
from rowq.engine.base.concurrency import gather_in_chunks, gather_pair
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.counters import Counters
from rowq.engine.timeline.estimates import (
    TOLERATED_MESSAGES,
    StandardEstimate,
    estimate_standard,
    is_tolerable,
)
from rowq.engine.timeline.rows import Row, lane_partition, time_bound
from rowq.engine.timeline.scan import retention_bound
from rowq.store import Item, Key, Table

# Read on each side of now, and shared among the lanes.
EXACT_ROWS = 1_000
LEAST_ROWS_A_LANE = 144
# The most that one count spends on reading beyond those.
RECOUNT_ROWS = 50_000
RECOUNT_MS = 5_000
PAGE_BYTES = 1024 * 1024
READS_AT_ONCE = 32
# A stream may not yet have brought the counters a message that is younger than this.
STREAM_LAG_MS = 60_000


class Counts(NamedTuple):
    visible: int
    in_flight: int
    delayed: int
    # When the oldest message that has fallen due began to age.
    oldest_ms: int | None

    def age_s(self, now_ms: int) -> int:
        return max(0, now_ms - self.oldest_ms) // 1000 if self.oldest_ms else 0


class ReadBudget:
    def __init__(self, clock: Clock) -> None:
        self.rows = RECOUNT_ROWS
        self._clock = clock
        self._until_ms = clock.now_ms() + RECOUNT_MS

    def spend(self, rows: int) -> bool:
        """Returns whether the count may read on."""
        self.rows -= rows
        return self.rows >= 0 and self._clock.now_ms() < self._until_ms


class RowTotals:
    """What the rows of a standard queue that have been read add up to. It keeps none of them."""

    def __init__(self, queue: Queue, now_ms: int, counted_until_ms: int) -> None:
        self.rows = self.visible = self.in_flight = self.delayed = self.expired = 0
        # The messages that are old enough for the counters to know of them.
        self.counted = 0
        self.oldest_key_ms = now_ms
        self.oldest_ms: int | None = None
        self._retention_cutoff_ms = queue.retention_cutoff_ms
        self._now_ms = now_ms
        self._counted_until_ms = counted_until_ms

    @property
    def counts(self) -> Counts:
        return Counts(self.visible, self.in_flight, self.delayed, self.oldest_ms)

    @property
    def messages(self) -> int:
        return self.visible + self.in_flight + self.delayed + self.expired

    def add(self, key: Key, item: Item) -> None:
        row = Row(key, item)
        self.rows += 1
        self.oldest_key_ms = min(self.oldest_key_ms, row.due_ms)
        if row.is_expired(self._retention_cutoff_ms, self._now_ms):
            self.expired += len(row.slots)
            return
        available = row.available(self._now_ms)
        in_flight = sum(bool(row.lease(slot)) for slot in row.slots if slot not in available)
        self.visible += len(available)
        self.in_flight += in_flight
        self.delayed += len(row.slots) - len(available) - in_flight
        if row.sent_ms <= self._counted_until_ms:
            self.counted += len(row.slots)
        if available or in_flight:
            self.oldest_ms = min(self.oldest_ms or row.retention_start_ms, row.retention_start_ms)


class MessageCounts:
    def __init__(self, store: RetryingStore, counters: Counters, clock: Clock) -> None:
        self._store = store
        self._counters = counters
        self._clock = clock

    async def count(self, queue: Queue) -> Counts:
        now_ms = self._clock.now_ms()
        now, cutoff = time_bound(now_ms + 1), retention_bound(queue)
        due, ahead, everything = (
            RowTotals(queue, now_ms, self.counted_until_ms(now_ms)) for _ in range(3)
        )
        all_due, all_ahead = await gather_pair(
            self.read(queue, due.add, after=cutoff, before=now),
            self.read(queue, ahead.add, after=now),
        )
        oldest_ms = min(filter(None, (due.oldest_ms, ahead.oldest_ms)), default=None)
        visible, in_flight, delayed = due.visible, due.in_flight + ahead.in_flight, ahead.delayed
        if all_due and all_ahead:
            return Counts(visible, in_flight, delayed, oldest_ms)

        await self._counters.flush()
        estimate = await estimate_standard(self._counters, queue, now_ms, due.oldest_key_ms)
        if not _is_trustworthy(estimate, due, ahead):
            budget = ReadBudget(self._clock)
            # A queue that is too long for the budget is not read in vain at every count.
            rows = estimate.total * (due.rows + ahead.rows) // max(1, due.messages + ahead.messages)
            if rows <= budget.rows and await self.read(
                queue, everything.add, after=cutoff, budget=budget
            ):
                return everything.counts
        if not all_ahead:
            in_flight = max(in_flight, due.in_flight + estimate.parked)
            delayed = max(delayed, estimate.delayed)
        if not all_due:
            in_flight = max(in_flight, estimate.leased)
            visible = max(visible, estimate.total - in_flight - estimate.delayed)
        if visible and not due.oldest_ms and due.expired:
            # Every row that was read has expired, so the next ones are about to.
            oldest_ms = queue.retention_cutoff_ms
        return Counts(visible, in_flight, delayed, oldest_ms)

    def counted_until_ms(self, now_ms: int) -> int:
        """The counters should know of every message that was sent until this time."""
        return now_ms - STREAM_LAG_MS if self._store.traits.shared else now_ms

    async def read(
        self,
        queue: Queue,
        visit: Callable[[Key, Item], None],
        *,
        after: str = "",
        before: str = "~",
        budget: ReadBudget | None = None,
    ) -> bool:
        """Show `visit` the first rows, or all that `budget` allows. Returns whether that is all."""
        partitions = [lane_partition(queue, lane) for lane in queue.lanes.all_numbers()]
        most = budget.rows if budget else max(EXACT_ROWS // len(partitions), LEAST_ROWS_A_LANE)
        page_rows = PAGE_BYTES // self._store.traits.row_bytes

        async def read_page(partition: str, start: str, limit: int) -> tuple[int, str | None]:
            items, resume = await self._store.range(
                Table.VISIBILITY, partition, after=start, before=before, limit=limit
            )
            for sort, item in items:
                visit(Key(Table.VISIBILITY, partition, sort), item)
            return len(items), resume

        async def read_lane(partition: str) -> bool:
            rows, start = 0, after
            while rows <= most and (budget is None or budget.spend(0)):
                read, resume = await read_page(partition, start, min(page_rows, most + 1 - rows))
                rows += read
                if budget:
                    budget.spend(read)
                if resume is None:
                    return rows <= most
                start = resume
                # A read of SQLite never yields, so other requests would wait for the whole count.
                await asyncio.sleep(0)
            return False

        return all(
            await gather_in_chunks([partial(read_lane, each) for each in partitions], READS_AT_ONCE)
        )


def _is_trustworthy(estimate: StandardEstimate, due: RowTotals, ahead: RowTotals) -> bool:
    uncounted = max(0, due.counted + ahead.counted - estimate.total)
    # Release 0.1.0 did not count by age, so the counters take its expired messages for live ones.
    unexplained = due.expired + ahead.expired - estimate.expired_after_cutoff
    return unexplained <= TOLERATED_MESSAGES and is_tolerable(
        estimate.doubt + uncounted, estimate.total
    )
