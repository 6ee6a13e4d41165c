"""What the limits allow now, for those who do not receive. Nothing here writes."""

from rowq.engine.core.queue_type import QueueType
from rowq.engine.limits.admission import Limiter
from rowq.engine.limits.token_bucket import TokenBucket

# A limit that holds consumers back still has a little to give at most instants: the tokens of
# this long, or this fraction of its permits.
SPARE_MS = 50
SPARE_FRACTION = 0.05


async def reached_limits(limiter: Limiter, queue: QueueType) -> list[str]:
    """The names of the queue's limits that are used up."""
    (bucket, cap), names = limiter.limits_of(queue), []
    if bucket:
        await bucket.read()
        rate = bucket.rate
        spare = min(rate.burst - 1, SPARE_MS * 1000 // rate.interval_us)
        if rate.tokens(bucket.state, queue.clock.now_ms()) <= spare:
            names.append("RateLimit")
    if cap:
        await cap.read(queue.record.max_in_flight)
        if cap.free < queue.record.max_in_flight * SPARE_FRACTION:
            names.append("MaxInFlight")
    return names


async def next_token_ms(queue: QueueType) -> int:
    """The rate limit allows no delivery before this. A delete can free a permit at any time."""
    if not queue.record.rate_limit:
        return 0
    bucket = TokenBucket(queue, queue.record.rate_limit)
    await bucket.read()
    return bucket.rate.due_ms(bucket.state, queue.clock.now_ms())
