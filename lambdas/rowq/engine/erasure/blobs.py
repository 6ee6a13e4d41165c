"""Deleting the blobs whose messages are gone, or were never stored."""

import re
from collections.abc import Sequence
from functools import partial

from rowq.engine.base.concurrency import gather_in_chunks
from rowq.engine.base.errors import TryAgain
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.core.queue_type import OpenQueue, QueueType
from rowq.engine.erasure.archives import needs_archived_body
from rowq.engine.erasure.epochs import Epochs
from rowq.engine.timeline.bodies import ORPHAN_AGE_MS
from rowq.engine.timeline.erasure_candidates import ErasureCandidates
from rowq.engine.timeline.rows import time_bound
from rowq.store import Blob

PAGE_BLOBS = 200
SHARED_PAGE_BLOBS = 1_000
BLOBS_AT_ONCE = 25

_NAME = re.compile(r"([^/]+/([^/]+)/([0-9a-f]+)/)([0-9a-f]{31})")
# After the archive's epoch come the entry's sort key, which starts with a time, and the body's id.
_ARCHIVED = re.compile(r"([^/]+/([^/]+)/archive/([0-9a-f]+)/)([0-9a-f.]{31,33})/([0-9a-f]{31})")


class BlobEraser:
    """Works on one page of blobs. Unless `thorough`, it erases only those of ended epochs."""

    def __init__(
        self,
        store: RetryingStore,
        epochs: Epochs,
        candidates: ErasureCandidates,
        open_queue: OpenQueue,
        *,
        thorough: bool,
    ) -> None:
        self._store = store
        self._epochs = epochs
        self._candidates = candidates
        self._open_queue = open_queue
        self._thorough = thorough

    async def erase_page(self, lifetime: str, after: str) -> str | None:
        """Returns where to go on from."""
        store = self._store
        limit = SHARED_PAGE_BLOBS if store.traits.shared else PAGE_BLOBS
        blobs = await store.retry(
            lambda: store.once.list_blobs(f"{lifetime}/", after=after, limit=limit)
        )
        await self.erase_unneeded(blobs)
        if len(blobs) < limit:
            return None
        if (last := _ARCHIVED.fullmatch(blobs[-1].name)) and await self._is_surely_kept(last):
            return f"{last[1]}~"  # The rest of this archive is newer.
        last = None if self._thorough else _NAME.fullmatch(blobs[-1].name)
        if last and not await self._epochs.has_ended(last[2], int(last[3], 16)):
            return f"{last[1]}~"  # The rest of this epoch stays too.
        return blobs[-1].name

    async def erase_unneeded(self, blobs: Sequence[Blob]) -> None:
        async def erase_if_unneeded(blob: Blob) -> None:
            if not await self._is_needed(blob):
                await self._store.retry(lambda: self._store.once.delete_blob(blob.name))

        await gather_in_chunks([partial(erase_if_unneeded, blob) for blob in blobs], BLOBS_AT_ONCE)

    async def _is_needed(self, blob: Blob) -> bool:
        """A dead letter or a redriven message has a copy of its body, so a blob has one owner."""
        if name := _ARCHIVED.fullmatch(blob.name):
            return await self._is_needed_by_archive(blob, name)
        if not (name := _NAME.fullmatch(blob.name)):
            return True
        queue_name, epoch, row_id = name[2], int(name[3], 16), name[4]
        if await self._epochs.has_ended(queue_name, epoch):
            return False
        if not (self._thorough and (record := await self._epochs.current(queue_name, epoch))):
            return True
        queue = self._open_queue(record)
        try:
            return self._may_await_its_row(queue, blob) or await queue.needs_body(row_id)
        except TryAgain:  # Its messages are in use. The next round looks again.
            return True

    async def _is_needed_by_archive(self, blob: Blob, name: re.Match[str]) -> bool:
        queue_name, epoch = name[2], int(name[3], 16)
        if await self._epochs.archive_has_ended(queue_name, epoch):
            return False
        record = await self._epochs.with_archive(queue_name, epoch)
        if record is None or await self._is_surely_kept(name):
            return True
        queue = self._open_queue(record)
        return self._may_await_its_row(queue, blob) or await needs_archived_body(
            queue, name[4], name[5]
        )

    async def _is_surely_kept(self, name: re.Match[str]) -> bool:
        """In a shared store, a year of blobs is too many to check, so a recent orphan waits."""
        record = await self._epochs.with_archive(name[2], int(name[3], 16))
        if record is None or not self._store.traits.shared:
            return record is not None and not self._thorough
        return name[4] > time_bound(record.archive_cutoff_ms + 1)

    def _may_await_its_row(self, queue: QueueType, blob: Blob) -> bool:
        """A body is stored before its row."""
        if self._store.traits.shared:
            return queue.clock.now_ms() - blob.written_s * 1000 < ORPHAN_AGE_MS
        return self._candidates.is_being_written(blob.name)
