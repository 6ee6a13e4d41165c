"""A limited group's pointer: a row with no messages, due when the group can next deliver.

A pointer is never changed, and says only where to look. The group's head has all of its state, so
a pointer that a crash has left behind does no harm.
"""

import zlib

from rowq.engine.base.clock import is_future
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.rows import CONTENT, SENT, Row
from rowq.store import Item, Key

# A group's rows are in a lane of their own, whose number is this plus the group's number.
FIRST_GROUP_LANE = 2**64

# A pointer has no version attribute. So if a receiver with an old copy of the queue's record
# mistakes one for an empty row, its delete fails the guard `row_is_here`.
_GROUP = "g"
_SINCE = "f"
_LIMITS = "l"


def is_pointer(item: Item) -> bool:
    return _GROUP in item


def pointer_item(queue: Queue, number: int, *, since_ms: int, now_ms: int) -> Item:
    return {_GROUP: f"{number:016x}", _SINCE: since_ms, _LIMITS: _checksum(queue), SENT: now_ms}


class GroupPointer(Row):
    """To a receiver it is a row with one slot: the group's next messages."""

    __slots__ = ("_queue",)

    def __init__(self, queue: Queue, key: Key, item: Item) -> None:
        super().__init__(key, {**item, CONTENT[0]: ""})
        self._queue = queue

    @property
    def identity(self) -> str:
        return str(self.item[_GROUP])

    @property
    def number(self) -> int:
        return int(self.identity, 16)

    @property
    def since_ms(self) -> int:
        """When the group last stopped being empty."""
        return int(self.item[_SINCE])

    def available(self, now_ms: int) -> list[int]:
        return self.slots if self.due_ms <= now_ms else []

    def exhausted(self, available: list[int], max_receives: int) -> tuple[list[int], list[int]]:
        return [], available

    def is_expired(self, retention_cutoff_ms: int, now_ms: int) -> bool:
        """Whether the group's first messages have expired. Its later ones may still be live."""
        return self.due_ms <= retention_cutoff_ms

    def is_misdated(self, now_ms: int) -> bool:
        """Whether its due time came from a wrong clock, or from limits that have since changed."""
        has_old_limits = self.item[_LIMITS] != _checksum(self._queue)
        return is_future(self.sent_ms, now_ms) or (has_old_limits and self.due_ms > now_ms)


def _checksum(queue: Queue) -> int:
    return zlib.crc32(f"{queue.group_rate_limit} {queue.group_max_in_flight}".encode())
