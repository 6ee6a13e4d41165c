"""Reading a queue's archive: one message by its id, or a period in order of time."""

import asyncio
import heapq
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import NamedTuple

from rowq.engine.archive import entries
from rowq.engine.archive.archived_message import ArchivedMessage, kept_messages
from rowq.engine.archive.entries import SHARDS, STORED_ID, Entry
from rowq.engine.archive.event_log import read_log
from rowq.engine.base.clock import CLOCK_BOUND_MS
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import InvalidParameterValue, UnsupportedOperation
from rowq.engine.core.iteration import Cursor, Entries
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.model.contents import Content
from rowq.engine.model.queue import LIFETIME_S
from rowq.engine.timeline.bodies import BodyMissing
from rowq.engine.timeline.rows import time_bound
from rowq.store import Key, Table

MAX_TIME_MS = 2**47
# A shard's first page is small, because a short read of the archive reads every shard.
FIRST_PAGE_ENTRIES = 2
MAX_PAGE_ENTRIES = 32
# The event logs of this many entries are read concurrently.
LOGS_AT_ONCE = 12


class Period(NamedTuple):
    """From `start_ms`, and up to but not including `end_ms`."""

    start_ms: int = 0
    end_ms: int = MAX_TIME_MS

    def includes(self, time_ms: int) -> bool:
        return self.start_ms <= time_ms < self.end_ms

    def check(self) -> None:
        for name, time_ms in zip(("StartTime", "EndTime"), self, strict=True):
            if not 0 <= time_ms <= MAX_TIME_MS:
                raise InvalidParameterValue.of(name, time_ms, "Must be in epoch milliseconds.")
        if self.end_ms < self.start_ms:
            raise InvalidParameterValue("EndTime must not be before StartTime.")


