"""The clock of a user's tests."""

import asyncio
from collections.abc import Callable

from rowq.engine import ManualClock, SystemClock


class WaitingClock(ManualClock):
    """It stands still, except that a long poll takes its real time and moves the clock as far.

    On a clock that only a test could move, a poll of an empty queue would never return.
    """

    def __init__(self) -> None:
        super().__init__(SystemClock().now_ms())

    def alarm(self, at_ms: int, ring: Callable[[], object]) -> Callable[[], object]:
        cancel_alarm = super().alarm(at_ms, ring)
        timer = asyncio.get_running_loop().call_later(
            (at_ms - self.now_ms()) / 1000, lambda: self.advance(max(0, at_ms - self.now_ms()))
        )

        def cancel() -> None:
            timer.cancel()
            cancel_alarm()

        return cancel
