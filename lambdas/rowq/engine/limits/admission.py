"""Where a receive meets its queue's limits: it leases only as many messages as they allow."""

from collections.abc import Sequence
from dataclasses import replace

from cachetools import LRUCache

from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.long_poll import LONGEST_PAUSE_MS
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.receive_request import (
    Attempt,
    LeasedRow,
    ReceiveRequest,
    ResponseBudget,
    RowSlots,
)
from rowq.engine.limits import permits
from rowq.engine.limits.cap import Cap
from rowq.engine.limits.earlier_leases import EarlierLeases
from rowq.engine.limits.permits import Permit, permit_end_ms
from rowq.engine.limits.token_bucket import Take, TokenBucket
from rowq.engine.model.lease import LeaseTerms
from rowq.engine.model.rate_limit import RateLimit
from rowq.engine.queues.repository import CACHED_QUEUES

# At a high rate a receive waits for this long's tokens, so that the bucket takes few writes.
BATCH_MS = 20
# A long poll that comes for its token up to this late takes it as of when it was due.
LATENESS_MS = 50
# Each time that others get a long poll's tokens first, it spreads its next try this much wider.
SPREADING = 4


class HeldBack(Exception):
    """A limit allows no delivery now. The receive should look again at `until_ms`."""

    def __init__(self, until_ms: int) -> None:
        self.until_ms = until_ms


class Limiter:
    """What one process knows about the limits of its queues."""

    def __init__(self) -> None:
        self._earlier: LRUCache[tuple[str, int], EarlierLeases] = LRUCache(CACHED_QUEUES)
        # For each queue, the long poll that wakes when a limit allows more, and when that is.
        self.alarms: dict[str, tuple[Admission, int]] = {}

    def limits_of(self, queue: QueueType) -> tuple[TokenBucket | None, Cap | None]:
        record = queue.record
        bucket = TokenBucket(queue, record.rate_limit) if record.rate_limit else None
        if not record.max_in_flight:
            return bucket, None
        earlier = self._earlier.setdefault((record.prefix, record.cap_generation), EarlierLeases())
        return bucket, Cap(queue, earlier)


