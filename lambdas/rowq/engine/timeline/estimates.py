"""What the counters say of a queue, and how far from the truth that may be.

Minutes before the queue's oldest message are ignored, so the error from a lost or repeated change
ends when the queue has been worked through that far.
"""

from collections import Counter
from typing import NamedTuple

from rowq.engine.base.clock import CLOCK_BOUND_MS
from rowq.engine.base.concurrency import gather_all, gather_pair
from rowq.engine.model.attribute_table import SQS_MAX_DELAY_S
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.timeline.counters import (
    DAY_S,
    DAYS,
    DELAYED,
    LEASED,
    MINUTES,
    NOTES,
    PARKED,
    SECONDS,
    SHIFTS,
    Counters,
)

# A message stays hidden for no longer than the longest lease and the longest backoff.
LEASE_S = 26 * 3600
# Beyond every schedule, and every sequence number that a wrong clock can have given out.
END_OF_TIME_S = 2**36
TOLERATED_MESSAGES = 100
TOLERATED_SHARE = 0.05


def is_tolerable(doubt: int, total: int) -> bool:
    """Whether counts that may be out by `doubt` messages are still as close as rowq promises."""
    return doubt <= max(TOLERATED_MESSAGES, (total - doubt) * TOLERATED_SHARE)


class Estimate(NamedTuple):
    messages: int
    # By how many it may be out, although every change was counted once.
    doubt: int


class StandardEstimate(NamedTuple):
    total: int
    leased: int
    parked: int
    delayed: int
    doubt: int
    # At most this many expired messages lie in rows after the cutoff.
    expired_after_cutoff: int


async def estimate_standard(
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
    in_floor_minute = shifted + (max(0, minutes[cutoff_s]) if oldest_s <= cutoff_s else 0)
    cut = await cut_minute(counters, queue, retention_cutoff_ms, by_age[cutoff_s])
    live = min(cut.messages, in_floor_minute)
    total = between(minutes, max(oldest_s, cutoff_s + 60)) + between(days) - shifted + live

    leased, delayed_soon = after_now(leases, now_s), after_now(delayed_now, now_s)
    later = between(minutes, next_minute_s) + between(days) - between(parked, next_minute_s)
    delayed = delayed_soon.messages + max(0, later)
    # A longer delay makes a scheduled message, which does not age until it is due.
    delayed_may_expire = queue.retention_cutoff_ms > now_ms - SQS_MAX_DELAY_S * 1000
    hidden = leased.messages + (min(delayed, in_floor_minute) if delayed_may_expire else 0)
    expired = between(by_age, 0, cutoff_s + 60) - cut.messages
    doubt = min(cut.doubt, in_floor_minute) + leased.doubt + delayed_soon.doubt
    return StandardEstimate(
        max(0, total),
        leased.messages,
        after_now(parked, now_s).messages,
        delayed,
        doubt + min(hidden, max(0, expired)),
        in_floor_minute,
    )


class FifoEstimate(NamedTuple):
    # By the minute of their sequence numbers. A message that has expired is never taken off.
    minutes: Counter[int]
    groups: int
    leased: Estimate
    delayed: Estimate
    cutoff_s: int
    # Those of the cutoff's minute that have not expired.
    cut: Estimate

    def total(self, oldest_ms: int = 0) -> Estimate:
        """Of the messages that have not expired, if none is older than `oldest_ms`."""
        oldest_s = minute_of(oldest_ms)
        cut = self.cut if oldest_s <= self.cutoff_s else Estimate(0, 0)
        later = between(self.minutes, max(oldest_s, self.cutoff_s + 60))
        return Estimate(later + cut.messages, cut.doubt)

    @property
    def expired(self) -> int:
        return between(self.minutes) - self.total().messages


async def estimate_fifo(
    counters: Counters, queue: Queue, now_ms: int, oldest_key_ms: int
) -> FifoEstimate:
    now_s, cutoff_s = now_ms // 1000, minute_of(queue.retention_cutoff_ms)
    minutes, pointers, leases = await gather_all(
        [
            counters.read(queue, NOTES, oldest_leased_s(queue, now_ms), END_OF_TIME_S),
            counters.read(queue, MINUTES, oldest_key_ms // 1000, now_s + LEASE_S),
            counters.read(queue, LEASED, now_s, now_s + LEASE_S),
        ]
    )
    cut, delayed = await gather_pair(
        cut_minute(counters, queue, queue.retention_cutoff_ms, minutes[cutoff_s]),
        _delayed_in_fifo(counters, queue, now_ms),
    )
    return FifoEstimate(
        minutes, between(pointers), after_now(leases, now_s), delayed, cutoff_s, cut
    )


async def _delayed_in_fifo(counters: Counters, queue: Queue, now_ms: int) -> Estimate:
    """A sequence number in the future is from a clock that was wrong, and delays nothing."""
    if not queue.delay_s:
        return Estimate(0, 0)
    start_s = max(now_ms - queue.delay_s * 1000, queue.retention_cutoff_ms) // 1000
    seconds = await counters.read(queue, SECONDS, start_s, (now_ms + CLOCK_BOUND_MS) // 1000 + 1)
    return after_now(seconds, start_s)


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
