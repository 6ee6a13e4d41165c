"""Reading, caching and changing queues' records."""

import logging
from collections.abc import Callable
from random import Random

from cachetools import LRUCache

from rowq.engine.base.background_errors import BackgroundErrors
from rowq.engine.base.clock import Clock
from rowq.engine.base.clock_watch import ClockWatch
from rowq.engine.base.compare_and_swap import compare_and_swap
from rowq.engine.base.errors import QueueDoesNotExist, TryAgain
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.model.queue import REVISION, Queue
from rowq.engine.model.validation import QUEUE_NAME
from rowq.engine.queues import guards, record_format
from rowq.engine.queues.index import index_writes
from rowq.store import Conflict, Key, Put, StoreError, Table, Throttled, Uncertain

CACHE_MS = 1_000
CACHED_QUEUES = 10_000
MAX_ATTEMPTS = 8
REFUSED_MS = 60_000

log = logging.getLogger(__name__)


class QueueRepository:
    def __init__(
        self,
        store: RetryingStore,
        clock: Clock,
        rng: Random,
        errors: BackgroundErrors,
        clock_watch: ClockWatch,
    ) -> None:
        self._errors = errors
        self._clock_watch = clock_watch
        self._store = store
        self._clock = clock
        self._rng = rng
        self._cache: LRUCache[str, Queue] = LRUCache(CACHED_QUEUES)
        self._refused_until_ms = 0

    async def get(self, name: str) -> Queue:
        return self.cached(name) or await self.fresh(name)

    async def fresh(self, name: str) -> Queue:
        return _existing(await self.read(name))

    async def find(self, name: str, *, fresh: bool = False) -> Queue | None:
        queue = (not fresh and self.cached(name)) or await self.read(name)
        return queue if queue and queue.exists else None

    async def change(self, name: str, edit: Callable[[Queue], Queue]) -> Queue:
        return await self.replace(name, lambda current: edit(_existing(current)))

    async def try_change(self, name: str, edit: Callable[[Queue], Queue]) -> bool:
        """For a maintenance change, which must not fail the request that happens to make it.

        Returns False if the store refuses the write, as it does to a direct client's role. The
        change is then left to the background job.
        """
        if 0 < self._refused_until_ms - self._clock.now_ms() <= REFUSED_MS:
            return False
        try:
            await self.change(name, edit)
        except QueueDoesNotExist:
            pass
        except (Throttled, Conflict, Uncertain, TryAgain) as failure:
            self._errors.report(name, "update the queue's record", failure)
        except StoreError as refusal:
            log.info("Leaving a change to queue %s to the background job: %s", name, refusal)
            # A role that may not write records would otherwise try again with every send.
            self._refused_until_ms = self._clock.now_ms() + REFUSED_MS
            return False
        return True

    async def replace(self, name: str, make: Callable[[Queue | None], Queue]) -> Queue:
        """Store `make(current)`. The current record may be missing, or a deleted queue's."""

        async def attempt() -> Queue:
            current = await self.read(name)
            wanted = make(current)
            if current and wanted == current:
                # What was read may not be on disk yet, and an empty transaction waits until it is.
                await self._store.transact([])
                return current
            return await self._write(current, wanted)

        return await compare_and_swap(
            attempt, what="the queue's settings", max_attempts=MAX_ATTEMPTS, pause=self._store.pause
        )

    async def outlast_caches(self) -> None:
        """Wait until every process's cached copy of a record is newer than the last write."""
        if self._store.traits.shared:
            await self._clock.sleep(CACHE_MS)

    def cached(self, name: str) -> Queue | None:
        """The record as it was at most `CACHE_MS` ago. A queue's absence is never cached."""
        queue = self._cache.get(name)
        if queue and queue.exists and 0 <= self._clock.now_ms() - queue.read_ms < CACHE_MS:
            return queue
        return None

    async def read(self, name: str) -> Queue | None:
        """The record as it is now, which may be a deleted queue's."""
        if not QUEUE_NAME.fullmatch(name):
            return None
        read_ms = self._clock.now_ms()
        self._clock_watch.observe(read_ms)
        item = await self._store.get(record_key(name))
        if item is None:
            return None
        cached = self._cache.get(name)
        known = cached and cached.revision == item.get(REVISION) and cached.known_ms
        now_ms = self._clock.now_ms()
        known_ms = min(known, now_ms) if known else now_ms
        return self._remember(record_format.from_item(item, read_ms=read_ms, known_ms=known_ms))

    async def _write(self, current: Queue | None, wanted: Queue) -> Queue:
        item = record_format.to_item(wanted, revision=f"{self._rng.getrandbits(64):x}")
        put = Put(record_key(wanted.name), item, guards.record_is_unchanged(current))
        read_ms = self._clock.now_ms()
        await self._store.transact([put, *index_writes(current, wanted)])
        return self._remember(
            record_format.from_item(item, read_ms=read_ms, known_ms=self._clock.now_ms())
        )

    def _remember(self, queue: Queue) -> Queue:
        self._cache[queue.name] = queue
        return queue


def record_key(name: str) -> Key:
    return Key(Table.QUEUES, f"{name}#", "record")


def _existing(queue: Queue | None) -> Queue:
    if queue is None or not queue.exists:
        raise QueueDoesNotExist
    return queue


def is_known_everywhere(queue: Queue, now_ms: int) -> bool:
    """Whether every process's cache has had to read this revision of the record."""
    return now_ms - queue.known_ms >= CACHE_MS
