"""A standard queue's counts: exact for a short queue, and from the counters for a long one.

Minutes before the queue's oldest message are ignored, so the error from a lost or repeated update
of a counter ends when consumers have got that far.
"""

from collections import Counter
from typing import NamedTuple

from rowq.engine.base.clock import CLOCK_BOUND_MS, Clock
from rowq.engine.base.concurrency import gather_all, gather_pair
from rowq.engine.model.attribute_table import SQS_MAX_DELAY_S
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.counters import (
    DAY_S,
    DAYS,
    DELAYED,
    LEASED,
    MINUTES,
    PARKED,
    SHIFTS,
    Counters,
)
from rowq.engine.timeline.counts import (
    END_OF_TIME_S,
    LEASE_S,
    TOLERATED_MESSAGES,
    CountReader,
    Counts,
    ReadBudget,
    after_now,
    between,
    cut_minute,
    is_tolerable,
    minute_of,
    oldest_leased_s,
)
from rowq.engine.timeline.rows import Row, time_bound
from rowq.engine.timeline.scan import retention_bound
from rowq.store import Item, Key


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


async def count_messages(
    reader: CountReader, queue: Queue, clock: Clock, *, sees_oldest: bool = True
) -> Counts:
    """`sees_oldest` says that the reader reads the first rows of every lane."""
    now_ms = clock.now_ms()
    now, cutoff = time_bound(now_ms + 1), retention_bound(queue)
    due, ahead, everything = (
        RowTotals(queue, now_ms, reader.counted_until_ms(now_ms)) for _ in range(3)
    )
    all_due, all_ahead = await gather_pair(
        reader.read(queue, due.add, after=cutoff, before=now),
        reader.read(queue, ahead.add, after=now),
    )
    oldest_ms = min(filter(None, (due.oldest_ms, ahead.oldest_ms)), default=None)
    visible, in_flight, delayed = due.visible, due.in_flight + ahead.in_flight, ahead.delayed
    if all_due and all_ahead:
        return Counts(visible, in_flight, delayed, oldest_ms)

    await reader.counters.flush()
    oldest_key_ms = due.oldest_key_ms if sees_oldest else 0
    estimate = await _estimate(reader.counters, queue, now_ms, oldest_key_ms)
    if not _is_trustworthy(estimate, due, ahead):
        budget = ReadBudget(clock)
        # A queue that is too long for the budget is not read in vain at every count.
        rows = estimate.total * (due.rows + ahead.rows) // max(1, due.messages + ahead.messages)
        if rows <= budget.rows and await reader.read(
            queue, everything.add, after=cutoff, budget=budget
        ):
            return everything.counts
    in_flight = max(in_flight, estimate.leased)
    if not all_ahead:
        in_flight = max(in_flight, due.in_flight + estimate.parked)
        delayed = max(delayed, estimate.delayed)
    if not all_due:
        visible = max(visible, estimate.total - in_flight - estimate.delayed)
    if visible and not due.oldest_ms and due.expired:
        # Every row that was read has expired, so the next ones are about to.
        oldest_ms = queue.retention_cutoff_ms
    return Counts(visible, in_flight, delayed, oldest_ms)


class StandardEstimate(NamedTuple):
    total: int
    leased: int
    parked: int
    delayed: int
    doubt: int
    # At most this many expired messages lie in rows after the cutoff.
    expired_after_cutoff: int


async def _estimate(
    counters: Counters, queue: Queue, now_ms: int, oldest_key_ms: int
) -> StandardEstimate:
    now_s, retention_cutoff_ms = now_ms // 1000, queue.retention_cutoff_ms - CLOCK_BOUND_MS
    cutoff_s, oldest_s = minute_of(retention_cutoff_ms), minute_of(oldest_key_ms)
    start_s, next_minute_s = oldest_leased_s(queue, now_ms), minute_of(now_ms) + 60
    tomorrow_s = (now_s // DAY_S + 1) * DAY_S
    minutes, days, shifts, delayed_now, parked, leases = await gather_all(
        [
            counters.read(queue, MINUTES, start_s, tomorrow_s),
            counters.read(queue, DAYS, tomorrow_s, END_OF_TIME_S),
            counters.read(queue, SHIFTS, start_s, END_OF_TIME_S),
            counters.read(queue, DELAYED, now_s, next_minute_s),
            counters.read(queue, PARKED, now_s, now_s + LEASE_S),
            counters.read(queue, LEASED, now_s, now_s + LEASE_S),
        ]
    )
    by_age = Counter({each: minutes[each] + shifts[each] for each in {*minutes, *shifts}})
    # These began to age no later than the cutoff's minute, and lie in a later minute.
    shifted = max(0, -sum(messages for each, messages in shifts.items() if each > cutoff_s))
    in_cutoff_minute = shifted + (max(0, minutes[cutoff_s]) if oldest_s <= cutoff_s else 0)
    cut = await cut_minute(counters, queue, retention_cutoff_ms, by_age[cutoff_s])
    live = min(cut.messages, in_cutoff_minute)
    total = between(minutes, max(oldest_s, cutoff_s + 60)) + between(days) - shifted + live

    leased, delayed_soon = after_now(leases, now_s), after_now(delayed_now, now_s)
    later = between(minutes, next_minute_s) + between(days) - between(parked, next_minute_s)
    delayed = delayed_soon.messages + max(0, later)
    # A longer delay makes a scheduled message, which does not age until it is due.
    delayed_may_expire = queue.retention_cutoff_ms > now_ms - SQS_MAX_DELAY_S * 1000
    hidden = leased.messages + (min(delayed, in_cutoff_minute) if delayed_may_expire else 0)
    expired = between(by_age, 0, cutoff_s + 60) - cut.messages
    doubt = min(cut.doubt, in_cutoff_minute) + leased.doubt + delayed_soon.doubt
    return StandardEstimate(
        max(0, total),
        leased.messages,
        after_now(parked, now_s).messages,
        delayed,
        doubt + min(hidden, max(0, expired)),
        in_cutoff_minute,
    )


def _is_trustworthy(estimate: StandardEstimate, due: RowTotals, ahead: RowTotals) -> bool:
    uncounted = max(0, due.counted + ahead.counted - estimate.total)
    # Release 0.1.0 did not count by age, so the counters take its expired messages for live ones.
    unexplained = due.expired + ahead.expired - estimate.expired_after_cutoff
    return unexplained <= TOLERATED_MESSAGES and is_tolerable(
        estimate.doubt + uncounted, estimate.total
    )
