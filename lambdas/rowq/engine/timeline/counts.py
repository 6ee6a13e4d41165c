"""What both queue types use to count their messages: bounded reads, and sums of the counters.

A count is exact while a short read can make it so, and comes from the counters beyond that. Where
the counters cannot be trusted, a longer read counts the queue, within a `ReadBudget`.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from rowq.engine.base.clock import Clock
from rowq.engine.base.concurrency import gather_in_chunks
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.timeline.counters import SECONDS, Counters
from rowq.engine.timeline.rows import lane_partition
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
# A message stays hidden for no longer than the longest lease and the longest backoff.
LEASE_S = 26 * 3600
# Beyond every schedule, and every sequence number that a wrong clock can have given out.
END_OF_TIME_S = 2**36
TOLERATED_MESSAGES = 100
TOLERATED_SHARE = 0.05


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


class CountReader:
    """Reads the two sources of a count: the counters, and the rows themselves."""

    def __init__(self, store: RetryingStore, counters: Counters) -> None:
        self.counters = counters
        self._store = store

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
        lanes: Sequence[int] = (),
    ) -> bool:
        """Show `visit` the first rows, or all that `budget` allows. Returns whether that is all."""
        partitions = [lane_partition(queue, lane) for lane in lanes or queue.lanes.all_numbers()]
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


def is_tolerable(doubt: int, total: int) -> bool:
    """Whether counts that may be out by `doubt` messages are still as close as rowq promises."""
    return doubt <= max(TOLERATED_MESSAGES, (total - doubt) * TOLERATED_SHARE)


class Estimate(NamedTuple):
    messages: int
    # By how many it may be out, although every change was counted once.
    doubt: int


async def cut_minute(
    counters: Counters, queue: Queue, retention_cutoff_ms: int, messages: int
) -> Estimate:
    """How many of the `messages` in the cutoff's minute are after the cutoff."""
    cutoff_s, start_s = retention_cutoff_ms // 1000, minute_of(retention_cutoff_ms)
    seconds = await counters.read(queue, SECONDS, start_s, start_s + 61)
    # Release 0.1.0 counted by the minute only. Its messages are taken to be evenly spread.
    unplaced = max(0, messages) - between(seconds, start_s, start_s + 60)
    later = between(seconds, cutoff_s + 1, start_s + 60)
    later += max(0, unplaced) * (start_s + 60 - cutoff_s) // 60
    # A scheduled row expires a second before the cutoff reaches its key, so two seconds are unsure.
    return Estimate(later, abs(unplaced) + between(seconds, cutoff_s, cutoff_s + 2))


def after_now(seconds: Counter[int], now_s: int) -> Estimate:
    """The counters cannot tell how much of the present second has passed."""
    return Estimate(between(seconds, now_s + 1), max(0, seconds[now_s]))


def between(counts: Counter[int], start_s: int = 0, end_s: int = END_OF_TIME_S) -> int:
    """A count below zero has missed an addition, and takes nothing from the other periods."""
    return sum(n for time_s, n in counts.items() if n > 0 and start_s <= time_s < end_s)


def minute_of(time_ms: int) -> int:
    """The start of the minute, in seconds."""
    return time_ms // 60_000 * 60


def oldest_leased_s(queue: Queue, now_ms: int) -> int:
    """No message that is still leased began to age before this, as it was alive when received."""
    retention_may_have_been_cut = queue.modified_ms > now_ms - LEASE_S * 1000
    cutoff_s = queue.retention_cutoff_ms // 1000
    return max(0, cutoff_s - LEASE_S - (LIFETIME_S if retention_may_have_been_cut else 0))
