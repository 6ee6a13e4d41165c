"""What one process remembers about the limits of its queues, from one receive to the next."""

from cachetools import LRUCache

from rowq.engine.base.clock import Clock
from rowq.engine.core.queue_type import QueueType
from rowq.engine.limits.cap import Cap
from rowq.engine.limits.earlier_leases import EarlierLeases
from rowq.engine.limits.token_bucket import BucketClock, TokenBucket
from rowq.engine.queues.repository import CACHED_QUEUES

# A limit that holds consumers back is seldom at exactly zero. It counts as reached if it has only
# the tokens that it gains in this time, or less than this fraction of its permits.
SPARE_MS = 50
SPARE_FRACTION = 0.05


class Limiter:
    def __init__(self, clock: Clock) -> None:
        # For each queue, the long poll that wakes when a limit allows more, and when that is.
        self.alarms: dict[str, tuple[object, int]] = {}
        self._bucket_clock = BucketClock(clock)
        self._earlier: LRUCache[tuple[str, int], EarlierLeases] = LRUCache(CACHED_QUEUES)

    def bucket(self, queue: QueueType) -> TokenBucket | None:
        rate = queue.record.rate_limit
        return TokenBucket(queue, rate, self._bucket_clock) if rate else None

    def cap(self, queue: QueueType) -> Cap | None:
        record = queue.record
        if not record.max_in_flight:
            return None
        earlier = self._earlier.setdefault((record.prefix, record.cap_generation), EarlierLeases())
        return Cap(queue, earlier)

    async def reached(self, queue: QueueType) -> list[str]:
        """The names of the queue's limits that are used up. It writes nothing."""
        names = []
        if bucket := self.bucket(queue):
            await bucket.read()
            spare = min(bucket.rate.burst - 1, SPARE_MS * 1000 // bucket.rate.interval_us)
            if bucket.tokens <= spare:
                names.append("RateLimit")
        if cap := self.cap(queue):
            await cap.read(queue.record.max_in_flight)
            if cap.free < queue.record.max_in_flight * SPARE_FRACTION:
                names.append("MaxInFlight")
        return names

    async def next_token_ms(self, queue: QueueType) -> int:
        """When the rate limit next allows a delivery. The cap's next permit cannot be predicted."""
        if not (bucket := self.bucket(queue)):
            return 0
        await bucket.read()
        return bucket.due_ms(1)
