"""Storing move tasks."""

from dataclasses import replace
from typing import Any

from rowq.engine.base.clock import Clock
from rowq.engine.base.errors import InvalidParameterValue, ResourceNotFoundException
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.core.transaction import Transaction
from rowq.engine.model import ids
from rowq.engine.model.queue import Queue
from rowq.engine.tasks.task import Task
from rowq.engine.timeline import guards
from rowq.engine.timeline.guards import TASK
from rowq.store import EXPIRES, ConditionFailed, Delete, Item, Key, Put, Table

# One item for each queue that has a task under way. It lies outside every queue's prefix.
_UNDER_WAY = "#moves"
# One item for each task that started lately, other than a dry run, newest first.
_RECENT = "#moves#recent"
_SOURCE = "source"
RECENT_S = 86_400
_MAX_READ = 10_000
_MAX_RECENT = 1_000
# Release 0.1.0 moves messages without recording where their payloads are needed, and drops this.
_TRACKS_PAYLOADS = "tracks_payloads"


class TaskRepository:
    def __init__(self, store: RetryingStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    async def create(self, task: Task) -> Task:
        task = replace(task, stored={_TRACKS_PAYLOADS: 1})
        claim = Put(_under_way_key(task.source), {TASK: task.id}, guards.no_task_is_running())
        writes = [claim, Put(_key(task.source, task.id), task.to_item(task.started_ms))]
        if not task.order.dry_run:
            expires_s = task.started_ms // 1000 + RECENT_S
            item: Item = {_SOURCE: task.source, TASK: task.id, EXPIRES: expires_s}
            writes.append(Put(_recent_key(task.id), item))
        try:
            await self._store.transact(writes)
        except ConditionFailed:
            raise InvalidParameterValue(
                "There is already a task running. Only one active task is allowed for a source "
                "queue arn at a given time."
            ) from None
        return task

    async def read(self, source: str, task_id: str) -> Task:
        item = await self._store.get(_key(source, task_id)) if ids.is_message_id(task_id) else None
        if item is None:
            raise ResourceNotFoundException("Task does not exist.")
        return Task.from_item(item)

    def update(self, transaction: Transaction, task: Task, **changes: Any) -> Task:
        """The commit fails if the task has changed since it was read."""
        updated = replace(task, **changes, revision=task.revision + 1)
        item = updated.to_item(self._clock.now_ms())
        transaction.write(
            Put(_key(task.source, task.id), item, guards.task_is_unchanged(task.revision))
        )
        if not updated.is_under_way:
            transaction.write(Delete(_under_way_key(task.source)))
        return updated

    async def latest(self, source: Queue, limit: int) -> list[Task]:
        items = await self._store.read(Table.QUEUES, _partition(source.name), limit=limit)
        tasks = (Task.from_item(item) for _, item in items)
        return [task for task in tasks if task.started_ms >= source.created_ms - 1_000]

    async def under_way(self) -> list[tuple[str, str]]:
        items = await self._store.read(Table.QUEUES, _UNDER_WAY, limit=_MAX_READ)
        return [(source, item[TASK]) for source, item in items]

    async def recent(self) -> list[tuple[str, str]]:
        items = await self._store.read(Table.QUEUES, _RECENT, limit=_MAX_RECENT)
        now_s = self._clock.now_ms() // 1000
        return [(item[_SOURCE], item[TASK]) for _, item in items if item[EXPIRES] > now_s]

    async def may_have_moved_untracked(self, source: str) -> bool:
        """Whether release 0.1.0 has run any part of a recent task from this queue."""
        items = await self._store.read(Table.QUEUES, _partition(source), limit=_MAX_READ)
        return any(_TRACKS_PAYLOADS not in item for _, item in items)


def _partition(source: str) -> str:
    return f"{source}#moves"


def _key(source: str, task_id: str) -> Key:
    return Key(Table.QUEUES, _partition(source), _newest_first(task_id))


def _recent_key(task_id: str) -> Key:
    return Key(Table.QUEUES, _RECENT, _newest_first(task_id))


def _newest_first(task_id: str) -> str:
    return f"{2**128 - 1 - int(task_id.replace('-', ''), 16):032x}"


def _under_way_key(source: str) -> Key:
    return Key(Table.QUEUES, _UNDER_WAY, source)
