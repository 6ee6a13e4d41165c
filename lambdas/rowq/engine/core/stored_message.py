"""A message on its way into a queue, and one that is stored there."""

from dataclasses import dataclass
from hashlib import sha256

from rowq.engine.model.contents import (
    DEDUPLICATION_ID,
    FAILURES,
    FIRST_RECEIVED,
    GROUP_ID,
    ID,
    PAYLOAD_SEAL,
    RECEIVES,
    TRACE_HEADER,
    Content,
)
from rowq.engine.model.lease import Lease
from rowq.engine.model.messages import Delivery, Outgoing, State
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.bodies import size_bytes
from rowq.engine.timeline.rows import SENDER, Row


@dataclass(slots=True, eq=False)
class PendingMessage:
    content: Content
    sender: str
    delay_s: int = 0
    # Only for a message that must be dropped if it repeats another.
    deduplication_id: str | None = None
    # A dead letter keeps the time at which it was sent, and ages from its arrival.
    sent_ms: int = 0
    retention_start_ms: int = 0

    @classmethod
    def of(cls, queue: Queue, message: Outgoing, sender: str) -> "PendingMessage":
        identity = message.deduplication_id
        if queue.is_fifo and not identity:
            identity = sha256(message.body.encode()).hexdigest()
        system = {}
        if message.trace_header:
            system[TRACE_HEADER] = message.trace_header
        if message.group_id:
            system[GROUP_ID] = message.group_id
        if identity:
            system[DEDUPLICATION_ID] = identity
        if message.payload_seal:
            system[PAYLOAD_SEAL] = message.payload_seal
        content = Content(message.body, message.attributes, system)
        delay_s = queue.delay_s if message.delay_s is None else message.delay_s
        return cls(content, sender, delay_s, identity)

    @property
    def group_id(self) -> str:
        return self.content.system_attributes.get(GROUP_ID, "")


@dataclass(slots=True)
class StoredMessage:
    # The id that says where it is stored. Callers know a dead letter by its original id instead.
    stored_id: str
    # Its row on the timeline, or its group's pointer, as that was read.
    row: Row
    # The row or log item that holds its content, and the slot in that.
    content_row: Row
    slot: int
    sent_ms: int
    # When it is available, unless an earlier message of its group holds it back.
    due_ms: int
    lease: Lease | None
    # Only in a FIFO queue, where it is never 0.
    sequence: int = 0
    # Its group has no other live message between this sequence number and its own.
    follows: int = 0

    @property
    def size_bytes(self) -> int:
        return size_bytes(self.content_row, self.slot)

    def state(self, now_ms: int) -> State:
        if self.due_ms <= now_ms:
            return State.AVAILABLE
        if self.lease is None:
            return State.DELAYED
        return (
            State.IN_FLIGHT if now_ms < self.due_ms - self.lease.backoff_ms else State.BACKING_OFF
        )

    def is_held_by(self, lease: str) -> bool:
        return self.lease is not None and self.lease.encode() == lease

    def describe(self, content: Content) -> tuple[str, dict[str, str]]:
        """Its id and system attributes, including those that a dead letter brought with it."""
        system = {"SenderId": self.content_row.item[SENDER], "SentTimestamp": f"{self.sent_ms}"}
        message_id, receives = self.stored_id, 0
        if self.sequence:
            system["SequenceNumber"] = f"{self.sequence}"
        if self.lease:
            receives = self.lease.receives
            system[FIRST_RECEIVED] = f"{self.lease.first_received_ms}"
        if content.system_attributes:
            system |= content.system_attributes
            system.pop(PAYLOAD_SEAL, None)
            system.pop(FAILURES, None)
            message_id = system.pop(ID, message_id)
            receives += int(system.get(RECEIVES, 0))
        system[RECEIVES] = f"{receives}"
        return message_id, system

    def delivered(self, content: Content, handle: str) -> Delivery:
        message_id, system = self.describe(content)
        return Delivery(message_id, handle, content.body, content.attributes, system)
