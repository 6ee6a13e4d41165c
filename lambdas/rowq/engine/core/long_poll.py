"""Long polls: poll, and sleep until something may have changed."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from rowq.engine.base.clock import Clock
from rowq.engine.model.messages import Delivery

# Other processes' writes wake nobody here, so a shared store is polled 25 times in 20 seconds.
FIRST_PAUSE_MS = 100
LONGEST_PAUSE_MS = 950

# Returns once the caller has gone.
OnDisconnect = Callable[[], Awaitable[object]]


class PollResult(NamedTuple):
    deliveries: list[Delivery]
    # With no deliveries, the time at which to poll again.
    next_due_ms: int


class LongPolls:
    """A change wakes one waiting poll, which wakes the next as it returns, not all at once."""

    def __init__(self, clock: Clock, *, shared: bool) -> None:
        self._clock = clock
        self._shared = shared
        self._waiters: dict[str, dict[asyncio.Event, None]] = {}
        self._stopping = False

    async def wait(
        self,
        name: str,
        wait_s: int,
        poll: Callable[[int], Awaitable[PollResult]],
        on_disconnect: OnDisconnect | None,
    ) -> list[Delivery]:
        """`poll` is given the latest time at which it will be called again."""
        started_ms = self._clock.now_ms()
        deadline_ms = started_ms + wait_s * 1000
        pause_ms = FIRST_PAUSE_MS
        wakeup = asyncio.Event()
        waiters = self._waiters.setdefault(name, {})
        waiters[wakeup] = None
        # It watches for a disconnect, and is started only when the poll first sleeps.
        watcher: asyncio.Future[object] | None = None
        try:
            while True:
                wakeup.clear()
                now_ms = self._clock.now_ms()
                until_ms = min(deadline_ms, now_ms + pause_ms) if self._shared else deadline_ms
                deliveries, next_due_ms = await poll(until_ms)
                # A clock that has been set back must not hold the caller until it catches up.
                if deliveries or self._stopping or not started_ms <= now_ms < deadline_ms:
                    return deliveries
                if on_disconnect and not watcher:
                    watcher = asyncio.ensure_future(on_disconnect())
                    watcher.add_done_callback(lambda _: wakeup.set())
                cancel = self._clock.alarm(min(next_due_ms, deadline_ms), wakeup.set)
                try:
                    await wakeup.wait()
                finally:
                    cancel()
                if watcher and watcher.done():
                    return []  # The next message would be leased to nobody.
                pause_ms = min(2 * pause_ms, LONGEST_PAUSE_MS)
        finally:
            if watcher:
                watcher.cancel()
            del waiters[wakeup]
            if not waiters:
                del self._waiters[name]
            self.notify(name)

    def notify(self, name: str) -> None:
        for wakeup in self._waiters.get(name, ()):
            if not wakeup.is_set():
                wakeup.set()
                return

    def stop(self) -> None:
        self._stopping = True
        for name in self._waiters:
            self.notify(name)
