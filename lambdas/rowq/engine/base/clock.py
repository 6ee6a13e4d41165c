"""Time, passed in so that tests and the simulation can move it."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

# The guarantees hold as long as any two machines' clocks differ by less than this.
CLOCK_BOUND_MS = 1_000
# A stored time that is further ahead than this was not written by a clock that agrees with ours.
CLOCK_ERROR_MS = 5_000


def is_future(time_ms: int, now_ms: int) -> bool:
    """Whether a time that should be past shows a clock error. Take `now_ms` after reading it."""
    return time_ms > now_ms + CLOCK_ERROR_MS


def due_after(now_ms: int, wait_s: int) -> int:
    """When a wait ends. A wait of zero ends in the past, so that the slowest clock agrees."""
    return now_ms + wait_s * 1000 if wait_s else now_ms - CLOCK_BOUND_MS


class Clock(Protocol):
    def now_ms(self) -> int: ...

    async def sleep(self, duration_ms: int) -> None:
        """Let time pass."""

    def alarm(self, at_ms: int, callback: Callable[[], object]) -> Callable[[], object]:
        """Call `callback` on the running loop at that time. Returns a function to cancel it."""


class SystemClock:
    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    async def sleep(self, duration_ms: int) -> None:
        await asyncio.sleep(duration_ms / 1000)

    def alarm(self, at_ms: int, callback: Callable[[], object]) -> Callable[[], object]:
        return (
            asyncio.get_running_loop().call_later((at_ms - self.now_ms()) / 1000, callback).cancel
        )


class ManualClock:
    """A clock for tests. It stands still until it is advanced, or something sleeps on it."""

    def __init__(self, now_ms: int) -> None:
        self._now_ms = now_ms
        self._alarms: dict[Callable[[], object], int] = {}

    @property
    def waiting(self) -> int:
        """How many alarms are set: one for each long poll that has gone to sleep."""
        return len(self._alarms)

    def advance(self, duration_ms: int) -> None:
        """Call this on the loop that the engine runs on."""
        self._now_ms += duration_ms
        for callback in [
            callback for callback, at_ms in self._alarms.items() if at_ms <= self._now_ms
        ]:
            del self._alarms[callback]
            callback()

    def now_ms(self) -> int:
        return self._now_ms

    async def sleep(self, duration_ms: int) -> None:
        self.advance(duration_ms)
        await asyncio.sleep(0)

    def alarm(self, at_ms: int, callback: Callable[[], object]) -> Callable[[], object]:
        self._alarms[callback] = at_ms
        self.advance(0)
        return lambda: self._alarms.pop(callback, None)
