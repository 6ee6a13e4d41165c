"""Compares this machine's clock with the `Date` header of a shared store's responses."""

import time
from datetime import timedelta
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

from rowq.store.errors import StoreError

# The engine allows clocks to differ by one second. A server may cache its `Date` for one more.
TOLERANCE_MS = 2_000
# `Date` is rounded down to a whole second.
_RESOLUTION_MS = 1_000
# A clock that moves this far against the monotonic clock has been set, or the machine has slept.
_JUMP_MS = 1_000


class WrongClock(StoreError):
    """Nothing was written. The text is safe to show to a caller."""

    def __init__(self, error_ms: int) -> None:
        direction = "ahead of" if error_ms > 0 else "behind"
        super().__init__(
            f"The clock of the machine that runs rowq is at least "
            f"{timedelta(seconds=abs(error_ms) // 1000)} {direction} DynamoDB's. Correct that "
            "clock, for example with NTP. Calls work again as soon as it is right."
        )


class Reading(NamedTuple):
    """A reading of the system's clocks. The engine's clock is not used, as tests move it."""

    wall_ms: int
    monotonic_ms: int

    @classmethod
    def now(cls) -> "Reading":
        return cls(time.time_ns() // 1_000_000, time.monotonic_ns() // 1_000_000)


class ClockCheck:
    """Only the latest response counts, so a corrected clock is trusted again at once."""

    def __init__(self) -> None:
        # When the latest request was sent, and the smallest clock error that its response proves.
        # They form one tuple so that a thread replaces both at once.
        self._latest: tuple[Reading | None, int] = None, 0

    def observe(self, date: str, sent: Reading) -> None:
        """Record the `Date` of a response that has just arrived. An invalid one proves no error."""
        date_ms = _epoch_ms(date)
        if date_ms is None:
            self._latest = sent, 0
            return
        # The server wrote the date at some moment during the call, so only a difference from that
        # whole interval counts as an error.
        earliest_ms, latest_ms = sorted((sent.wall_ms, Reading.now().wall_ms))
        ahead_ms, behind_ms = earliest_ms - (date_ms + _RESOLUTION_MS), date_ms - latest_ms
        self._latest = sent, max(ahead_ms, 0) - max(behind_ms, 0)

    def raise_if_wrong(self) -> None:
        _, error_ms = self._latest
        if abs(error_ms) > TOLERANCE_MS:
            raise WrongClock(error_ms)

    def needs_recheck(self) -> bool:
        """Whether the clock was wrong at the latest response, or has jumped since its request."""
        sent, error_ms = self._latest
        if sent is None:
            return False
        now = Reading.now()
        jump_ms = (now.wall_ms - sent.wall_ms) - (now.monotonic_ms - sent.monotonic_ms)
        return abs(error_ms) > TOLERANCE_MS or abs(jump_ms) > _JUMP_MS


def _epoch_ms(date: str) -> int | None:
    parsed = parsedate_tz(date)
    return mktime_tz(parsed) * 1000 if parsed else None
