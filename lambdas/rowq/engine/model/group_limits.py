"""The limits of one message group: the queue's, and what `SetGroupLimits` has overridden."""

import json
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from rowq.engine.base.clock import is_future
from rowq.engine.model.queue import Queue
from rowq.engine.model.rate_limit import Bucket, RateLimit

# Later than any schedule or token. A paused group is due then.
NEVER_MS = 2**46
FULL_BUCKET = Bucket()


def group_number(group_id: str) -> int:
    """A 64-bit digest. Two groups that shared one would share their limits, and lose nothing."""
    return int.from_bytes(sha256(group_id.encode()).digest()[:8])


class Override(NamedTuple):
    """What differs for one group. `Override()` is that of a group with the queue's limits."""

    is_paused: bool = False
    rate: RateLimit | None = None
    max_in_flight: int = 0

    def encode(self) -> str:
        return json.dumps(self, separators=(",", ":")) if any(self) else ""

    @classmethod
    @lru_cache(maxsize=1_024)
    def decode(cls, text: str) -> "Override":
        is_paused, rate, max_in_flight, *_ = json.loads(text) if text else cls()
        return cls(is_paused, rate and RateLimit(*rate), max_in_flight)


class GroupLimits(Override):
    """The limits that are in force for a group."""

    @classmethod
    def of(cls, queue: Queue, override: str) -> "GroupLimits":
        # Without limits, a standard queue no longer keeps its groups' new messages apart.
        own = Override.decode(override if queue.is_fifo or queue.has_group_limits else "")
        return cls(
            own.is_paused,
            own.rate or queue.group_rate_limit,
            own.max_in_flight or queue.group_max_in_flight,
        )

    def tokens(self, bucket: Bucket, now_ms: int, wanted: int) -> int:
        """How many of the wanted deliveries the pause and the rate allow now."""
        if self.is_paused:
            return 0
        if not self.rate:
            return wanted
        return min(wanted, self.rate.tokens(bucket, _bucket_time_ms(bucket, now_ms)))

    def take(self, bucket: Bucket, now_ms: int, tokens: int) -> Bucket:
        if not (self.rate and tokens):
            return bucket
        return self.rate.take(bucket, _bucket_time_ms(bucket, now_ms), tokens)

    def next_token_ms(self, bucket: Bucket, now_ms: int) -> int:
        """From when the pause and the rate allow a delivery. That may be in the past."""
        if self.is_paused:
            return NEVER_MS
        if not (self.rate and (full_at_us := self.rate.full_at_us(bucket, now_ms))):
            return 0
        token_ms = -(((self.rate.burst - 1) * self.rate.interval_us - full_at_us) // 1000)
        # A token that the last take left over is there already, whatever the reader's clock says.
        return token_ms if token_ms > bucket.taken_ms else 0


def _bucket_time_ms(bucket: Bucket, now_ms: int) -> int:
    """A bucket's time never goes back, or a slower clock would miss tokens that it has."""
    return now_ms if is_future(bucket.taken_ms, now_ms) else max(now_ms, bucket.taken_ms)


def encode_bucket(bucket: Bucket) -> str:
    return ".".join(f"{each:x}" for each in bucket) if any(bucket) else ""


def decode_bucket(text: str) -> Bucket:
    return Bucket(*(int(each, 16) for each in text.split("."))) if text else FULL_BUCKET
