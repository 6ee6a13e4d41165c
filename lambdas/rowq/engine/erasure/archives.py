"""Erasing the archived messages whose time is over, and applying a new ArchiveSeconds to the rest.

An archive that has been turned off, or whose queue is gone, is erased like any ended epoch.
"""

import json
from functools import partial

from rowq.engine.archive import entries
from rowq.engine.archive.entries import BODY_ID, KNOWN_AS, SHARDS, Entry
from rowq.engine.archive.event_log import log_keys
from rowq.engine.archive.reader import Archive
from rowq.engine.archive.writer import expires_s
from rowq.engine.base.concurrency import gather_in_chunks
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import OpenQueue, QueueType
from rowq.engine.core.transaction import MAX_WRITES
from rowq.engine.timeline.rows import time_bound
from rowq.store import EXPIRES, ConditionFailed, Delete, Exists, Key, NewerFormat, Update

PAGE_ENTRIES = 100
ENTRIES_AT_ONCE = 25
LISTED_QUEUES = 50


class ArchiveEraser:
    """On DynamoDB, TTL erases entries for free, so it reads only archives that have changed."""

    def __init__(self, context: EngineContext, open_queue: OpenQueue, since_ms: int) -> None:
        self._context = context
        self._open_queue = open_queue
        self._since_ms = since_ms

    async def erase_page(self, place: str) -> str | None:
        """A place is a queue's name, a shard and an entry. It returns where to go on from."""
        name, shard, after = json.loads(place) if place else ("", SHARDS, "")
        if shard < SHARDS and (queue := await self._with_work(name)):
            return json.dumps([name, *await self._erase_from(queue, shard, after)])
        names = await self._context.index.names(after=name, limit=LISTED_QUEUES)
        for name in names:
            if await self._with_work(name):
                return json.dumps([name, 0, ""])
        return json.dumps([name, SHARDS, ""]) if len(names) == LISTED_QUEUES else None

    async def _with_work(self, name: str) -> QueueType | None:
        try:
            record = await self._context.queues.find(name)
        except NewerFormat:  # The inspection job reports it. Its data is not ours to judge.
            return None
        if not (record and record.archive_s):
            return None
        has_changed = record.archive.changed_ms >= self._since_ms
        is_due = has_changed or self._context.store.traits.deletes_are_cheap
        return self._open_queue(record) if is_due else None

    async def _erase_from(self, queue: QueueType, first: int, after: str) -> tuple[int, str]:
        """Work on the next page that has entries. Returns the shard and entry that it reached."""
        is_local = queue.store.traits.deletes_are_cheap
        before = time_bound(queue.record.archive_cutoff_ms + 1) if is_local else "~"
        for shard in range(first, SHARDS):
            start = after if shard == first else ""
            if page := await Archive(queue).read_shard(shard, start, before, PAGE_ENTRIES):
                work = [partial(_erase_or_renew, queue, entry) for entry in page]
                await gather_in_chunks(work, ENTRIES_AT_ONCE)
                return (shard, page[-1].key.sort) if len(page) == PAGE_ENTRIES else (shard + 1, "")
        return SHARDS, ""


async def needs_archived_body(queue: QueueType, entry_sort: str, body_id: str) -> bool:
    """Whether a blob is still needed. If its entry's time is over, the entry is erased first."""
    entry = await Archive(queue).entry_at(entry_sort)
    if entry is None or entry.item.get(BODY_ID) != body_id:
        return False
    return await _erase_or_renew(queue, entry)


async def _erase_or_renew(queue: QueueType, entry: Entry) -> bool:
    """Returns whether the entry stays."""
    store, ttl_s = queue.store, expires_s(queue, entry.key.sort)
    if not await Archive(queue).kept_in(entry):
        await _erase(queue, entry)
        return False
    if entry.item[EXPIRES] != ttl_s:
        # The entry comes last, so that the next round repeats a call that was interrupted.
        for key in [*await _companions(queue, entry), entry.key]:
            try:
                await store.write(Update(key, {EXPIRES: ttl_s}, when=Exists(EXPIRES)))
            except ConditionFailed:  # It has just been erased.
                continue
    return True


async def _erase(queue: QueueType, entry: Entry) -> None:
    """The entry goes first. Without its log, it would look as if it were still in the queue."""
    store, keys = queue.store, [entry.key, *await _companions(queue, entry)]
    for start in range(0, len(keys), MAX_WRITES):
        await store.transact([Delete(key) for key in keys[start : start + MAX_WRITES]])
    await queue.bodies.discard(entry.content_row)


async def _companions(queue: QueueType, entry: Entry) -> list[Key]:
    original_ids = {entry.item[name] for name in KNOWN_AS if name in entry.item}
    aliases = [entries.alias_key(queue.record, each) for each in sorted(original_ids)]
    return [*await log_keys(queue.store, queue.record, entry.key.sort), *aliases]
