"""Messages as the engine's callers see them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Attribute(NamedTuple):
    data_type: str
    value: str | bytes


@dataclass(slots=True)
class Outgoing:
    body: str
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    delay_s: int | None = None
    trace_header: str | None = None
    group_id: str | None = None
    deduplication_id: str | None = None
    # A secret that stays with the message wherever it is moved, and is never delivered.
    payload_seal: str | None = None


@dataclass(slots=True)
class Sent:
    message_id: str
    sequence_number: str | None = None
    # The message was dropped, and the id is that of the earlier message that it repeats.
    is_duplicate: bool = False


@dataclass(slots=True)
class Delivery:
    message_id: str
    receipt_handle: str
    body: str
    attributes: Mapping[str, Attribute]
    # Every system attribute that applies, under SQS's names.
    system_attributes: Mapping[str, str]


class State(StrEnum):
    AVAILABLE = "AVAILABLE"
    DELAYED = "DELAYED"
    IN_FLIGHT = "IN_FLIGHT"
    BACKING_OFF = "BACKING_OFF"


@dataclass(slots=True)
class Peeked:
    message_id: str
    body: str
    attributes: Mapping[str, Attribute]
    system_attributes: Mapping[str, str]
    state: State
    # When it became available, or will if nothing else happens.
    due_ms: int
    receives: int
    payload_seal: str | None = field(default=None, repr=False)
