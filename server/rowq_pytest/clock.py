"""The clock of the `rowq_server` fixture."""

import asyncio
from collections.abc import Callable

from rowq.engine import ManualClock, SystemClock


class WaitingClock(ManualClock):
    """A manual clock that also advances, in real time, while a long poll waits.

    If only the test could move the clock, a long poll of an empty queue would never return.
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
