"""A bounded cache of recent reads."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from cachetools import LRUCache

from rowq.engine.base.clock import Clock

T = TypeVar("T")


class ReadThroughCache(Generic[T]):
    """Returns what `read` gave for a name at most `ttl_ms` ago.

    cachetools' own TTLCache would count from the end of a slow read, and would keep an entry for
    longer when the clock is set back.
    """

    def __init__(
        self, read: Callable[[str], Awaitable[T]], clock: Clock, *, ttl_ms: int, max_entries: int
    ) -> None:
        self._read = read
        self._clock = clock
        self._ttl_ms = ttl_ms
        self._entries: LRUCache[str, tuple[int, T]] = LRUCache(max_entries)

    async def get(self, name: str) -> T:
        now_ms = self._clock.now_ms()
        entry = self._entries.get(name)
        if entry and 0 <= now_ms - entry[0] < self._ttl_ms:
            return entry[1]
        value = await self._read(name)
        self._entries[name] = now_ms, value
        return value

    def invalidate(self, name: str) -> None:
        self._entries.pop(name, None)
