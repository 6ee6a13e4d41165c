"""Admission control: a receive leases only as many messages as its queue's limits allow.

A receive takes tokens and permits before it writes any lease. If it then loses the race for a
message, it keeps them for its next attempt. It gives back what is left when its poll ends.
"""

from collections.abc import Awaitable, Sequence
from dataclasses import replace

from rowq.engine.base.concurrency import capture_error, gather_all
from rowq.engine.core.long_poll import LONGEST_PAUSE_MS, PollResult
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
from rowq.engine.limits.limiter import Limiter
from rowq.engine.limits.permits import Permit, permit_end_ms
from rowq.engine.limits.token_bucket import Take, TokenBucket
from rowq.engine.model.lease import LeaseTerms
from rowq.engine.model.rate_limit import RateLimit

# At a high rate, a receive lets tokens build up for this long, so the bucket needs fewer writes.
BATCH_MS = 20
# A long poll that keeps losing tokens to others adds a random wait of this many intervals or more.
SPREADING = 3
SMALL_BURST = 4
# A lease starts when its permit was taken, so an older permit would shorten the lease too much.
FRESH_PERMIT_MS = 200


class HeldBack(Exception):
    """A limit allows no delivery now. The receive should look again at `until_ms`."""

    def __init__(self, until_ms: int) -> None:
        self.until_ms = until_ms