class Archive:
    def __init__(self, queue: QueueType) -> None:
        self._queue = queue
        self._record = queue.record
        self._store = queue.store

    def require(self) -> None:
        if not self._record.archive_s:
            raise UnsupportedOperation(
                f"The queue {self._queue.name} has no archive. Set ArchiveSeconds to start one."
            )

    async def find(self, stored_id: str) -> ArchivedMessage | None:
        if not (self._record.archive_s and (entry := await self.entry_of(stored_id))):
            return None
        log = await read_log(self._store, self._record, entry.key.sort, with_copies=True)
        messages = kept_messages(self._record, entry, log)
        return next((each for each in messages if each.stored_id == stored_id), None)

    async def stored_id_of(self, original_id: str) -> str | None:
        """A dead letter keeps its message id. This returns the id under which it is archived."""
        key = entries.alias_key(self._record, original_id)
        alias = await self._store.get(key) if self._record.archive_s else None
        return alias[STORED_ID] if alias else None

    async def entry_of(self, stored_id: str) -> Entry | None:
        key = entries.entry_key(self._record, entries.sort_of(stored_id))
        if not entries.is_fifo_id(stored_id):
            return await self.entry_at(key.sort)
        stem, number = entries.position_of(stored_id)
        after = f"{stem}.{number - 1:03x}" if number else stem
        page = await self._store.read(*key[:2], after=after, before=f"{stem}~", limit=1)
        found = (Entry(self._record, key._replace(sort=sort), item) for sort, item in page)
        return next((each for each in found if each.slot_of(stored_id) is not None), None)

    async def entry_at(self, sort: str) -> Entry | None:
        key = entries.entry_key(self._record, sort)
        item = await self._store.get(key)
        return Entry(self._record, key, item) if item else None

    async def kept_in(self, entry: Entry) -> list[ArchivedMessage]:
        log = await read_log(self._store, self._record, entry.key.sort)
        return kept_messages(self._record, entry, log)

    async def read_contents(self, messages: Sequence[StoredMessage]) -> list[Content | None]:
        """None stands for a message that has been erased since its entry was read."""
        try:
            places = [(each.content_row, each.slot) for each in messages]
            return [*map(Content.unpack, await self._queue.bodies.fetch_all(places))]
        except BodyMissing:
            if len(messages) > 1:
                return [(await self.read_contents([each]))[0] for each in messages]
            if await Archive(await self._queue.refreshed()).find(messages[0].stored_id):
                raise
            return [None]

    async def iterate(self, period: Period, start: Cursor | None) -> Entries:
        """The messages of a period, oldest first, from `start` on."""
        after, before = self._bounds(period)
        if start:
            # The range starts just before a partly read entry, so that the entry is read again.
            after = max(after, start.sort if start.position is None else _just_before(start.sort))
        async with aclosing(self._merged(after, before)) as pages:
            async for page in pages:
                kept = await gather_all([self.kept_in(entry) for entry in page])
                for entry, messages in zip(page, kept, strict=True):
                    sort = entry.key.sort
                    seen = start.position if start and start.sort == sort else None
                    for message in messages if period.includes(entry.archived_ms) else ():
                        if seen is None or message.slot > seen:
                            yield Cursor(0, sort, message.slot), message
                    yield Cursor(0, sort), None

    async def estimate_count(self, period: Period) -> int:
        """It counts up to a page of each shard, and assumes the same rate after that."""
        after, before = self._bounds(period)

        async def count_shard(shard: int) -> float:
            page = await self.read_shard(shard, after, before, MAX_PAGE_ENTRIES)
            count = sum(len(each.slots) for each in page if period.includes(each.archived_ms))
            if len(page) < MAX_PAGE_ENTRIES:
                return count
            first_ms, last_ms = page[0].due_ms, page[-1].due_ms
            # A page is taken to span at least a second, or one burst would inflate the estimate.
            return count * max(1, (period.end_ms - first_ms) / max(1_000, last_ms - first_ms))

        return round(sum(await gather_all([count_shard(shard) for shard in range(SHARDS)])))

    async def read_shard(self, shard: int, after: str, before: str, limit: int) -> list[Entry]:
        partition = entries.shard_partition(self._record, shard)
        items = await self._store.read(
            Table.MESSAGES, partition, after=after, before=before, limit=limit
        )
        return [Entry(self._record, Key(Table.MESSAGES, partition, s), item) for s, item in items]

    def _bounds(self, period: Period) -> tuple[str, str]:
        oldest_ms = self._record.archive_cutoff_ms - LIFETIME_S * 1000
        # The key of a message that had no delay is a second before it was sent.
        start_ms = max(period.start_ms, oldest_ms, CLOCK_BOUND_MS) - CLOCK_BOUND_MS
        return time_bound(start_ms), time_bound(period.end_ms)

    async def _merged(self, after: str, before: str) -> AsyncGenerator[list[Entry], None]:
        """The entries of all shards in order of their keys, a few at a time."""
        limits, buffers = [FIRST_PAGE_ENTRIES] * SHARDS, [deque[Entry]() for _ in range(SHARDS)]
        heap: list[tuple[str, int]] = []

        async def refill(shard: int, after: str) -> None:
            page = await self.read_shard(shard, after, before, limits[shard])
            buffers[shard] += page
            is_last = len(page) < limits[shard]
            limits[shard] = 0 if is_last else min(MAX_PAGE_ENTRIES, 4 * limits[shard])
            if page:
                heapq.heappush(heap, (page[0].key.sort, shard))

        await gather_all([refill(shard, after) for shard in range(SHARDS)])
        while heap:
            ready: list[Entry] = []
            while heap and len(ready) < LOGS_AT_ONCE:
                sort, shard = heapq.heappop(heap)
                ready.append(buffers[shard].popleft())
                if buffers[shard]:
                    heapq.heappush(heap, (buffers[shard][0].key.sort, shard))
                elif limits[shard]:
                    await refill(shard, sort)
            yield ready
            await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.


def _just_before(sort: str) -> str:
    return f"{sort[:-1]}{chr(ord(sort[-1]) - 1)}}}" if sort else ""
