"""The stored records of keys or of grants, and the cache of the rights in them."""

import json
from collections.abc import Callable
from typing import Generic, TypeVar

from rowq.engine import Engine, ReadThroughCache
from rowq.store import Item, Key, MissingFeature, Table, Write

# A grant or a revocation reaches every process within this time.
CACHE_MS = 2_000
CACHED_CALLERS = 10_000

T = TypeVar("T")


class CachedRecords(Generic[T]):
    """Unknown callers are cached too, so their requests cause no extra reads."""

    def __init__(
        self, engine: Engine, partition: str, title: str, parse: Callable[[Item | None], T]
    ) -> None:
        self._store = engine.store
        self._partition = partition
        self._title = title

        async def load(name: str) -> T:
            return parse(await self.read(name))

        self.cache = ReadThroughCache(
            load, engine.clock, ttl_ms=CACHE_MS, max_entries=CACHED_CALLERS
        )

    def key(self, name: str) -> Key:
        return Key(Table.QUEUES, self._partition, name)

    async def read(self, name: str) -> Item | None:
        item = await self._store.get(self.key(name))
        # A later release lists here what a reader must understand. This release knows none of it.
        if item and (features := json.loads(item.get("features", "[]"))):
            raise MissingFeature(f"{self._title} {name}", set(features))
        return item

    async def write(self, write: Write) -> None:
        try:
            await self._store.write(write)
        finally:
            self.cache.invalidate(write.key.sort)
