"""Messages to send, received messages and peeked messages, and their forms in the API."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Generic, NamedTuple, Self, TypedDict, TypeVar

from rowq import engine
from rowq.client import values
from rowq.client.error_text import error_text
from rowq.client.errors import InvalidRequest
from rowq.client.transport import Members
from rowq.client.values import Body, Named, Value, When
from rowq.engine import PRIORITY, Attribute, FailureType, State, queue_name_in_arn
from rowq.store.payloads.names import SIZE_ATTRIBUTES, Payload, Pointer

# Each style sets this to its `Queue`, so that `message.queue` has its full type.
Q = TypeVar("Q", bound=Named)


@dataclass(frozen=True, slots=True)
class Outgoing:
    """A body with its options, for `Queue.send_many`."""

    body: Body
    _: KW_ONLY
    attributes: Mapping[str, Value | Attribute] | None = None
    delay: When | None = None
    group_id: str | None = None
    deduplication_id: str | None = None
    priority: int | None = None


class SendOptions(TypedDict, total=False):
    attributes: Mapping[str, Value | Attribute] | None
    delay: When | None
    group_id: str | None
    deduplication_id: str | None
    priority: int | None


class Sent(NamedTuple):
    id: str
    # Only on a FIFO queue.
    sequence_number: str | None = None
    # True if the message was dropped because it repeated a deduplication id. The other two fields
    # then describe the earlier message.
    duplicate: bool = False
    # With `DeduplicationMode=replace`, the id of the waiting message whose place this one took.
    replaced: str | None = None

    @classmethod
    def of(cls, response: Members) -> "Sent":
        return cls(
            response["MessageId"],
            response.get("SequenceNumber"),
            response.get("Duplicate", False),
            response.get("ReplacedMessageId"),
        )


def send_members(message: Body | Outgoing) -> Members:
    if not isinstance(message, Outgoing):
        return {"MessageBody": _body(message)}
    members: Members = {"MessageBody": _body(message.body)}
    attributes = dict(message.attributes or {})
    if message.priority is not None:
        if type(message.priority) is not int:
            raise InvalidRequest(f"A message's priority must be an int, not {message.priority!r}.")
        attributes[PRIORITY] = message.priority
    if attributes:
        members["MessageAttributes"] = {
            _text("attribute's name", name): values.attribute_members(name, value)
            for name, value in attributes.items()
        }
    if message.delay is not None:
        members["DelaySeconds"] = values.seconds(message.delay)
    if message.group_id is not None:
        members["MessageGroupId"] = _text("group id", message.group_id)
    if message.deduplication_id is not None:
        members["MessageDeduplicationId"] = _text("deduplication id", message.deduplication_id)
    return members


def _body(body: Body) -> str:
    # An `Outgoing` is a dataclass too, but its options must not end up in a body.
    if isinstance(body, Outgoing):
        raise InvalidRequest("An Outgoing is for send_many. Give send its body and its options.")
    return values.body_text(body)


def _text(part: str, value: object) -> str:
    if not isinstance(value, str):
        raise InvalidRequest(f"A message's {part} must be a str, not {type(value).__name__}.")
    return value


def size_bytes(members: Members) -> int:
    """Return the size that the service will count for this entry of a batch."""
    attributes = _typed_attributes(members)
    return engine.size_bytes(engine.Outgoing(members["MessageBody"], attributes=attributes))


def _typed_attributes(members: Members) -> dict[str, Attribute]:
    attributes = members.get("MessageAttributes", {})
    return {name: values.attribute_of(each) for name, each in attributes.items()}


@dataclass(eq=False)
class StoredMessage(Generic[Q]):
    queue: Q
    id: str
    body: str
    # The attributes exactly as they were sent. Use these to forward a message.
    typed_attributes: Mapping[str, Attribute] = field(repr=False)
    system_attributes: Mapping[str, str] = field(repr=False)

    @cached_property
    def attributes(self) -> dict[str, Value]:
        return {name: values.python_value(each) for name, each in self.typed_attributes.items()}

    @property
    def receive_count(self) -> int:
        """How many times the message has been delivered. It is 1 during the first delivery."""
        return int(self.system_attributes["ApproximateReceiveCount"])

    @property
    def sent_at(self) -> datetime:
        return values.from_epoch_ms(int(self.system_attributes["SentTimestamp"]))

    @property
    def group_id(self) -> str | None:
        return self.system_attributes.get("MessageGroupId")

    @property
    def deduplication_id(self) -> str | None:
        return self.system_attributes.get("MessageDeduplicationId")

    @property
    def sequence_number(self) -> str | None:
        return self.system_attributes.get("SequenceNumber")

    @property
    def source(self) -> str | None:
        """The name of the queue that a dead letter came from."""
        return queue_name_in_arn(self.system_attributes.get("DeadLetterQueueSourceArn", "")) or None

    @property
    def replay_of(self) -> str | None:
        """The id of the archived message that a replay made this copy of."""
        return self.system_attributes.get("ReplayOf")

    @property
    def payload_size(self) -> int | None:
        """In bytes. None unless the body is a pointer to a large payload."""
        if payload := Payload.in_body(self.body):
            return payload.size_bytes
        # For a payload that rowq does not store, only the size that the sender declared is known.
        sizes = (self.attributes.get(name) for name in SIZE_ATTRIBUTES)
        size = next((size for size in sizes if type(size) is int), None)
        return size if Pointer.in_body(self.body) else None


def _stored_fields(members: Members) -> tuple[str, str, Mapping[str, Attribute], Mapping[str, str]]:
    typed = _typed_attributes(members)
    return members["MessageId"], members["Body"], typed, members.get("Attributes", {})


class FailedDelivery(NamedTuple):
    failed_at: datetime
    # The message's receive count at that delivery.
    receive_count: int
    type: FailureType
    error: str
    # The error's headline without its ids and numbers, which is the same for similar errors.
    cause: str

    @classmethod
    def of(cls, members: Members) -> "FailedDelivery":
        failed_at, kind = values.from_epoch_ms(members["Timestamp"]), FailureType(members["Type"])
        return cls(failed_at, members["ReceiveCount"], kind, members["Error"], members["Cause"])


@dataclass(eq=False)
class BasePeeked(StoredMessage[Q]):
    """The fields of a `Peeked`."""

    state: State
    # When it became available, or will if nothing else happens. In the archive, when it first did.
    due_at: datetime
    # The last ten, oldest first.
    failures: list[FailedDelivery] = field(default_factory=list, repr=False)

    @classmethod
    def of(cls, queue: Q, members: Members) -> Self:
        state, due_at = State(members["State"]), values.from_epoch_ms(members["DueTimestamp"])
        failures = [FailedDelivery.of(each) for each in members.get("Failures", ())]
        return cls(queue, *_stored_fields(members), state, due_at, failures)

    @property
    def outcome(self) -> str | None:
        """How an archived message left its queue, such as DELETED. None while it is there."""
        return self.system_attributes.get("Outcome")


@dataclass(eq=False)
class BaseMessage(StoredMessage[Q]):
    """The fields of a `Message`."""

    receipt_handle: str = field(repr=False)
    # True once a delete or a release has been attempted through this object.
    finished: bool = field(default=False, repr=False)

    @classmethod
    def of(cls, queue: Q, members: Members) -> Self:
        return cls(queue, *_stored_fields(members), members["ReceiptHandle"])


def _receipt(message: BaseMessage[Any]) -> Members:
    return {"ReceiptHandle": message.receipt_handle}


def delete_members(message: BaseMessage[Any]) -> Members:
    return _receipt(message)


def delete_condition(latest_lease_only: bool) -> Members:
    """A plain delete omits the parameter, so that it is also a valid request to SQS."""
    return {"LatestLeaseOnly": True} if latest_lease_only else {}


def release_members(
    message: BaseMessage[Any], delay: When, error: BaseException | str | None
) -> Members:
    members = _receipt(message) | {"DelaySeconds": values.seconds(delay)}
    return members if error is None else members | {"Error": error_text(error)}


def defer_members(message: BaseMessage[Any], delay: When) -> Members:
    return _receipt(message) | {"Outcome": "DEFER", "DelaySeconds": values.seconds(delay)}


def reject_members(message: BaseMessage[Any], reason: BaseException | str) -> Members:
    return _receipt(message) | {"Outcome": "REJECT", "Error": error_text(reason)}


def extend_members(message: BaseMessage[Any], lease: When) -> Members:
    return _receipt(message) | {"VisibilityTimeout": values.seconds(lease)}
