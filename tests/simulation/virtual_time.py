"""An event loop on which time passes only when everything is waiting, and clocks that read it."""

import asyncio
import selectors

START_MS = 1_800_000_000_000


class _Jump(selectors.SelectSelector):
    now_s = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "everything is waiting, and nothing is due"
        self.now_s += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jump = _Jump()
        super().__init__(self._jump)
        # Weeks of seconds are too coarse as floats for the default of a nanosecond.
        self._clock_resolution = 1e-6

    def time(self):
        return self._jump.now_s


def true_ms():
    return START_MS + asyncio.get_running_loop().time() * 1000


async def pass_ms(duration_ms):
    await asyncio.sleep(duration_ms / 1000)


class SkewedClock:
    def __init__(self, skew_ms=0):
        self.skew_ms = skew_ms
        # Unlike the skew, this is far more than the engine allows for.
        self.error_ms = 0

    def now_ms(self):
        return int(true_ms() + self.skew_ms + self.error_ms)

    async def sleep(self, duration_ms):
        await pass_ms(duration_ms)

    def alarm(self, at_ms, ring):
        return asyncio.get_running_loop().call_later((at_ms - self.now_ms()) / 1000, ring).cancel
