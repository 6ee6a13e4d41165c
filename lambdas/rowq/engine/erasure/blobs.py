"""Deleting the blobs whose messages are gone, or were never stored."""

import re
from collections.abc import Sequence
from functools import partial

from rowq.engine.base.concurrency import gather_in_chunks
from rowq.engine.base.errors import TryAgain
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.core.queue_type import OpenQueue, QueueType
from rowq.engine.erasure.epochs import Epochs
from rowq.engine.timeline.bodies import ORPHAN_AGE_MS
from rowq.engine.timeline.erasure_candidates import ErasureCandidates
from rowq.store import Blob

PAGE_BLOBS = 200
SHARED_PAGE_BLOBS = 1_000
BLOBS_AT_ONCE = 25

_NAME = re.compile(r"([^/]+/([^/]+)/([0-9a-f]+)/)([0-9a-f]{31})")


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

    def _may_await_its_row(self, queue: QueueType, blob: Blob) -> bool:
        """A body is stored before its row."""
        if self._store.traits.shared:
            return queue.clock.now_ms() - blob.written_s * 1000 < ORPHAN_AGE_MS
        return self._candidates.is_being_written(blob.name)
