"""Where a redrive sent each message. A queue keeps these links even if it has no archive.

A redriven message has a new id, so without a link its old id would lead nowhere.
"""

from typing import NamedTuple

from rowq.engine.archive.entries import is_fifo_id
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.model import ids
from rowq.engine.model.contents import ID, Content
from rowq.engine.model.events import Event, EventType, Place
from rowq.engine.model.queue import LIFETIME_S
from rowq.store import EXPIRES, Key, Put, Table

_SENT = "t"
_DEAD_LETTERED = "d"
_REDRIVEN = "r"
_QUEUE = "q"
_NEW_ID = "i"


class Arrival(NamedTuple):
    sent_ms: int
    # When it came to this queue, if it is a dead letter. Otherwise 0.
    dead_lettered_ms: int

    @classmethod
    def of(cls, message: StoredMessage, content: Content) -> "Arrival":
        if not (original_id := content.system_attributes.get(ID)):
            return cls(message.sent_ms, 0)
        if is_fifo_id(original_id):  # A FIFO dead letter is dated by its arrival.
            return cls(ids.group_and_sequence(original_id)[1] // 1000, message.sent_ms)
        return cls(message.sent_ms, message.content_row.retention_start_ms)


def link_write(queue: QueueType, message: StoredMessage, content: Content, copy: Place) -> Put:
    arrival, now_ms = Arrival.of(message, content), queue.clock.now_ms()
    item = {
        _SENT: arrival.sent_ms,
        _DEAD_LETTERED: arrival.dead_lettered_ms,
        _REDRIVEN: now_ms,
        _QUEUE: copy.queue,
        _NEW_ID: copy.message_id,
        EXPIRES: now_ms // 1000 + LIFETIME_S,
    }
    return Put(_key(queue, message.stored_id), item)


async def read_link(queue: QueueType, stored_id: str) -> tuple[Arrival, Event] | None:
    if (item := await queue.store.get(_key(queue, stored_id))) is None:
        return None
    redrive = Event(EventType.REDRIVEN, item[_REDRIVEN], Place(item[_QUEUE], item[_NEW_ID]))
    return Arrival(item[_SENT], item[_DEAD_LETTERED]), redrive


def _key(queue: QueueType, stored_id: str) -> Key:
    return Key(Table.MESSAGES, queue.record.prefix + stored_id, "redriven")
