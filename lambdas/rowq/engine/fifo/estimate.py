"""What the counters say of a FIFO queue, and how far from the truth that may be."""

from collections import Counter
from typing import NamedTuple

from rowq.engine.base.clock import CLOCK_BOUND_MS
from rowq.engine.base.concurrency import gather_all, gather_pair
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.counters import LEASED, MINUTES, NOTES, SECONDS, Counters
from rowq.engine.timeline.counts import (
    END_OF_TIME_S,
    LEASE_S,
    Estimate,
    after_now,
    between,
    cut_minute,
    minute_of,
    oldest_leased_s,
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
