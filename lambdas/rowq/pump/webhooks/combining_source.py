"""A source that combines the receives and the deletes of concurrent one-message batches.

Each message has a request of its own, so that a slow one holds up no other. Yet messages that were
sent together share a row, and are far cheaper to lease and to delete together.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from rowq.engine import MAX_BATCH, Delivery, Engine, Release
from rowq.protocol.traffic import Traffic
from rowq.pump.engine_source import EngineSource
from rowq.pump.interfaces import Codes

T = TypeVar("T")
R = TypeVar("R")

# A delete waits up to this long, to be combined with the deletes of other messages in progress.
LINGER_S = 0.02


class CombiningSource(EngineSource):
    """It is not for a FIFO queue, where one receive may return several messages of a group."""

    def __init__(self, engine: Engine, arn: str, traffic: Traffic) -> None:
        super().__init__(engine, arn, traffic)
        self._visibilities = _Combiner[None, int](self._visibility_for_all)
        self._receives = _Combiner[tuple[int, bool], list[Delivery]](self._receive_for_all)
        self._deletes = _Combiner[str, str | None](super().delete)
        self._in_progress: set[str] = set()

    async def visibility_s(self) -> int:
        return await self._visibilities.call(None, linger_s=0)

    async def receive(self, limit: int, lease_s: int, *, may_wait: bool) -> list[Delivery]:
        return await self._receives.call((lease_s, may_wait), linger_s=0)

    async def delete(self, handles: Sequence[str], *, filtered: bool = False) -> Codes:
        (handle,) = handles
        self._in_progress.discard(handle)
        return [await self._deletes.call(handle, linger_s=LINGER_S if self._in_progress else 0)]

    async def release(self, releases: Sequence[Release]) -> Codes:
        self._in_progress -= {each.receipt_handle for each in releases}
        return await super().release(releases)

    async def _visibility_for_all(self, calls: Sequence[None]) -> list[int]:
        return [await super().visibility_s()] * len(calls)

    async def _receive_for_all(self, calls: Sequence[tuple[int, bool]]) -> list[list[Delivery]]:
        lease_s, may_wait = max(calls)
        deliveries = await super().receive(len(calls), lease_s, may_wait=may_wait)
        self._in_progress |= {each.receipt_handle for each in deliveries}
        return [deliveries[index : index + 1] for index in range(len(calls))]


class _Combiner(Generic[T, R]):
    """Collects up to ten entries, and makes one call that returns a result for each."""

    def __init__(self, call_for_all: Callable[[Sequence[T]], Awaitable[Sequence[R]]]) -> None:
        self._call_for_all = call_for_all
        self._entries: list[T] = []
        self._ready = asyncio.Event()
        self._results: asyncio.Task[Sequence[R]]

    async def call(self, entry: T, *, linger_s: float) -> R:
        loop = asyncio.get_running_loop()
        if not self._entries or len(self._entries) == MAX_BATCH:
            self._entries, self._ready = [], asyncio.Event()
            self._results = asyncio.create_task(self._run(self._entries, self._ready))
        index = len(self._entries)
        self._entries.append(entry)
        timer = loop.call_later(0 if index == MAX_BATCH - 1 else linger_s, self._ready.set)
        try:
            return (await asyncio.shield(self._results))[index]
        finally:
            timer.cancel()

    async def _run(self, entries: list[T], ready: asyncio.Event) -> Sequence[R]:
        await ready.wait()
        if self._entries is entries:
            self._entries = []
        return await self._call_for_all(entries)
