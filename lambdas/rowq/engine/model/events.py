"""The events of a message's history."""

from enum import StrEnum
from typing import NamedTuple

from rowq.engine.model.failed_delivery import FailedDelivery


class EventType(StrEnum):
    SENT = "SENT"
    FAILED = "FAILED"
    DEAD_LETTERED = "DEAD_LETTERED"
    REDRIVEN = "REDRIVEN"
    REPLAYED = "REPLAYED"
    DELETED = "DELETED"
    CANCELLED = "CANCELLED"
    EXPIRED = "EXPIRED"


class Place(NamedTuple):
    """A queue, and a message's id there."""

    queue: str
    message_id: str


class Event(NamedTuple):
    type: EventType
    time_ms: int
    # Where the message or its copy went, for the three types that send it somewhere.
    destination: Place | None = None
    failure: FailedDelivery | None = None
    # For DELETED: a purge deleted it, and not a consumer.
    is_purge: bool = False
    # For SENT: the id of the message that a redrive or a replay made this one from.
    copy_of: str | None = None
