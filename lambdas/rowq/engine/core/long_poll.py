"""Long polls: look, and sleep until something may have changed."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from rowq.engine.base.clock import Clock
from rowq.engine.model.messages import Delivery

# Where other processes write, nothing rings the bell. These give 25 looks in 20 seconds.
FIRST_PAUSE_MS = 100
LONGEST_PAUSE_MS = 950

# Returns once the caller has gone.
OnDisconnect = Callable[[], Awaitable[object]]


class PollResult(NamedTuple):
    deliveries: list[Delivery]
    # With no deliveries, the time at which to look again.
    next_due_ms: int


class LongPolls:
    """A change wakes one poll, and each poll wakes the next as it leaves, so there is no herd."""

    def __init__(self, clock: Clock, *, shared: bool) -> None:
        self._clock = clock
        self._shared = shared
        self._bells: dict[str, dict[asyncio.Event, None]] = {}
        self._stopping = False

    async def wait(
        self,
        name: str,
        wait_s: int,
        look: Callable[[int], Awaitable[PollResult]],
        on_disconnect: OnDisconnect | None,
    ) -> list[Delivery]:
        """`look` is given the time at which it will be called again at the latest."""
        started_ms = self._clock.now_ms()
        deadline_ms = started_ms + wait_s * 1000
        pause_ms = FIRST_PAUSE_MS
        bell = asyncio.Event()
        bells = self._bells.setdefault(name, {})
        bells[bell] = None
        # Made only for a poll that sleeps, which on a busy queue none does.
        watcher: asyncio.Future[object] | None = None
        try:
            while True:
                bell.clear()
                now_ms = self._clock.now_ms()
                until_ms = min(deadline_ms, now_ms + pause_ms) if self._shared else deadline_ms
                deliveries, next_due_ms = await look(until_ms)
                # A clock that has been set back must not hold the caller until it catches up.
                if deliveries or self._stopping or not started_ms <= now_ms < deadline_ms:
                    return deliveries
                if on_disconnect and not watcher:
                    watcher = asyncio.ensure_future(on_disconnect())
                    watcher.add_done_callback(lambda _: bell.set())
                cancel = self._clock.alarm(next_due_ms, bell.set)
                try:
                    await bell.wait()
                finally:
                    cancel()
                if watcher and watcher.done():
                    return []  # The next message would be leased to nobody.
                pause_ms = min(2 * pause_ms, LONGEST_PAUSE_MS)
        finally:
            if watcher:
                watcher.cancel()
            del bells[bell]
            if not bells:
                del self._bells[name]
            self.notify(name)

    def notify(self, name: str) -> None:
        for bell in self._bells.get(name, ()):
            if not bell.is_set():
                bell.set()
                return

    def stop(self) -> None:
        self._stopping = True
        for name in self._bells:
            self.notify(name)
