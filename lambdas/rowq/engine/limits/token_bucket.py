"""The one item that holds a queue's `RateLimit` bucket, for all its receivers."""

from typing import NamedTuple

from rowq.engine.base.clock import CLOCK_BOUND_MS, Clock, is_future
from rowq.engine.base.compare_and_swap import compare_and_swap
from rowq.engine.core.queue_type import QueueType
from rowq.engine.limits import guards
from rowq.engine.limits.guards import FULL_AT, INTERVAL, WRITER
from rowq.engine.model.rate_limit import Bucket, RateLimit
from rowq.store import EXPIRES, ConditionFailed, Item, Key, Table, Update

MAX_ATTEMPTS = 12
REFUND_ATTEMPTS = 4
# The item expires this long after the bucket is full, because a missing item means a full bucket.
KEPT_S = 3_600
# If a receive wakes up to this late for a token, the take is backdated to when the token was due.
LATENESS_MS = 50

_TAKEN = "t"


class BucketClock:
    """This machine's clock, set forward to the fastest clock that it has seen in a bucket.

    Otherwise the machine with the fastest clock would get every token, or leave them unused.
    """

    def __init__(self, clock: Clock) -> None:
        self.lead_ms = 0
        self._clock = clock

    def now_ms(self) -> int:
        return self._clock.now_ms() + self.lead_ms

    def observe(self, past_ms: int) -> None:
        now_ms = self._clock.now_ms()
        if not is_future(past_ms, now_ms):
            self.lead_ms = min(CLOCK_BOUND_MS, max(self.lead_ms, past_ms - now_ms))


class Take(NamedTuple):
    tokens: int
    # By the bucket's clock.
    at_ms: int
    # The bucket's item after the take.
    item: Item


class TokenBucket:
    """One receive's view of the bucket. Call `read` first."""

    def __init__(self, queue: QueueType, rate: RateLimit, clock: BucketClock) -> None:
        self.rate = rate
        self._queue = queue
        self._clock = clock
        # The key has no epoch, because a purge does not undo the deliveries that were made.
        self._key = Key(Table.DEDUP, f"{queue.name}#limits#rate", f"{queue.record.created_ms:x}")
        self._item: Item = {}
        self._state = Bucket()

    @property
    def tokens(self) -> int:
        return self.rate.tokens(self._state, self._clock.now_ms())

    def due_ms(self, tokens: int) -> int:
        """When it will have that many, by this machine's own clock."""
        return self.rate.due_ms(self._state, self._clock.now_ms(), tokens) - self._clock.lead_ms

    async def read(self) -> None:
        self._remember(await self._queue.store.get(self._key))

    async def take(self, *, least: int, most: int, waiting_since_ms: int) -> Take | None:
        """Take as many tokens as there are, within these bounds."""
        writer, at_ms = self._queue.rng.getrandbits(48), self._time_of_take(waiting_since_ms)

        async def attempt() -> Take | None:
            tokens = min(most, self.rate.tokens(self._state, at_ms))
            if tokens < least:
                return None
            update = self._take_update(at_ms, tokens, writer)
            try:
                self._remember(update.apply(await self._queue.store.write(update)))
            except ConditionFailed as lost:
                self._remember(lost.item)
                # A write whose response was lost may fail when it is repeated.
                if self._item.get(WRITER) != writer:
                    raise
            return Take(tokens, at_ms, self._item)

        return await compare_and_swap(attempt, what="the rate limit", max_attempts=MAX_ATTEMPTS)

    async def refund(self, take: Take, tokens: int) -> None:
        """Put back tokens for which no message was leased.

        Without this take, the bucket might have filled up and stopped gaining tokens. So if others
        have taken tokens since, the refund is reduced by what the bucket has gained meanwhile.
        """
        queue, item, interval_us = self._queue, take.item, self.rate.interval_us
        for attempt in range(REFUND_ATTEMPTS):
            gained_us = _gained_us(take, self._clock.now_ms()) if attempt else 0
            refund_us = tokens * interval_us - gained_us
            if refund_us <= 0 or item.get(INTERVAL) != interval_us:
                return
            writer, unchanged = queue.rng.getrandbits(48), guards.bucket_is_unchanged(item)
            try:
                # After a lost response, a retry could not tell whether the refund had been made.
                await queue.store.once.write(
                    Update(self._key, {WRITER: writer}, {FULL_AT: -refund_us}, when=unchanged)
                )
                return
            except ConditionFailed as lost:
                item = lost.item or {}

    def _remember(self, item: Item | None) -> None:
        self._item = item or {}
        self._state = Bucket(item[FULL_AT], item[_TAKEN], item[INTERVAL]) if item else Bucket()
        self._clock.observe(self._state.taken_ms)

    def _time_of_take(self, waiting_since_ms: int) -> int:
        """Backdate a late take. With a small burst, each late wake-up would lower the rate."""
        rate, now_ms = self.rate, self._clock.now_ms()
        if not waiting_since_ms:
            return now_ms
        full_ms = rate.due_ms(self._state, waiting_since_ms + self._clock.lead_ms, rate.burst)
        is_just_full = 0 < now_ms - full_ms < min(LATENESS_MS, rate.interval_us / 1000)
        return full_ms if is_just_full else now_ms

    def _take_update(self, at_ms: int, tokens: int, writer: int) -> Update:
        """The usual conditions are ranges, so that concurrent takes can all succeed."""
        rate, stored, now_us = self.rate, self._state, at_ms * 1000
        latest_us = now_us + rate.burst * rate.interval_us
        assign = {WRITER: writer, _TAKEN: at_ms, EXPIRES: latest_us // 1_000_000 + KEPT_S}
        is_as_stored = rate.full_at_us(stored, at_ms) == stored.full_at_us
        if not (is_as_stored and stored.interval_us == rate.interval_us):
            when = guards.bucket_is_unchanged(self._item)
        elif stored.full_at_us <= now_us:
            when = guards.bucket_is_full(now_us)
        else:
            cost_us = tokens * rate.interval_us
            when = guards.bucket_has_tokens(now_us, latest_us - cost_us, rate.interval_us)
            return Update(self._key, assign, add={FULL_AT: cost_us}, when=when)
        after = rate.take(stored, at_ms, tokens)
        assign |= {FULL_AT: after.full_at_us, INTERVAL: after.interval_us}
        return Update(self._key, assign, when=when)


def _gained_us(take: Take, now_ms: int) -> int:
    return abs(now_ms - take.at_ms) * 1000
