"""A process's copy of the jobs' records, ordered by when each is next due.

An index in the store would have to move an entry at each occurrence, which would cost more than
the message does. This copy may be stale, because every write checks the record's revision.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from rowq.engine.base.background_errors import BackgroundErrors
from rowq.engine.base.clock import Clock, is_future
from rowq.engine.base.concurrency import gather_in_chunks
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.cron.records import (
    CONTENT,
    DIGEST,
    SHARDS,
    VERSION,
    VERSIONS,
    JobId,
    Record,
    shard_partition,
)
from rowq.store import ConditionFailed, Table

PAGE_RECORDS = 1_000
READS_AT_ONCE = 16
# A range read can see one write of a transaction and miss another. So a shard whose version has
# changed is read a second time, once that transaction must be over.
SECOND_READ_MS = 20_000
# To reread more than this many records of a shard, it is quicker to read the whole shard.
MAX_SINGLE_READS = 4


class Timetable:
    def __init__(self, store: RetryingStore, clock: Clock, errors: BackgroundErrors) -> None:
        self._errors = errors
        self._store = store
        self._clock = clock
        self._shards: dict[str, dict[JobId, Record]] = defaultdict(dict)
        self._versions: dict[str, str] = {}
        self._first_read_ms: dict[str, int] = {}
        # An entry of the heap counts only if it has the time that `_due_ms` gives for its job.
        self._due_ms: dict[JobId, int] = {}
        self._heap: list[tuple[int, JobId]] = []
        self._latest_ms = 0

    def __iter__(self) -> Iterator[Record]:
        return (record for shard in self._shards.values() for record in shard.values())

    def get(self, job: JobId) -> Record | None:
        return self._shards[job.shard].get(job)

    async def refresh(self) -> None:
        """Catch up with puts and deletes. If there were none, this is one read."""
        items = await self._store.read(Table.QUEUES, VERSIONS, limit=SHARDS + 1)
        reads = [
            partial(self._read_version, shard, item[VERSION])
            for shard, item in items
            if self._versions.get(shard) != item[VERSION] or self._needs_second_read(shard)
        ]
        await gather_in_chunks(reads, READS_AT_ONCE)
        if is_future(self._latest_ms, self._clock.now_ms()):
            self._latest_ms = 0  # The clock has gone back.
            for record in list(self):
                self.put(record)

    async def reread(self, jobs: Sequence[JobId]) -> None:
        by_shard: dict[str, list[JobId]] = defaultdict(list)
        for job in jobs:
            by_shard[job.shard].append(job)
        reads = []
        for shard, in_shard in by_shard.items():
            if len(in_shard) > MAX_SINGLE_READS:
                reads.append(partial(self._read_shard, shard))
            else:
                reads += [partial(self.read, job) for job in in_shard]
        await gather_in_chunks(reads, READS_AT_ONCE)

    async def read(self, job: JobId) -> None:
        if record := await read_record(self._store, job):
            self.put(record)
        else:
            self.remove(job)

    def put(self, record: Record, *, retry_ms: int = 0) -> None:
        """With `retry_ms`, the job is next due at that time."""
        job, progress = record.id, record.progress
        self._shards[job.shard][job] = record
        if record.terms.paused:
            self._due_ms.pop(job, None)
            return
        now_ms = self._clock.now_ms()
        self._latest_ms = max(self._latest_ms, now_ms)
        due_ms = retry_ms or (now_ms if progress.is_ahead_of(now_ms) else progress.next_ms)
        if self._due_ms.get(job) != due_ms:
            self._due_ms[job] = due_ms
            heapq.heappush(self._heap, (due_ms, job))
        if len(self._heap) > 2 * len(self._due_ms) + SHARDS:
            self._heap = sorted((time_ms, each) for each, time_ms in self._due_ms.items())

    def remove(self, job: JobId) -> None:
        self._shards[job.shard].pop(job, None)
        self._due_ms.pop(job, None)

    def due(self, until_ms: int) -> list[Record]:
        """The jobs that are due by then. It visits only that part of the heap."""
        found: dict[JobId, Record] = {}
        self.next_ms()
        places = [0]
        while places:
            place = places.pop()
            if place < len(self._heap) and self._heap[place][0] <= until_ms:
                due_ms, job = self._heap[place]
                if self._due_ms.get(job) == due_ms:
                    found[job] = self._shards[job.shard][job]
                places += (2 * place + 1, 2 * place + 2)
        return list(found.values())

    def next_ms(self) -> int | None:
        while self._heap and self._due_ms.get(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def _needs_second_read(self, shard: str) -> bool:
        read_ms = self._first_read_ms.get(shard)
        return read_ms is not None and abs(self._clock.now_ms() - read_ms) >= SECOND_READ_MS

    async def _read_version(self, shard: str, version: str) -> None:
        await self._read_shard(shard)
        self._first_read_ms.pop(shard, None)
        if self._store.traits.shared and self._versions.get(shard) != version:
            self._first_read_ms[shard] = self._clock.now_ms()
        self._versions[shard] = version

    async def _read_shard(self, shard: str) -> None:
        gone = set(self._shards[shard])
        after: str | None = ""
        while after is not None:
            await self._store.wait_for_turn()
            items, after = await self._store.range(
                Table.QUEUES, shard_partition(shard), after=after, before="~", limit=PAGE_RECORDS
            )
            for sort, item in items:
                try:
                    record = Record.of(sort, item)
                except (KeyError, ValueError) as error:
                    # A later release may have written it. It must not stop the other jobs.
                    self._errors.report(sort.partition(" ")[0], f"read the cron job {sort}", error)
                    continue
                gone.discard(record.id)
                if record != self._shards[shard].get(record.id):
                    self.put(record)
        for job in gone:
            self.remove(job)


async def read_record(store: RetryingStore, job: JobId) -> Record | None:
    key = job.record_key
    item = await store.get(key)
    return Record.of(key.sort, item) if item else None


async def read_content(store: RetryingStore, record: Record) -> bytes:
    """The job's packed message. Raises `ConditionFailed` if the record is out of date."""
    if record.content:
        return record.content
    item = await store.get(record.id.content_key)
    if item is None or item[DIGEST] != record.terms.digest:
        raise ConditionFailed(None)
    return bytes(item[CONTENT])
