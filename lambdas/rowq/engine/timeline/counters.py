"""Counts of messages by due time, for queues that are too long to count by reading them.

A change that is counted twice, or lost, puts only its own minute out. Minutes before the oldest
row are ignored, so the error ends when the queue has been worked through that far.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rowq.engine.clock import Clock
from rowq.engine.concurrency import side_by_side
from rowq.engine.queue import LIFETIME_S, Queue
from rowq.engine.retries import RetryingStore
from rowq.engine.timeline.rows import Row, due_ms_of, filled_slots, has_moved, prefix_of
from rowq.store import EXPIRES, Item, Key, Table, Update

DAY_S = 86_400
# A row is parked for no longer than the longest lease and the longest backoff.
PARKING_S = 26 * 3600
MAX_ITEMS = 2_000


class Series(NamedTuple):
    """Counts by period. One item holds a run of periods, so that it takes one write unit."""

    name: str
    period_s: int
    # How long a period's count is of use after the period.
    kept_s: int

    def place(self, prefix: str, time_s: int) -> tuple[Key, int, str]:
        """The item, its expiry, and the attribute."""
        run, period = divmod(time_s // self.period_s, 60)
        expires_s = (run + 1) * 60 * self.period_s + self.kept_s
        return Key(Table.QUEUES, prefix + self.name, f"{run:08x}"), expires_s, str(period)


_MINUTES = Series("minutes", 60, LIFETIME_S)
# These count only what is not yet due.
_DAYS = Series("days", DAY_S, 60)
_DELAYED = Series("delayed", 1, 60)
_PARKED = Series("parked", 1, 60)


class Change(NamedTuple):
    """A record of the visibility table's stream."""

    key: Key
    before: Item | None
    after: Item | None


class Estimate(NamedTuple):
    due: int
    parked: int
    delayed: int


class Counters:
    def __init__(self, store: RetryingStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._pending: Counter[tuple[str, int, bool]] = Counter()

    def tally(self, key: Key, messages: int) -> None:
        self._pending[key.partition, due_ms_of(key) // 1000, has_moved(key)] += messages

    def tally_changes(self, changes: Iterable[Change]) -> None:
        for key, before, after in changes:
            if key.table is not Table.VISIBILITY:
                continue
            self.tally(key, len(filled_slots(after or {})) - len(filled_slots(before or {})))

    async def flush(self) -> None:
        pending, self._pending = self._pending, Counter()
        now_s = self._clock.now_ms() // 1000
        additions: dict[tuple[Key, int], Counter[str]] = defaultdict(Counter)
        for (partition, due_s, moved), messages in pending.items():
            for series in _series_of(due_s, now_s, moved=moved):
                key, expires_s, period = series.place(prefix_of(partition), due_s)
                additions[key, expires_s][period] += messages
        updates = [
            Update(key, {EXPIRES: expires_s}, add={name: n for name, n in amounts.items() if n})
            for (key, expires_s), amounts in additions.items()
        ]
        await side_by_side([self._store.write(update) for update in updates if update.add])

    async def estimate(self, queue: Queue, oldest_rows: Sequence[Row]) -> Estimate:
        await self.flush()
        now_s = self._clock.now_ms() // 1000
        since_s = min((row.due_ms // 1000 for row in oldest_rows), default=now_s)
        next_minute_s, tomorrow_s = ((now_s // each + 1) * each for each in (60, DAY_S))
        so_far, delayed_now, parked_now, today, later, parked = await side_by_side(
            [
                self._sum(queue, _MINUTES, since_s, next_minute_s),
                self._sum(queue, _DELAYED, now_s + 1, next_minute_s),
                self._sum(queue, _PARKED, now_s + 1, next_minute_s),
                self._sum(queue, _MINUTES, next_minute_s, tomorrow_s),
                self._sum(queue, _DAYS, tomorrow_s, tomorrow_s + 366 * DAY_S),
                self._sum(queue, _PARKED, now_s + 1, now_s + PARKING_S),
            ]
        )
        this_minute = delayed_now + parked_now
        return Estimate(so_far - this_minute, parked, this_minute + today + later - parked)

    async def _sum(self, queue: Queue, series: Series, start_s: int, end_s: int) -> int:
        first, end = start_s // series.period_s, end_s // series.period_s
        items = await self._store.read(
            Table.QUEUES,
            queue.prefix + series.name,
            after=f"{first // 60 - 1:08x}",
            before=f"{end // 60 + 1:08x}",
            limit=MAX_ITEMS,
        )
        return sum(
            max(0, messages)
            for sort, item in items
            for period, messages in item.items()
            if period != EXPIRES and first <= int(sort, 16) * 60 + int(period) < end
        )


def _series_of(due_s: int, now_s: int, *, moved: bool) -> Iterator[Series]:
    if due_s + _MINUTES.kept_s > now_s:
        yield _MINUTES
    if due_s > now_s:
        yield _PARKED if moved else _DELAYED
    if due_s // DAY_S > now_s // DAY_S:
        yield _DAYS
