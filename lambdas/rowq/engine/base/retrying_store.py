"""Retrying store calls that failed for a temporary reason."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import closing
from random import Random
from typing import Any, TypeVar

from rowq.engine.base.clock import Clock
from rowq.engine.base.concurrency import gather_pair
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
U = TypeVar("U")

# Called when a partition is throttled, to do something about it.
OnThrottle = Callable[[], Awaitable[None]]

MAX_ATTEMPTS = 6
FIRST_PAUSE_MS = 20
# The gateway gives up on a request after 30 seconds.
TIMEOUT_MS = 8_000
PAGE_ITEMS = 1_000


class RetryingStore:
    """A store that retries its calls, so each write must be harmless if it is applied twice.

    Any other write goes to `once`, inside a `retry` that builds a new write for each attempt.
    """

    def __init__(self, store: Store, clock: Clock, rng: Random) -> None:
        self.once = store
        self.traits = store.traits
        self._clock = clock
        self._rng = rng
        self._long_reads = asyncio.Lock()

    async def retry(
        self, call: Callable[[], Awaitable[T]], on_throttle: OnThrottle | None = None
    ) -> T:
        deadline_ms = self._clock.now_ms() + TIMEOUT_MS
        attempt = 0
        while True:
            try:
                return await call()
            except (Throttled, Conflict, Uncertain) as failure:
                # A transaction that has stalled holds its items until a retry finishes it, and
                # DynamoDB lets a retry do that only five seconds after the first attempt.
                is_last = attempt >= MAX_ATTEMPTS - 1 and not isinstance(failure, Unfinished)
                if is_last or self._clock.now_ms() >= deadline_ms:
                    raise
                if on_throttle and isinstance(failure, Throttled) and failure.hot_partition:
                    await on_throttle()
            await self.pause(attempt)
            attempt += 1

    async def wait_for_turn(self) -> None:
        """Call this before a long read. A local read blocks, so only one may run at each turn."""
        if not self.traits.shared:
            async with self._long_reads:
                await asyncio.sleep(0)

    async def with_read(self, call: Coroutine[Any, Any, T], read: Awaitable[U]) -> tuple[T, U]:
        """Make a call and a read, concurrently if that saves a round trip.

        A local read never waits. Starting tasks would let other requests run before the call, and
        receivers would then race for the same messages.
        """
        if self.traits.shared:
            return await gather_pair(call, read)
        with closing(call):
            found = await read
            return await call, found

    async def pause(self, attempt: int) -> None:
        await self._clock.sleep(
            self._rng.randint(1, FIRST_PAUSE_MS << min(attempt, MAX_ATTEMPTS - 2))
        )

    def get(self, key: Key) -> Awaitable[Item | None]:
        return self.retry(lambda: self.once.get(key))

    def range(
        self, table: Table, partition: str, *, after: str, before: str, limit: int
    ) -> Awaitable[Page]:
        return self.retry(
            lambda: self.once.range(table, partition, after=after, before=before, limit=limit)
        )

    async def read_all(
        self, table: Table, partition: str, *, after: str = "", before: str = "~"
    ) -> list[tuple[str, Item]]:
        """Read a whole range, which must fit in memory."""
        items: list[tuple[str, Item]] = []
        while True:
            page = await self.read(table, partition, after=after, before=before, limit=PAGE_ITEMS)
            items += page
            if len(page) < PAGE_ITEMS:
                return items
            after = page[-1][0]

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

    def write(self, write: Write, on_throttle: OnThrottle | None = None) -> Awaitable[Item | None]:
        return self.retry(lambda: self.once.write(write), on_throttle)

    async def transact(
        self,
        writes: Sequence[Action],
        on_throttle: OnThrottle | None = None,
        *,
        before_ms: int | None = None,
    ) -> None:
        """The token lets the store recognise a retry, so a transaction is applied only once.

        After `before_ms` it is not tried again, unless an attempt may already have been applied.
        """
        stem, rejections, unanswered = f"{self._rng.getrandbits(128):032x}", 0, False

        async def attempt() -> None:
            nonlocal rejections, unanswered
            if before_ms and not unanswered and self._clock.now_ms() > before_ms:
                raise ConditionFailed(None)
            try:
                await self.once.transact(writes, token=f"{stem}{rejections}")
            except Uncertain:
                unanswered = True
                raise
            except (Throttled, Conflict):
                # DynamoDB promises the same result for the same token, and makes no exception for
                # a cancellation. So while nothing can have been applied, the token is a new one.
                rejections += not unanswered
                raise

        try:
            await self.retry(attempt, on_throttle)
        except StoreError as failure:
            # Although the retry was rejected, the attempt before it may have been applied.
            if unanswered and not isinstance(failure, Uncertain):
                raise Uncertain(f"No answer came, and then: {failure}") from None
            raise