class Admission:
    """The tokens and permits that one receive has taken, and when it should try again."""

    def __init__(self, limiter: Limiter, name: str) -> None:
        self._limiter = limiter
        self._name = name
        self._tokens = 0
        self._take: tuple[TokenBucket, Take] | None = None
        self._permits: list[Permit] = []
        self._permitted_ms = 0
        # When the next token was last due, and how often another receive took it first.
        self._due_ms = 0
        self._misses = 0

    @property
    def has_tokens(self) -> bool:
        return self._tokens > 0

    async def lease(
        self, queue: QueueType, rows: RowSlots, request: ReceiveRequest, budget: ResponseBudget
    ) -> Sequence[Attempt]:
        """`QueueType.lease`, within the limits. Raises `HeldBack` if they allow nothing."""
        if not (queue.record.rate_limit or queue.record.max_in_flight):
            return await queue.lease(rows, request, budget)
        # A group's pointer does not show how many messages the group has, so ask for the most.
        wanted = budget.messages if queue.ROWS_HIDE_MESSAGES else _count(rows)
        allowed = await self._acquire(queue, request, wanted)
        if self._permits:
            tokens = [permit.token for permit in self._permits]
            terms = LeaseTerms(
                queue.record, request.visibility_s, self._permitted_ms, queue.rng, tokens
            )
            request = request._replace(terms=terms)
        attempts = await queue.lease(
            _first(rows, allowed), request, replace(budget, messages=allowed)
        )
        self._spend(attempts)
        return attempts

    async def poll(self, queue: QueueType, polling: Awaitable[PollResult]) -> PollResult:
        """Run one poll, and then give back what it has not used, even if it has failed."""
        result = await capture_error(polling)
        if self._permits:
            await self._free_permits(queue)
        if self._tokens and self._take:
            (bucket, take), tokens, self._tokens = self._take, self._tokens, 0
            await queue.best_effort(
                "return unused tokens of RateLimit", bucket.refund(take, tokens)
            )
            queue.notify_long_polls()
        if isinstance(result, Exception):
            raise result
        return result

    def stop_waiting(self) -> None:
        """Call this when a long poll wakes, and when it returns."""
        if self._limiter.alarms.get(self._name, (None, 0))[0] is self:
            del self._limiter.alarms[self._name]

    async def _acquire(self, queue: QueueType, request: ReceiveRequest, wanted: int) -> int:
        """Both limits are read before either is written, so a held-back receive writes nothing."""
        if self._permits and queue.clock.now_ms() - self._permitted_ms > FRESH_PERMIT_MS:
            await self._free_permits(queue)
        bucket = None if self._tokens else self._limiter.bucket(queue)
        cap = None if self._permits else self._limiter.cap(queue)
        await gather_all(
            [*([bucket.read()] if bucket else []), *([cap.read(wanted)] if cap else [])]
        )
        if cap and not cap.free:
            raise self._held_back(queue, request, cap.next_free_ms(), by_rate=False)
        wanted = min(wanted, cap.free if cap else len(self._permits) or wanted)
        if bucket:
            await self._take_tokens(queue, request, bucket, wanted)
        wanted = min(wanted, self._tokens or wanted)
        if cap:
            await self._take_permits(queue, request, cap, wanted)
        return min(wanted, len(self._permits) or wanted)

    async def _take_tokens(
        self, queue: QueueType, request: ReceiveRequest, bucket: TokenBucket, wanted: int
    ) -> None:
        rate, is_shared = bucket.rate, queue.store.traits.shared
        batch = max(1, min(wanted, rate.burst // 2, BATCH_MS * 1000 // rate.interval_us))
        least = batch if is_shared else 1
        if take := await bucket.take(least=least, most=wanted, waiting_since_ms=self._due_ms):
            self._take, self._tokens = (bucket, take), take.tokens
            return
        self._misses += 0 < self._due_ms <= queue.clock.now_ms()
        self._due_ms = bucket.due_ms(batch)
        jitter_ms = queue.rng.randint(0, _spread_ms(rate, self._misses)) if is_shared else 0
        raise self._held_back(queue, request, self._due_ms + jitter_ms, by_rate=True)

    async def _take_permits(
        self, queue: QueueType, request: ReceiveRequest, cap: Cap, wanted: int
    ) -> None:
        # The leases start now, so they end before their permits however late they are written.
        self._permitted_ms = now_ms = queue.clock.now_ms()
        end_ms = permit_end_ms(queue, now_ms + request.visibility_s * 1000, now_ms)
        self._permits = await cap.take(wanted, end_ms)
        if not self._permits:
            raise self._held_back(queue, request, cap.next_free_ms(), by_rate=False)

    def _spend(self, attempts: Sequence[Attempt]) -> None:
        rows = [attempt for attempt in attempts if isinstance(attempt, LeasedRow)]
        leases = [each.lease for row in rows for each, _ in row.messages if each.lease]
        self._tokens = max(0, self._tokens - len(leases))
        used = set(map(Permit.of, leases))
        # After a failure a lease may have been written, so the permits are left to end with it.
        has_failed = any(isinstance(attempt, Exception) for attempt in attempts)
        self._permits = [] if has_failed else [each for each in self._permits if each not in used]

    async def _free_permits(self, queue: QueueType) -> None:
        unused, self._permits = self._permits, []
        await permits.free(queue, unused)
        queue.notify_long_polls()

    def _held_back(
        self, queue: QueueType, request: ReceiveRequest, due_ms: int, *, by_rate: bool
    ) -> HeldBack:
        now_ms, alarms = queue.clock.now_ms(), self._limiter.alarms
        if queue.store.traits.shared:
            # Another process can free a permit at any time, so a capped poll polls as usual. Tokens
            # come early only if the limit is changed, so a rate-limited poll can sleep longer.
            return HeldBack(min(due_ms, now_ms + LONGEST_PAUSE_MS if by_rate else request.until_ms))
        # Only one long poll wakes for the limit. It wakes the next as it returns.
        self.stop_waiting()
        if now_ms < alarms.get(self._name, (None, 0))[1] <= due_ms or request.until_ms <= due_ms:
            return HeldBack(request.until_ms)
        alarms[self._name] = self, due_ms
        return HeldBack(due_ms)


def _spread_ms(rate: RateLimit, misses: int) -> int:
    """Polls in other processes wake for the same token, so those that keep losing back off.

    With a small burst they back off only after more losses, because a token is then wasted unless
    some poll wakes on time.
    """
    excess = max(0, misses - max(0, SMALL_BURST - rate.burst))
    return min(LONGEST_PAUSE_MS, max(BATCH_MS, rate.interval_us // 1000) * SPREADING * excess**2)


def _first(rows: RowSlots, messages: int) -> RowSlots:
    first: RowSlots = []
    for row, slots in rows:
        if allowed := slots[: messages - _count(first)]:
            first.append((row, allowed))
    return first


def _count(rows: RowSlots) -> int:
    return sum(len(slots) for _, slots in rows)
