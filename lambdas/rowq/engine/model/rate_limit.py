"""`RateLimit`: its JSON form, and the arithmetic of its token bucket.

The bucket holds `burst` tokens and gains one in each interval. A delivery takes one. As in the
generic cell rate algorithm (GCRA), what is stored is the time at which the bucket will be full, so
nothing has to be written while it refills.
"""

from typing import NamedTuple

from rowq.engine.base.clock import is_future
from rowq.engine.model import json_settings

MAX_PER_SECOND = 5_000
MAX_PERIOD_S = 604_800
MAX_BURST = 1_000_000
# The default burst is one token, plus those of this long. It lets a consumer be slightly late
# without losing its turn, and keeps every period close to the limit.
DEFAULT_BURST_MS = 100


class Bucket(NamedTuple):
    """What is stored of a token bucket. `Bucket()` is one that has never been used, and is full."""

    full_at_us: int = 0
    # The time and the interval of the last take. They let a changed limit reinterpret the bucket.
    taken_ms: int = 0
    interval_us: int = 0


class RateLimit(NamedTuple):
    limit: int
    period_s: int
    # None if the JSON has no `burst`.
    given_burst: int | None = None

    @classmethod
    def parse(cls, text: str) -> "RateLimit":
        found = json_settings.read(text, required=("limit", "periodSeconds"), optional=("burst",))
        if not all(type(value) is int and value > 0 for value in found.values()):
            raise ValueError("Each of its values must be a whole number, and at least 1.")
        rate = cls(found["limit"], found["periodSeconds"], found.get("burst"))
        if rate.period_s > MAX_PERIOD_S:
            raise ValueError(f"periodSeconds must be from 1 to {MAX_PERIOD_S}.")
        if rate.limit > MAX_PER_SECOND * rate.period_s:
            raise ValueError(f"The rate must be at most {MAX_PER_SECOND} a second.")
        if rate.burst > MAX_BURST:
            raise ValueError(f"burst must be from 1 to {MAX_BURST}.")
        return rate

    def to_json(self) -> str:
        burst = {"burst": self.given_burst} if self.given_burst else {}
        return json_settings.write({"limit": self.limit, "periodSeconds": self.period_s, **burst})

    @property
    def burst(self) -> int:
        return self.given_burst or 1 + self.limit * DEFAULT_BURST_MS // (self.period_s * 1000)

    @property
    def interval_us(self) -> int:
        """The time between two tokens. It is rounded up, so that the rate is never exceeded."""
        return -(-self.period_s * 1_000_000 // self.limit)

    def tokens(self, bucket: Bucket, now_ms: int) -> int:
        """How many tokens can be taken now."""
        missing_us = max(0, self.full_at_us(bucket, now_ms) - now_ms * 1000)
        return max(0, (self.burst * self.interval_us - missing_us) // self.interval_us)

    def due_ms(self, bucket: Bucket, now_ms: int, tokens: int = 1) -> int:
        """When the bucket will have that many tokens, which must not be more than the burst."""
        due_us = self.full_at_us(bucket, now_ms) - (self.burst - tokens) * self.interval_us
        return max(now_ms, -(-due_us // 1000))

    def take(self, bucket: Bucket, now_ms: int, tokens: int) -> Bucket:
        """The bucket after a take. The caller has checked that it has the tokens."""
        start_us = max(self.full_at_us(bucket, now_ms), now_ms * 1000)
        return Bucket(start_us + tokens * self.interval_us, now_ms, self.interval_us)

    def full_at_us(self, bucket: Bucket, now_ms: int) -> int:
        """When the bucket is full under this limit, even if it was last used under another.

        The tokens that were missing after the last take come back at this limit's rate. A bucket
        that a wrong clock has dated in the future counts as full, or it would stop the queue.
        """
        if not bucket.interval_us or is_future(bucket.taken_ms, now_ms):
            return 0
        taken_us = bucket.taken_ms * 1000
        refill_us = (bucket.full_at_us - taken_us) * self.interval_us // bucket.interval_us
        return taken_us + min(refill_us, self.burst * self.interval_us)
