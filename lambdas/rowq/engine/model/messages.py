"""Messages as the engine's callers see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from rowq.engine.model.failed_delivery import FailedDelivery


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
    # Authorises access to a large payload. It moves with the message and is never delivered.
    payload_seal: str | None = None


@dataclass(slots=True)
class Sent:
    message_id: str
    sequence_number: str | None = None
    # If true, the message was dropped, and `message_id` is that of the original.
    is_duplicate: bool = False
    # With `DeduplicationMode=replace`, the waiting message whose place this one took.
    replaced_id: str | None = None


@dataclass(slots=True)
class Delivery:
    message_id: str
    receipt_handle: str
    body: str
    attributes: Mapping[str, Attribute]
    # Every system attribute that applies, under SQS's names.
    system_attributes: Mapping[str, str]


class ReleaseOutcome(StrEnum):
    RETRY = "RETRY"
    DEFER = "DEFER"
    REJECT = "REJECT"


class Release(NamedTuple):
    receipt_handle: str
    outcome: ReleaseOutcome = ReleaseOutcome.RETRY
    error: str | None = None
    delay_s: int = 0
    # If ChangeMessageVisibility has set when the lease ends, wait until then instead of `delay_s`.
    keeps_visibility: bool = False


class State(StrEnum):
    AVAILABLE = "AVAILABLE"
    DELAYED = "DELAYED"
    IN_FLIGHT = "IN_FLIGHT"
    BACKING_OFF = "BACKING_OFF"
    # The archive's copy of a message, which may or may not have left the queue.
    ARCHIVED = "ARCHIVED"


@dataclass(slots=True)
class Peeked:
    message_id: str
    body: str
    attributes: Mapping[str, Attribute]
    system_attributes: Mapping[str, str]
    state: State
    # When the message became available, or is due to.
    due_ms: int
    receives: int
    payload_seal: str | None = field(default=None, repr=False)
    failures: Sequence[FailedDelivery] = ()
