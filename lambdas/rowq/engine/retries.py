"""Repeating store calls that failed for a passing reason."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from random import Random
from typing import TypeVar

from rowq.engine.clock import Clock
from rowq.store import (
    Action,
    ConditionFailed,
    Conflict,
    Item,
    Key,
    Page,
    Store,
    StoreError,
    Table,
    Throttled,
    Uncertain,
    Unfinished,
    Write,
)

T = TypeVar("T")

# Called when a partition is throttled, to do something about it.
Relief = Callable[[], Awaitable[None]]

ATTEMPTS = 6
FIRST_PAUSE_MS = 20
# The gateway gives up on a request after 30 seconds.
PATIENCE_MS = 8_000


class RetryingStore:
    """A store whose calls are repeated, so each write must be harmless if it is applied twice.

    A write that is not goes to `once`, inside a `repeat` that makes it afresh each time.
    """

    def __init__(self, store: Store, clock: Clock, rng: Random) -> None:
        self.once = store
        self.traits = store.traits
        self._clock = clock
        self._rng = rng
        self._long_reads = asyncio.Lock()

    async def repeat(self, call: Callable[[], Awaitable[T]], relieve: Relief | None = None) -> T:
        deadline_ms = self._clock.now_ms() + PATIENCE_MS
        attempt = 0
        while True:
            try:
                return await call()
            except (Throttled, Conflict, Uncertain) as failure:
                # A transaction that has stalled holds its items until a repeat finishes it, and
                # DynamoDB lets only one that comes five seconds after the first attempt do that.
                spent = attempt >= ATTEMPTS - 1 and not isinstance(failure, Unfinished)
                if spent or self._clock.now_ms() >= deadline_ms:
                    raise
                if relieve and isinstance(failure, Throttled) and failure.hot_partition:
                    await relieve()
            await self.pause(attempt)
            attempt += 1

    async def wait_for_turn(self) -> None:
        """Call this before a long read. A local read blocks, so only one may run at each turn."""
        if not self.traits.shared:
            async with self._long_reads:
                await asyncio.sleep(0)

    async def pause(self, attempt: int) -> None:
        await self._clock.sleep(self._rng.randint(1, FIRST_PAUSE_MS << min(attempt, ATTEMPTS - 2)))

    def get(self, key: Key) -> Awaitable[Item | None]:
        return self.repeat(lambda: self.once.get(key))

    def range(
        self, table: Table, partition: str, *, after: str, before: str, limit: int
    ) -> Awaitable[Page]:
        return self.repeat(
            lambda: self.once.range(table, partition, after=after, before=before, limit=limit)
        )

    async def read(
        self, table: Table, partition: str, *, after: str = "", before: str = "~", limit: int
    ) -> list[tuple[str, Item]]:
        """Read a range across its pages. Fewer than `limit` items means that there are no more."""
        items: list[tuple[str, Item]] = []
        resume: str | None = after
        while resume is not None and len(items) < limit:
            page, resume = await self.range(
                table, partition, after=resume, before=before, limit=limit - len(items)
            )
            items += page
        return items

    def write(self, write: Write, relieve: Relief | None = None) -> Awaitable[Item | None]:
        return self.repeat(lambda: self.once.write(write), relieve)

    async def transact(
        self,
        writes: Sequence[Action],
        relieve: Relief | None = None,
        *,
        before_ms: int | None = None,
    ) -> None:
        """The token lets the store recognise a repeat, so a transaction is applied only once.

        After `before_ms` it is not tried again, unless an attempt may already have been applied.
        """
        stem, refusals, unanswered = f"{self._rng.getrandbits(128):032x}", 0, False

        async def attempt() -> None:
            nonlocal refusals, unanswered
            if before_ms and not unanswered and self._clock.now_ms() > before_ms:
                raise ConditionFailed(None)
            try:
                await self.once.transact(writes, token=f"{stem}{refusals}")
            except Uncertain:
                unanswered = True
                raise
            except (Throttled, Conflict):
                # DynamoDB promises the same result for the same token, and makes no exception for
                # a cancellation. So while nothing can have been applied, the token is a new one.
                refusals += not unanswered
                raise

        try:
            await self.repeat(attempt, relieve)
        except StoreError as failure:
            # That a repeat was refused says nothing of the attempt before it.
            if unanswered and not isinstance(failure, Uncertain):
                raise Uncertain(f"No answer came, and then: {failure}") from None
            raise
