"""The cache of callers' rights."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from rowq.engine import Clock, ReadThroughCache

# A grant or a revocation reaches every process within this time.
CACHE_MS = 2_000
CACHED_CALLERS = 10_000

T = TypeVar("T")


def caller_cache(read: Callable[[str], Awaitable[T]], clock: Clock) -> ReadThroughCache[T]:
    """Unknown callers are cached too, so their requests cause no extra reads."""
    return ReadThroughCache(read, clock, ttl_ms=CACHE_MS, max_entries=CACHED_CALLERS)
