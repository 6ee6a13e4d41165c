"""Deleting the items that belong to a purged, deleted or expired queue."""

import re
from collections.abc import Callable
from functools import partial

from rowq.engine.base.clock import CLOCK_ERROR_MS, Clock
from rowq.engine.base.concurrency import gather_in_chunks
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.queues import group_overrides
from rowq.engine.queues.repository import QueueRepository
from rowq.store import Delete, Key, NewerFormat, Table

PAGE_KEYS = 200
SHARED_PAGE_KEYS = 1_000
DELETES_AT_ONCE = 50
# Other processes may use a queue's old settings for a second, and a call may take some more.
GRACE_MS = 60_000

_PARTITION = re.compile(r"([^#]+)#(archive#)?([0-9a-f]+)#")


class Epochs:
    """Judges epochs by one reading of each record. Use it for one page, once that is read."""

    def __init__(self, queues: QueueRepository, clock: Clock, *, shared: bool) -> None:
        self._queues = queues
        self._clock = clock
        self._shared = shared
        self._records: dict[str, Queue | None] = {}
        self._unreadable: set[str] = set()

    async def current(self, name: str, epoch: int) -> Queue | None:
        queue = await self._record(name)
        return queue if queue and queue.exists and queue.epoch == epoch else None

    async def has_ended(self, name: str, epoch: int) -> bool:
        queue, now_ms = await self._record(name), self._clock.now_ms()
        if queue is None:
            # A record outlives its queue by this long. Sooner than that, it has been mislaid.
            return name not in self._unreadable and epoch + LIFETIME_S < now_ms // 1000
        if queue.epoch > epoch:
            ended_ms = max(queue.created_ms, queue.purged_ms)
        elif queue.epoch == epoch and queue.deleted_ms:
            ended_ms = queue.deleted_ms
        else:
            # A call that has just found the queue alive may be about to record its use.
            is_idle = queue.epoch == epoch and not queue.exists
            return is_idle and queue.read_ms - queue.end_ms >= 4 * CLOCK_ERROR_MS
        return not self._shared or abs(now_ms - ended_ms) >= GRACE_MS

    async def has_dropped_overrides(self, name: str, overrides_epoch: int) -> bool:
        """The overrides of a queue's groups outlast a purge, but not the queue."""
        queue = await self._record(name)
        is_theirs = queue and queue.overrides_epoch == overrides_epoch
        return await self.has_ended(name, queue.epoch if queue and is_theirs else overrides_epoch)

    async def with_archive(self, name: str, epoch: int) -> Queue | None:
        """The queue, if this is the epoch of its archive."""
        queue = await self._record(name)
        is_current = queue and queue.exists and queue.archive_s and queue.archive.epoch == epoch
        return queue if is_current else None

    async def archive_has_ended(self, name: str, epoch: int) -> bool:
        if (queue := await self._record(name)) is None:
            return await self.has_ended(name, epoch)
        if queue.archive_s and queue.archive.epoch <= epoch:
            return await self.has_ended(name, queue.epoch)
        ended_ms = max(queue.created_ms, queue.archive.changed_ms)
        return not self._shared or abs(self._clock.now_ms() - ended_ms) >= GRACE_MS

    async def _record(self, name: str) -> Queue | None:
        if name not in self._records:
            try:
                self._records[name] = await self._queues.read(name)
            except NewerFormat:  # The inspection job reports it. Its data is not ours to judge.
                self._records[name] = None
                self._unreadable.add(name)
        return self._records[name]


async def erase_page(
    store: RetryingStore,
    epochs: Epochs,
    table: Table,
    after: Key | None,
    on_current: Callable[[Queue, Key], None] | None,
) -> Key | None:
    """Returns where to go on from. `on_current` is shown the items of the queues that live on."""
    is_shared = store.traits.shared
    limit = SHARED_PAGE_KEYS if is_shared else PAGE_KEYS
    keys, resume = await store.retry(lambda: store.once.scan_keys(table, after=after, limit=limit))
    ended = []
    for key in keys:
        overrides = group_overrides.PARTITION.fullmatch(key.partition)
        if overrides and await epochs.has_dropped_overrides(overrides[1], int(overrides[2], 16)):
            ended.append(key)
        if not (owner := _PARTITION.match(key.partition)):
            continue
        name, is_archive, epoch = owner[1], owner[2], int(owner[3], 16)
        if await (epochs.archive_has_ended if is_archive else epochs.has_ended)(name, epoch):
            ended.append(key)
        elif on_current and not is_archive and (queue := await epochs.current(name, epoch)):
            on_current(queue, key)
        elif key == resume and not is_shared:
            resume = Key(table, f"{owner[0]}~", "")  # The rest of this epoch stays too.
    await gather_in_chunks([partial(store.write, Delete(key)) for key in ended], DELETES_AT_ONCE)
    return resume
