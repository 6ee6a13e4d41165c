"""What was read about callers a moment ago."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from rowq.engine import Clock

# How soon a revocation or a grant reaches every process.
CACHE_MS = 2_000
CACHED_CALLERS = 10_000

T = TypeVar("T")


class ScopeCache(Generic[T]):
    """That a caller is unknown is remembered too, so a refused one costs no more than any other."""

    def __init__(self, read: Callable[[str], Awaitable[T]], clock: Clock) -> None:
        self._read = read
        self._clock = clock
        self._entries: dict[str, tuple[int, T]] = {}

    async def get(self, name: str) -> T:
        now_ms = self._clock.now_ms()
        entry = self._entries.get(name)
        if entry and 0 <= now_ms - entry[0] < CACHE_MS:
            return entry[1]
        scope = await self._read(name)
        if len(self._entries) >= CACHED_CALLERS:
            self._entries.clear()
        self._entries[name] = now_ms, scope
        return scope

    def forget(self, name: str) -> None:
        self._entries.pop(name, None)
