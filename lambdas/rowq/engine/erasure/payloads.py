"""Erasing the large payloads that no message points to any more."""

from collections.abc import Awaitable
from functools import partial

from rowq.engine.archive.reader import Archive
from rowq.engine.base.background_errors import BackgroundErrors
from rowq.engine.base.clock import Clock
from rowq.engine.base.concurrency import gather_in_chunks
from rowq.engine.base.errors import TryAgain
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.core.queue_type import OpenQueue
from rowq.engine.erasure import epochs
from rowq.engine.model import ids
from rowq.engine.operations.dead_letter import stored_id_of
from rowq.engine.operations.payload_references import (
    KNOWN_AS,
    LINK,
    REFERENCE,
    partition_of,
    state_key,
)
from rowq.engine.queues.repository import QueueRepository
from rowq.engine.tasks.repository import TaskRepository
from rowq.engine.timeline import guards
from rowq.engine.timeline.guards import ERASED, LAST_SEND
from rowq.store import EXPIRES, ConditionFailed, Delete, Item, Key, Put, Table
from rowq.store.payloads import DAYS, UNSENT_DAYS, Payload, Payloads

PAGE_PAYLOADS = 1_000
PAYLOADS_AT_ONCE = 25
# A payload with more references than this in one queue is left to its lifetime.
MAX_REFERENCES = 10_000
LOCAL_GRACE_MS = 20_000
# An archived payload gets its next lifetime this long before the present one would end.
RENEWAL_DAYS = 20


class PayloadEraser:
    def __init__(
        self,
        store: RetryingStore,
        queues: QueueRepository,
        clock: Clock,
        errors: BackgroundErrors,
        open_queue: OpenQueue,
        payloads: Payloads,
    ) -> None:
        self._store = store
        self._queues = queues
        self._clock = clock
        self._errors = errors
        self._open_queue = open_queue
        self._payloads = payloads

    async def erase_page(self, after: str) -> str | None:
        """Returns where to go on from."""

        def attempt(payload: Payload) -> Awaitable[object]:
            return self._errors.attempt(
                payload.queue, "erase a payload", self._erase_if_unneeded(payload)
            )

        keys = await self._payloads.list(after=after, limit=PAGE_PAYLOADS)
        payloads = filter(None, map(Payload.at_key, keys))
        await gather_in_chunks([partial(attempt, each) for each in payloads], PAYLOADS_AT_ONCE)
        return keys[-1] if len(keys) == PAGE_PAYLOADS else None

    async def _erase_if_unneeded(self, payload: Payload) -> None:
        key = state_key(payload)
        if (state := await self._store.get(key)) is None:
            return
        items = await self._read_references(payload)
        if ERASED not in state:
            try:
                if items is None or await self._is_archived(payload, items):
                    return
                if await self.is_needed(payload, items):
                    return
                # A message that moved while they were checked has left a new reference.
                if items != await self._read_references(payload):
                    return
                # The mark stays for as long as a send of the payload would be accepted.
                erased = {ERASED: 1, EXPIRES: self._clock.now_ms() // 1000 + UNSENT_DAYS * 86_400}
                await self._store.write(
                    Put(key, erased, guards.payload_was_not_sent_again(state[LAST_SEND]))
                )
            except (ConditionFailed, TryAgain):  # It is in use. The next round looks again.
                return
        await self._payloads.erase(payload)
        for each in items or {}:
            await self._store.write(Delete(each))

    async def _read_references(self, payload: Payload) -> dict[Key, Item] | None:
        """The references and links in each queue that the payload reached. None if too many."""
        items, names = dict[Key, Item](), [payload.queue]
        for name in names:
            partition = partition_of(name, payload)
            page = await self._store.read(
                Table.MESSAGES, partition, before="r", limit=MAX_REFERENCES
            )
            if len(page) == MAX_REFERENCES:
                return None
            items |= {Key(Table.MESSAGES, partition, sort): item for sort, item in page}
            names += [sort[1:] for sort, _ in page if sort[0] == LINK and sort[1:] not in names]
        return items

    async def _is_archived(self, payload: Payload, items: dict[Key, Item]) -> bool:
        """If an archive has one of its messages, its lifetime is extended before that ends."""
        for key in items:
            name = key.partition.partition("#")[0]
            record = await self._queues.find(name) if key.sort[0] == REFERENCE else None
            if record and await Archive(self._open_queue(record)).find(key.sort[1:]):
                age_days = (self._clock.now_ms() // 1000 - payload.created_s) // 86_400
                days = next((each for each in DAYS if each > age_days + RENEWAL_DAYS), DAYS[-1])
                # A send gives it the second lifetime at least.
                if days > DAYS[1]:
                    await self._payloads.keep(payload, days)
                return True
        return False

    async def is_needed(self, payload: Payload, items: dict[Key, Item]) -> bool:
        visited: set[str] = set()
        for key, item in items.items():
            if key.sort[0] != REFERENCE:
                continue
            name, stored_id = key.partition.partition("#")[0], key.sort[1:]
            if ids.is_grouped(ids.row_and_slot(stored_id)[0]):
                # Its group is found by a range read, which can miss part of the transaction that
                # is storing it. A get is isolated, so once it returns, all of that is there.
                await self._store.get(key)
            if await self._exists(name, stored_id, item[KNOWN_AS], visited):
                return True
        tasks = TaskRepository(self._store, self._clock)
        if any([await tasks.may_have_moved_untracked(name) for name in sorted(visited)]):
            # Nothing says where its message is now, so the payload is left to its lifetime.
            await self._store.write(Delete(state_key(payload)))
            return True
        return False

    async def _exists(self, name: str, stored_id: str, known_as: str, visited: set[str]) -> bool:
        """Look in the dead-letter queues too, as a 0.1.0 consumer leaves no reference there."""
        chain = [name]
        for each in chain:
            visited.add(each)
            if (record := await self._queues.read(each)) is None:
                continue
            queue = self._open_queue(record)
            # A call that began before a purge or a deletion can still move the message.
            grace_ms = epochs.GRACE_MS if queue.store.traits.shared else LOCAL_GRACE_MS
            if abs(queue.clock.now_ms() - max(record.purged_ms, record.deleted_ms)) < grace_ms:
                return True
            message_id = stored_id if each == name else await stored_id_of(queue, known_as)
            if record.exists and message_id and await queue.find(message_id):
                return True
            if record.redrive_policy and record.redrive_policy.target not in chain:
                chain.append(record.redrive_policy.target)
        return False
