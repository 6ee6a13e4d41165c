"""The one item that holds a queue's `RateLimit` bucket, for all its receivers."""

from typing import NamedTuple

from rowq.engine.base.compare_and_swap import compare_and_swap
from rowq.engine.core.queue_type import QueueType
from rowq.engine.limits import guards
from rowq.engine.limits.guards import FULL_AT, INTERVAL, WRITER
from rowq.engine.model.rate_limit import Bucket, RateLimit
from rowq.store import EXPIRES, AllOf, ConditionFailed, Item, Key, Table, Update

# A take that lost a race still finds tokens only while they come faster than receivers take them.
MAX_ATTEMPTS = 12
REFUND_ATTEMPTS = 4
# The item is kept for this long after the bucket is full, when it no longer says anything.
KEPT_S = 3_600

_TAKEN = "t"


class Take(NamedTuple):
    tokens: int
    at_ms: int
    # The bucket's item after the take.
    item: Item


class TokenBucket:
    """One receive's view of the bucket. Call `read` first."""

    def __init__(self, queue: QueueType, rate: RateLimit) -> None:
        self.rate = rate
        self._queue = queue
        # The key has no epoch, because a purge does not undo the deliveries that were made.
        self._key = Key(Table.DEDUP, f"{queue.name}#limits#rate", f"{queue.record.created_ms:x}")
        self._item: Item = {}

    @property
    def state(self) -> Bucket:
        item = self._item
        return Bucket(item[FULL_AT], item[_TAKEN], item[INTERVAL]) if item else Bucket()

    async def read(self) -> None:
        self._item = await self._queue.store.get(self._key) or {}

    async def take(self, at_ms: int, *, least: int, most: int) -> Take:
        """Take as many tokens as there are, within these bounds, or else take none."""
        writer = self._queue.rng.getrandbits(48)

        async def attempt() -> Take:
            tokens = min(most, self.rate.tokens(self.state, at_ms))
            if tokens < least:
                return Take(0, at_ms, {})
            update = self._taking(at_ms, tokens, writer)
            try:
                self._item = update.apply(await self._queue.store.write(update))
            except ConditionFailed as lost:
                self._item = lost.item or {}
                # A write whose response was lost fails when it is repeated.
                if self._item.get(WRITER) != writer:
                    raise
            return Take(tokens, at_ms, self._item)

        return await compare_and_swap(attempt, what="the rate limit", max_attempts=MAX_ATTEMPTS)

    async def refund(self, take: Take, tokens: int) -> None:
        """Put back tokens for which no message was leased.

        If others have taken tokens since, the bucket might have overflowed meanwhile without this
        take. So the refund is less what has been added since the take.
        """
        queue, item, unused_us = self._queue, take.item, tokens * self.rate.interval_us
        for attempt in range(REFUND_ATTEMPTS):
            added_us = abs(queue.clock.now_ms() - take.at_ms) * 1000 if attempt else 0
            if unused_us <= added_us or item.get(INTERVAL) != self.rate.interval_us:
                return
            writer, unchanged = queue.rng.getrandbits(48), guards.bucket_is_unchanged(item)
            update = Update(
                self._key, {WRITER: writer}, {FULL_AT: added_us - unused_us}, when=unchanged
            )
            try:
                # After a lost response, a retry could not tell whether the refund had been made.
                await queue.store.once.write(update)
                return
            except ConditionFailed as lost:
                item = lost.item or {}

    def _taking(self, at_ms: int, tokens: int, writer: int) -> Update:
        """The usual conditions are ranges, so that concurrent takes can all succeed."""
        rate, stored, now_us = self.rate, self.state, at_ms * 1000
        latest_us = now_us + rate.burst * rate.interval_us
        assign = {WRITER: writer, _TAKEN: at_ms, EXPIRES: latest_us // 1_000_000 + KEPT_S}
        is_as_stored = rate.full_at_us(stored, at_ms) == stored.full_at_us
        if not (is_as_stored and stored.interval_us == rate.interval_us):
            when = guards.bucket_is_unchanged(self._item)
        elif stored.full_at_us <= now_us:
            when = guards.bucket_is_full(now_us)
        else:
            cost_us = tokens * rate.interval_us
            has_tokens = guards.bucket_has_tokens(latest_us - cost_us)
            when = AllOf([has_tokens, guards.bucket_is_refilling(now_us, rate.interval_us)])
            return Update(self._key, assign, add={FULL_AT: cost_us}, when=when)
        after = rate.take(stored, at_ms, tokens)
        assign |= {FULL_AT: after.full_at_us, INTERVAL: after.interval_us}
        return Update(self._key, assign, when=when)
