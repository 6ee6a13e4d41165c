"""A move task's record: starting, listing, cancelling and ending it."""

import json
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from typing import Any, NamedTuple

from rowq.engine.base.clock import due_after
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import InvalidParameterValue, ResourceNotFoundException
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.transaction import Transaction, atomically
from rowq.engine.model import ids
from rowq.engine.model.patterns import Pattern
from rowq.engine.model.queue import LIFETIME_S, REVISION, Queue
from rowq.engine.operations import peek as browsing
from rowq.engine.queues import index as listings
from rowq.engine.timeline import guards
from rowq.engine.timeline.guards import TASK
from rowq.store import EXPIRES, ConditionFailed, Delete, Item, Key, Put, Table

MAX_RATE = 500
MAX_IDS = 500
MAX_LISTED = 10

# One item for each queue that has a task under way. It lies outside every queue's prefix.
_UNDER_WAY = "#moves"
_MOST_UNDER_WAY = 10_000

_RECORD = "record"
# Release 0.1.0 fails on a field of the record that it does not know, so newer facts are
# attributes of the item.
_LEFT = "left"
# Release 0.1.0 moves messages without recording where their payloads are needed, and drops this.
_TRACKS_PAYLOADS = "tracks_payloads"


class Status(StrEnum):
    RUNNING = "RUNNING"
    COMPLETED = "COMPLETED"
    CANCELLING = "CANCELLING"
    CANCELLED = "CANCELLED"
    FAILED = "FAILED"


class Order(NamedTuple):
    """What a task is to move, and where."""

    # None sends each message back to the queue that it came from.
    destination: str | None = None
    per_second: int | None = None
    message_ids: list[str] | None = None
    pattern: str | None = None
    dry_run: bool = False


class Left(NamedTuple):
    """Messages that a task could not move, for one cause."""

    reason: str
    # The deleted queue that they came from, where that is the cause.
    queue: str | None
    messages: int


@dataclass(frozen=True)
class Task:
    source: str
    # A row's id made at the start, so that it tells which dead letters came later.
    id: str
    order: Order
    started_ms: int
    to_move: int
    status: Status = Status.RUNNING
    # In a dry run, those that would have been.
    moved: int = 0
    failure: str | None = None
    # How far it has come: a place in the queue, or how many of the ids have been dealt with.
    reached: str = ""
    # The rate allows the next batch from then on.
    next_ms: int = 0
    revision: int = 0
    left: tuple[Left, ...] = ()
    # The item as it was read, so that what a newer release has added is written back.
    stored: Item = field(default_factory=dict, repr=False, compare=False)

    @property
    def is_under_way(self) -> bool:
        return self.status in (Status.RUNNING, Status.CANCELLING)

    @classmethod
    def from_item(cls, item: Item) -> "Task":
        record = json.loads(item[_RECORD])
        known = {name: record[name] for name in _RECORD_FIELDS}
        known["order"] = Order(*record["order"][: len(Order._fields)])
        known["status"] = Status(record["status"])
        left = (Left(*each) for each in json.loads(item.get(_LEFT, "[]")))
        return cls(**known, left=tuple(left), stored=item)

    def to_item(self, now_ms: int) -> Item:
        record: dict[str, Any] = json.loads(self.stored.get(_RECORD, "{}"))
        newer_order = record.get("order", [])[len(Order._fields) :]
        record |= {name: getattr(self, name) for name in _RECORD_FIELDS}
        record["order"] = [*self.order, *newer_order]
        item = {**self.stored, _RECORD: json.dumps(record), REVISION: self.revision}
        if self.left:
            item[_LEFT] = json.dumps(self.left)
        if not self.is_under_way:
            item[EXPIRES] = now_ms // 1000 + LIFETIME_S
        return item


_RECORD_FIELDS = [each.name for each in fields(Task) if each.name not in ("left", "stored")]


async def start(context: EngineContext, queue_type: QueueType, source: Queue, order: Order) -> Task:
    await _check(context, source, order)
    if order.message_ids is None:
        to_move = (await queue_type.count(context, source)).visible
    else:
        order = order._replace(
            message_ids=await _in_order(context, queue_type, source, order.message_ids)
        )
        to_move = len(order.message_ids or ())
    now_ms = context.clock.now_ms()
    task_id = ids.message_id(context.ids.new(now_ms, due_ms=due_after(now_ms, 0), lane=0), 0)
    task = Task(source.name, task_id, order, now_ms, to_move, stored={_TRACKS_PAYLOADS: 1})
    try:
        await context.store.transact(
            [
                Put(_under_way(source.name), {TASK: task.id}, guards.no_task_is_running()),
                Put(_key(task.source, task.id), task.to_item(now_ms)),
            ]
        )
    except ConditionFailed:
        raise InvalidParameterValue(
            "There is already a task running. Only one active task is allowed for a source queue "
            "arn at a given time."
        ) from None
    return task


