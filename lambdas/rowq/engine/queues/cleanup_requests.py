"""Asking the background job to do for a queue what a request has no time or no right to do.

A request is only a hint: the job decides from the queue's own data what needs doing.
"""

from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from cachetools import LRUCache

from rowq.engine.base.background_errors import BackgroundErrors
from rowq.engine.base.clock import Clock
from rowq.engine.base.retrying_store import RetryingStore
from rowq.store import EXPIRES, ConditionFailed, Delete, Equals, Key, Table, Update

PARTITION = "#jobs#cleanup"
# One process repeats a request no sooner than this.
REPEAT_MS = 10_000
LIFETIME_S = 7 * 86_400
MAX_PENDING = 1_000
_VERSION = "v"


class Need(StrEnum):
    # Park leased rows, remove expired ones and move exhausted ones to the dead-letter queue.
    CLEAN_UP = "clean_up"
    REMOVE_EXPIRED = "remove_expired"
    CORRECT_DATES = "redate"
    MORE_LANES = "more_lanes"
    TENANT_LANES = "tenant_lanes"


class Request(NamedTuple):
    queue_name: str
    needs: list[Need]
    version: int


class CleanupRequests:
    def __init__(self, store: RetryingStore, clock: Clock, errors: BackgroundErrors) -> None:
        self._store = store
        self._clock = clock
        self._errors = errors
        self._asked_ms: LRUCache[tuple[str, Need], int] = LRUCache(MAX_PENDING)

    async def add(self, queue_name: str, need: Need) -> None:
        now_ms = self._clock.now_ms()
        if abs(now_ms - self._asked_ms.get((queue_name, need), -REPEAT_MS)) < REPEAT_MS:
            return
        self._asked_ms[queue_name, need] = now_ms
        assign = {need.value: 1, EXPIRES: now_ms // 1000 + LIFETIME_S}
        writing = self._store.write(Update(_key(queue_name), assign, add={_VERSION: 1}))
        await self._errors.attempt(queue_name, "ask for background clean-up", writing)

    async def renew(self, queue_name: str, need: Need) -> None:
        """For a need that has arisen anew, however recently it was last asked for."""
        self._asked_ms.pop((queue_name, need), None)
        await self.add(queue_name, need)

    async def pending(self) -> list[Request]:
        items = await self._store.read(Table.QUEUES, PARTITION, limit=MAX_PENDING)
        return [
            Request(name, [need for need in Need if need in item], item.get(_VERSION, 0))
            for name, item in items
        ]

    async def finish(self, request: Request) -> None:
        """A request that has been repeated meanwhile stays, and is served again."""
        for need in request.needs:
            self._asked_ms.pop((request.queue_name, need), None)
        unchanged = Equals(_VERSION, request.version) if request.version else None
        with suppress(ConditionFailed):
            await self._store.write(Delete(_key(request.queue_name), unchanged))


def _key(queue_name: str) -> Key:
    return Key(Table.QUEUES, PARTITION, queue_name)