class Admission:
    """One receive's dealings with the limits. Call `end_poll` after each of its polls."""

    def __init__(self, limiter: Limiter, name: str) -> None:
        self._limiter = limiter
        self._name = name
        # Tokens that were taken for a race that was then lost are kept for the next attempt.
        self._spare = 0
        self._take: tuple[TokenBucket, Take] | None = None
        # When the rate limit last told this receive to come back, and how often in vain.
        self._due_ms = 0
        self._misses = 0

    async def lease(
        self, queue: QueueType, rows: RowSlots, request: ReceiveRequest, budget: ResponseBudget
    ) -> Sequence[Attempt]:
        """`QueueType.lease`, within the limits. Raises `HeldBack` if they allow nothing."""
        bucket, cap = self._limiter.limits_of(queue)
        if not (bucket or cap):
            return await queue.lease(rows, request, budget)
        # Only a read of a group's log tells how many messages its row stands for.
        wanted = budget.messages if queue.ROWS_HIDE_MESSAGES else _count(rows)
        reads = [bucket.read()] if bucket and not self._spare else []
        await gather_all(reads + ([cap.read(wanted)] if cap else []))
        if cap and not (wanted := min(wanted, cap.free)):
            raise self._held_back(queue, request, cap.next_free_ms(), is_certain=False)
        if bucket:
            wanted = min(
                wanted, self._spare or await self._take_tokens(queue, request, bucket, wanted)
            )
        if cap:
            attempts = await self._lease_with_permits(queue, rows, request, budget, cap, wanted)
        else:
            attempts = await _lease(queue, rows, request, budget, wanted)
        self._spare -= sum(
            len(each.messages) for each in attempts if isinstance(each, LeasedRow)
        ) * bool(bucket)
        return attempts

    def stop_waiting(self) -> None:
        if self._limiter.alarms.get(self._name, (None, 0))[0] is self:
            del self._limiter.alarms[self._name]

    async def end_poll(self, queue: QueueType) -> None:
        if self._spare and self._take:
            (bucket, take), spare, self._spare = self._take, self._spare, 0
            await queue.best_effort("return unused tokens of RateLimit", bucket.refund(take, spare))
            queue.notify_long_polls()

    async def _take_tokens(
        self, queue: QueueType, request: ReceiveRequest, bucket: TokenBucket, wanted: int
    ) -> int:
        rate, shared = bucket.rate, queue.store.traits.shared
        batch = max(1, min(wanted, rate.burst // 2, BATCH_MS * 1000 // rate.interval_us))
        take = await bucket.take(
            self._time_of_take(queue, bucket), least=batch if shared else 1, most=wanted
        )
        if take.tokens:
            self._take, self._spare = (bucket, take), take.tokens
            return take.tokens
        now_ms = queue.clock.now_ms()
        self._misses += 0 < self._due_ms <= now_ms
        self._due_ms = rate.due_ms(bucket.state, now_ms, batch)
        spread_ms = _spread_ms(rate, self._misses) if shared else 0
        raise self._held_back(
            queue, request, self._due_ms + queue.rng.randint(0, spread_ms), is_certain=True
        )

    def _time_of_take(self, queue: QueueType, bucket: TokenBucket) -> int:
        """With a small burst, the time that it takes to wake up would be lost at every token."""
        rate, now_ms = bucket.rate, queue.clock.now_ms()
        full_ms = rate.due_ms(bucket.state, self._due_ms, rate.burst)
        is_waking = self._due_ms and 0 < now_ms - full_ms < min(
            LATENESS_MS, rate.interval_us / 1000
        )
        return full_ms if is_waking else now_ms

    async def _lease_with_permits(
        self,
        queue: QueueType,
        rows: RowSlots,
        request: ReceiveRequest,
        budget: ResponseBudget,
        cap: Cap,
        wanted: int,
    ) -> Sequence[Attempt]:
        # The leases start now, so that they end before their permits however late they are written.
        now_ms = queue.clock.now_ms()
        end_ms = permit_end_ms(queue, now_ms + request.visibility_s * 1000, now_ms)
        if not (taken := await cap.take(wanted, end_ms)):
            return [None]
        tokens = [permit.token for permit in taken]
        terms = LeaseTerms(queue.record, request.visibility_s, now_ms, queue.rng, tokens)
        attempts = await _lease(queue, rows, request._replace(terms=terms), budget, len(taken))
        # After a failure a lease may have been written, so its permit is left to end with it.
        unused = [permit for permit in taken if permit not in _used_permits(attempts)]
        if unused and not any(isinstance(each, Exception) for each in attempts):
            await permits.free(queue, unused)
            queue.notify_long_polls()
        return attempts

    def _held_back(
        self, queue: QueueType, request: ReceiveRequest, due_ms: int, *, is_certain: bool
    ) -> HeldBack:
        """`is_certain` says that only a change of the settings can allow a delivery sooner."""
        now_ms, alarms = queue.clock.now_ms(), self._limiter.alarms
        if queue.store.traits.shared:
            latest_ms = now_ms + LONGEST_PAUSE_MS if is_certain else request.until_ms
            return HeldBack(min(due_ms, latest_ms))
        # One long poll wakes for the limit, and wakes the next as it returns.
        if now_ms < alarms.get(queue.name, (None, 0))[1] <= due_ms or request.until_ms <= due_ms:
            return HeldBack(request.until_ms)
        alarms[queue.name] = self, due_ms
        return HeldBack(due_ms)


def _spread_ms(rate: RateLimit, misses: int) -> int:
    """Polls in other processes all wake for the same token, so those that lose back off."""
    first_ms = max(BATCH_MS, rate.interval_us // 1000)
    return min(LONGEST_PAUSE_MS, int(first_ms * (SPREADING ** min(misses, 4) - 1)))


async def _lease(
    queue: QueueType, rows: RowSlots, request: ReceiveRequest, budget: ResponseBudget, count: int
) -> Sequence[Attempt]:
    first: RowSlots = []
    for row, slots in rows:
        if allowed := slots[: count - _count(first)]:
            first.append((row, allowed))
    return await queue.lease(first, request, replace(budget, messages=count))


def _count(rows: RowSlots) -> int:
    return sum(len(slots) for _, slots in rows)


def _used_permits(attempts: Sequence[Attempt]) -> set[Permit]:
    leased = [attempt for attempt in attempts if isinstance(attempt, LeasedRow)]
    return {Permit.of(each.lease) for row in leased for each, _ in row.messages if each.lease}
