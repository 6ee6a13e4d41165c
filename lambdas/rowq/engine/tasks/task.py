"""A move task: what it is to move, how far it has come, and how it is stored."""

import json
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, NamedTuple

from rowq.engine.model.patterns import Pattern
from rowq.engine.model.queue import LIFETIME_S, REVISION
from rowq.store import EXPIRES, Item, MissingFeature

MAX_RATE = 500
MAX_IDS = 500
MAX_LISTED = 10

_RECORD = "record"
# Release 0.1.0 fails on a field of the record that it does not know, so newer facts are
# attributes of the item.
_LEFT = "left"
# The order's first fields are stored as a list. The others are stored by name in this field, and
# only if they are set. Release 0.1.0 then fails on the task, instead of running it as a redrive.
_OPTIONS = "options"
_LISTED_FIELDS = 5


class Status(StrEnum):
    RUNNING = "RUNNING"
    COMPLETED = "COMPLETED"
    CANCELLING = "CANCELLING"
    CANCELLED = "CANCELLED"
    FAILED = "FAILED"


class Kind(StrEnum):
    REDRIVE = "REDRIVE"
    REPLAY = "REPLAY"
    # Out of a queue that is not a dead-letter queue.
    MOVE = "MOVE"
    CANCEL = "CANCEL"

    @property
    def acts_on_live_queue(self) -> bool:
        return self in (Kind.MOVE, Kind.CANCEL)


class Order(NamedTuple):
    """What a task is to move, and where."""

    # None sends each message back to the queue that it came from, or was archived in.
    destination: str | None = None
    per_second: int | None = None
    message_ids: list[str] | None = None
    pattern: str | None = None
    dry_run: bool = False
    kind: Kind = Kind.REDRIVE
    # A replay's period, and the archive that the queue had when the replay started.
    start_ms: int = 0
    end_ms: int = 0
    archive_epoch: int = 0

    def parsed_pattern(self) -> Pattern | None:
        return None if self.pattern is None else Pattern.parse(self.pattern, of_stored=True)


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
        known["order"] = _order_in(record)
        known["status"] = Status(record["status"])
        left = (Left(*each) for each in json.loads(item.get(_LEFT, "[]")))
        return cls(**known, left=tuple(left), stored=item)

    def to_item(self, now_ms: int) -> Item:
        record: dict[str, Any] = json.loads(self.stored.get(_RECORD, "{}"))
        newer_order = record.get("order", [])[_LISTED_FIELDS:]
        record |= {name: getattr(self, name) for name in _RECORD_FIELDS}
        record["order"] = [*self.order[:_LISTED_FIELDS], *newer_order]
        named = [*self.order._asdict().items()][_LISTED_FIELDS:]
        if options := {name: each for name, each in named if each != Order._field_defaults[name]}:
            record[_OPTIONS] = options
        item = {**self.stored, _RECORD: json.dumps(record), REVISION: self.revision}
        if self.left:
            item[_LEFT] = json.dumps(self.left)
        if not self.is_under_way:
            item[EXPIRES] = now_ms // 1000 + LIFETIME_S
        return item


def _order_in(record: dict[str, Any]) -> Order:
    """Ignoring a later release's kind or option could move messages that the task was not to."""
    options = record.get(_OPTIONS, {})
    kind = options.get("kind", Kind.REDRIVE)
    if unknown := options.keys() - Order._fields | {kind} - set(Kind):
        raise MissingFeature("The task", unknown)
    return Order(*record["order"][:_LISTED_FIELDS], **options)._replace(kind=Kind(kind))


_RECORD_FIELDS = [each.name for each in fields(Task) if each.name not in ("left", "stored")]
