"""An entry of the archive as it is stored: a copy of up to ten messages that were sent together.

An entry is written once and never changed. Its key follows from the id of any of its messages, so
a lookup needs no index. Its sort key starts with a time, so a period is a range.
"""

import zlib

from rowq.engine.base.limits import MAX_BATCH
from rowq.engine.model import ids
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.rows import Row
from rowq.store import Item, Key, Table

# DynamoDB does not split a partition whose keys only increase, so entries are hashed over these.
SHARDS = 32

# When the messages were first due. A period selects messages by this time.
ARCHIVED = "a"
# When the retention that applied at the send would have ended.
EXPIRY = "e"
QUEUE_EPOCH = "q"
# The random part of the name of its blob, if it has one.
BODY_ID = "i"
# For each slot: a dead letter's original id.
KNOWN_AS = tuple(f"k{slot}" for slot in range(MAX_BATCH))
# For each slot: the id of the earlier message of this queue that was replayed or redriven as it.
COPY_OF = tuple(f"c{slot}" for slot in range(MAX_BATCH))
# An attribute of the alias, which is the item that finds a dead letter by its original id.
STORED_ID = "i"

_SEQUENCES_PER_MS = 1_000


def prefix(queue: Queue) -> str:
    return f"{queue.name}#archive#{queue.archive.epoch:x}#"


def shard_partition(queue: Queue, shard: int) -> str:
    return f"{prefix(queue)}{shard}"


def alias_key(queue: Queue, original_id: str) -> Key:
    return Key(Table.MESSAGES, prefix(queue) + original_id, "alias")


def is_fifo_id(message_id: str) -> bool:
    return message_id[14] == "8"


def position_of(message_id: str) -> tuple[str, int]:
    """Split an id into the stem that its entry's messages share, and its number among them.

    On a standard queue those are the row's id and the slot. On a FIFO queue, the stem is the
    millisecond and the group, and the number is the microsecond.
    """
    if not is_fifo_id(message_id):
        return ids.row_and_slot(message_id)
    group, sequence = ids.group_and_sequence(message_id)
    sent_ms, number = divmod(sequence, _SEQUENCES_PER_MS)
    return f"{sent_ms:012x}{group}", number


def sort_of(last_message_id: str) -> str:
    """A group can have several entries in one millisecond. They sort by their last message."""
    stem, number = position_of(last_message_id)
    return f"{stem}.{number:03x}" if is_fifo_id(last_message_id) else stem


def entry_key(queue: Queue, sort: str) -> Key:
    shard = zlib.crc32(sort.partition(".")[0].encode()) % SHARDS
    return Key(Table.MESSAGES, shard_partition(queue, shard), sort)


def body_key(queue: Queue, sort: str, body_id: str) -> Key:
    """`Bodies` names the entry's blob after this key. No item is stored under it."""
    return Key(Table.MESSAGES, f"{prefix(queue)}{sort}#", body_id)


class Entry(Row):
    __slots__ = ("content_row",)

    def __init__(self, queue: Queue, key: Key, item: Item) -> None:
        super().__init__(key, item)
        self.content_row = Row(body_key(queue, key.sort, item.get(BODY_ID, "0")), item)

    @property
    def archived_ms(self) -> int:
        return int(self.item[ARCHIVED])

    def sequence(self, slot: int) -> int:
        """A FIFO message's sequence number. Otherwise 0."""
        _, _, last = self.key.sort.partition(".")
        later = len(self.slots) - 1 - slot
        return self.due_ms * _SEQUENCES_PER_MS + int(last, 16) - later if last else 0

    def stored_id(self, slot: int) -> str:
        stem = self.key.sort.partition(".")[0]
        if sequence := self.sequence(slot):
            return ids.fifo_message_id(stem[-ids.GROUP_DIGITS :], sequence)
        return ids.message_id(stem, slot)

    def slot_of(self, stored_id: str) -> int | None:
        return next((slot for slot in self.slots if self.stored_id(slot) == stored_id), None)
