"""How cron jobs are stored.

A job has a record, which each occurrence updates, and an item with its message. The records are
spread over shards. A shard's version changes whenever one of its jobs is put or deleted. None of
these keys starts with the queue's name, so a direct client's role can neither read nor write them.
"""

import json
import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from rowq.engine.cron import guards
from rowq.engine.cron.job import Missed
from rowq.engine.cron.progress import Progress
from rowq.engine.cron.schedule import Schedule, parse_schedule
from rowq.engine.model.queue import Queue
from rowq.engine.topics.topic import Topic
from rowq.store import Delete, Item, Key, Put, Table, Update, Write

# The versions of this many shards fit in one read unit.
SHARDS = 64
VERSIONS = "#cron#versions"
VERSION = "v"
CONTENT = "c"
DIGEST = "h"
# A message up to this size is also kept in the record, which then still fits in one write unit.
INLINE_BYTES = 400
MAX_ERROR_CHARACTERS = 300

_TERMS = "t"
_PROGRESS = "g"
_QUEUE_CREATED = "q"
_EPOCH = "e"
_ERROR = "f"


class JobId(NamedTuple):
    # The name of a queue, or a topic's `topic_target`.
    queue: str
    name: str

    @property
    def shard(self) -> str:
        return f"{zlib.crc32(' '.join(self).encode()) % SHARDS:02x}"

    @property
    def record_key(self) -> Key:
        return Key(Table.QUEUES, shard_partition(self.shard), " ".join(self))

    @property
    def content_key(self) -> Key:
        return Key(Table.QUEUES, contents_partition(self.queue), self.name)


class Terms(NamedTuple):
    expression: str
    time_zone: str
    missed: Missed
    paused: bool
    group_id: str | None
    # Identifies the message.
    digest: str

    @property
    def schedule(self) -> Schedule:
        return parse_schedule(self.expression, self.time_zone)


@dataclass(frozen=True, slots=True)
class Record:
    id: JobId
    terms: Terms
    progress: Progress
    # The packed message if it is small, and otherwise empty.
    content: bytes
    # These two describe the queue when the job was put.
    queue_created_ms: int
    epoch: int
    revision: str
    error: str = ""

    @classmethod
    def of(cls, sort: str, item: Item) -> Self:
        expression, time_zone, missed, paused, group_id = json.loads(item[_TERMS])
        cursor_ms, next_ms, sent = json.loads(item[_PROGRESS])
        return cls(
            JobId(*sort.split(" ")),
            Terms(expression, time_zone, Missed(missed), paused, group_id, item[DIGEST]),
            Progress(cursor_ms, next_ms, tuple(map(tuple, sent))),
            item.get(CONTENT, b""),
            item[_QUEUE_CREATED],
            item[_EPOCH],
            item[guards.REVISION],
            item[_ERROR],
        )

    def belongs_to(self, queue: Queue | Topic | None) -> bool:
        """A job outlives a purge, but does not pass to a new queue of the same name."""
        if queue is None or queue.created_ms != self.queue_created_ms:
            return False
        # A test's clock may stand still while the queue is deleted and created again.
        return queue.epoch == self.epoch or (isinstance(queue, Queue) and queue.purged_ms > 0)

    def changed(self, revision: str, progress: Progress, error: str = "") -> tuple[Self, Update]:
        """The record with new progress or a new error, and the write that stores it."""
        new = replace(self, revision=revision, progress=progress, error=error)
        return new, Update(
            self.id.record_key, new._state(), when=guards.job_is_unchanged(self.revision)
        )

    def putting(self, previous: "Record | None", content: bytes) -> list[Write]:
        """The record is updated and not replaced, so it keeps what a later release has added."""
        *terms, digest = self.terms
        item = {
            **self._state(),
            _TERMS: _to_json(terms),
            DIGEST: digest,
            CONTENT: self.content,
            _QUEUE_CREATED: self.queue_created_ms,
            _EPOCH: self.epoch,
        }
        unchanged = guards.job_is_unchanged(previous.revision if previous else None)
        return [
            Update(self.id.record_key, item, when=unchanged),
            Put(self.id.content_key, {CONTENT: content, DIGEST: digest}),
            self._new_version(self.revision),
        ]

    def deleting(self, version: str) -> list[Write]:
        return [
            Delete(self.id.record_key, guards.job_is_unchanged(self.revision)),
            Delete(self.id.content_key),
            self._new_version(version),
        ]

    def _state(self) -> Item:
        return {
            guards.REVISION: self.revision,
            _PROGRESS: _to_json(self.progress),
            _ERROR: self.error,
        }

    def _new_version(self, version: str) -> Put:
        return Put(Key(Table.QUEUES, VERSIONS, self.id.shard), {VERSION: version})


def shard_partition(shard: str) -> str:
    return f"#cron#jobs#{shard}"


def contents_partition(queue: str) -> str:
    return f"#cron#messages#{queue}"


def _to_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