async def read(context: EngineContext, source: str, task_id: str) -> Task:
    item = await context.store.get(_key(source, task_id)) if ids.is_message_id(task_id) else None
    if item is None:
        raise ResourceNotFoundException("Task does not exist.")
    return Task.from_item(item)


async def latest(context: EngineContext, source: Queue, limit: int) -> list[Task]:
    if not 1 <= limit <= MAX_LISTED:
        raise InvalidParameterValue.of("MaxResults", limit, f"Must be from 1 to {MAX_LISTED}.")
    items = await context.store.read(Table.QUEUES, _partition(source.name), limit=limit)
    tasks = (Task.from_item(item) for _, item in items)
    return [task for task in tasks if task.started_ms >= source.created_ms - 1_000]


async def may_have_moved_untracked(context: EngineContext, source: str) -> bool:
    """Whether release 0.1.0 has run any part of a recent task from this queue."""
    items = await context.store.read(Table.QUEUES, _partition(source), limit=_MOST_UNDER_WAY)
    return any(_TRACKS_PAYLOADS not in item for _, item in items)


async def under_way(context: EngineContext) -> list[tuple[str, str]]:
    """The source and the id of each."""
    items = await context.store.read(Table.QUEUES, _UNDER_WAY, limit=_MOST_UNDER_WAY)
    return [(source, item[TASK]) for source, item in items]


async def cancel(context: EngineContext, source: str, task_id: str) -> Task:
    """Nothing is moved after this. Whoever runs the task sees it, and ends it."""

    async def build(transaction: Transaction) -> Task:
        task = await read(context, source, task_id)
        if task.status is not Status.RUNNING:
            raise InvalidParameterValue("Only active tasks can be cancelled.")
        return record(transaction, task, replace(task, status=Status.CANCELLING))

    return await atomically(context, build)


async def fail(context: EngineContext, source: str, task_id: str, reason: str) -> None:
    """End a task that nobody is running any more, unless it has ended."""

    async def build(transaction: Transaction) -> None:
        task = await read(context, source, task_id)
        if task.status is Status.RUNNING:
            record(transaction, task, replace(task, status=Status.FAILED, failure=reason))
        elif task.status is Status.CANCELLING:
            record(transaction, task, replace(task, status=Status.CANCELLED))

    await atomically(context, build)


def record(transaction: Transaction, old: Task, new: Task) -> Task:
    new = replace(new, revision=old.revision + 1)
    item = new.to_item(transaction.context.clock.now_ms())
    transaction.writes.append(
        Put(_key(new.source, new.id), item, guards.task_is_unchanged(old.revision))
    )
    if not new.is_under_way:
        transaction.writes.append(Delete(_under_way(new.source)))
    return new


async def _check(context: EngineContext, source: Queue, order: Order) -> None:
    if order.per_second is not None and not 1 <= order.per_second <= MAX_RATE:
        raise InvalidParameterValue.of(
            "MaxNumberOfMessagesPerSecond", order.per_second, f"Must be from 1 to {MAX_RATE}."
        )
    if order.message_ids is not None and not 1 <= len(order.message_ids) <= MAX_IDS:
        raise InvalidParameterValue(f"MessageIds must list from 1 to {MAX_IDS} ids.")
    browsing.check_message_ids(order.message_ids or ())
    if order.pattern is not None:
        Pattern.parse(order.pattern)
    sources = listings.sources_of(source.name)
    if not await listings.names(context.store, sources, context.clock.now_ms(), after="", limit=1):
        raise InvalidParameterValue("Source queue must be configured as a Dead Letter Queue.")
    if order.destination is not None:
        destination = await context.records.find(order.destination, fresh=True)
        if destination is None:
            raise no_such_queue("DestinationArn")
        if destination.is_fifo != source.is_fifo:
            raise InvalidParameterValue(
                "The destination must be the same type of queue as the source."
            )
        if destination.name == source.name:
            raise InvalidParameterValue("The destination must not be the source.")


def no_such_queue(parameter: str) -> ResourceNotFoundException:
    return ResourceNotFoundException(
        f"The resource that you specified for the {parameter} parameter doesn't exist."
    )


async def _in_order(
    context: EngineContext, queue_type: QueueType, source: Queue, message_ids: list[str]
) -> list[str]:
    """The ids that carry the keys of those that are there, in the order that they arrived."""
    found = await gather_all(
        [browsing.find(context, queue_type, source, each) for each in message_ids]
    )
    return sorted({each.own_id for each in found if each})


def _partition(source: str) -> str:
    return f"{source}#moves"


def _key(source: str, task_id: str) -> Key:
    newest_first = 2**128 - 1 - int(task_id.replace("-", ""), 16)
    return Key(Table.QUEUES, _partition(source), f"{newest_first:032x}")


def _under_way(source: str) -> Key:
    return Key(Table.QUEUES, _UNDER_WAY, source)
