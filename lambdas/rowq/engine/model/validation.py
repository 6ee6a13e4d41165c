"""SQS's rules for names, messages and the parameters of a call."""

import re
from collections.abc import Hashable, Mapping, Sequence
from decimal import Context, Decimal

from rowq.engine.base.errors import (
    BatchRequestTooLong,
    InvalidMessageContents,
    InvalidParameterValue,
    MissingParameter,
    QueueError,
)
from rowq.engine.base.limits import MAX_BATCH
from rowq.engine.model.attribute_table import (
    MAX_DELAY_S,
    MAX_MESSAGE_BYTES,
    MAX_PRIORITY_LEVELS,
    MAX_VISIBILITY_S,
    MAX_WAIT_S,
)
from rowq.engine.model.messages import Attribute, Outgoing, Release, ReleaseOutcome
from rowq.engine.model.queue import Queue

MAX_ATTRIBUTES = 10
MAX_TAGS = 50
PRIORITY = "rowq.priority"
MAX_TRACE_HEADER_BYTES = 4096

QUEUE_NAME = re.compile(r"[A-Za-z0-9_.-]{1,80}")
_ALLOWED_ASCII = b"\t\n\r" + bytes(range(0x20, 0x80))
_FORBIDDEN_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ATTRIBUTE_NAME = re.compile(r"(?!(?i:aws|amazon)\.)[\w-]+(\.[\w-]+)*")
_DATA_TYPE = re.compile(r"(String|Number|Binary)(\..+)?")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,4})?")
_NUMBER_DIGITS = Context(prec=38)
_IDENTIFIER = re.compile(r"[!-~]{1,128}")


def check_queue_name(name: str, *, fifo: bool) -> None:
    stem = name.removesuffix(".fifo") if fifo else name
    if not (QUEUE_NAME.fullmatch(name) and stem and "." not in stem and fifo == (stem != name)):
        raise InvalidParameterValue(
            "The name of a FIFO queue can only include alphanumeric characters, hyphens, or "
            "underscores, must end with .fifo suffix and be 1 to 80 in length."
            if fifo
            else "Can only include alphanumeric characters, hyphens, or underscores. "
            "1 to 80 in length"
        )


def check_tags(tags: Mapping[str, str]) -> None:
    if len(tags) > MAX_TAGS:
        raise InvalidParameterValue(f"A queue can have at most {MAX_TAGS} tags.")
    for key, value in tags.items():
        if not 0 < len(key) <= 128 or len(value) > 256 or _forbidden_character(key + value):
            raise InvalidParameterValue(
                "A tag's key must be text of 1 to 128 characters, and its value of at most 256."
            )


def check_receive(limit: int, visibility_s: int | None, wait_s: int | None) -> None:
    if not 1 <= limit <= MAX_BATCH:
        raise InvalidParameterValue.of(
            "MaxNumberOfMessages", limit, f"Must be between 1 and {MAX_BATCH}, if provided."
        )
    _check_seconds("WaitTimeSeconds", wait_s, MAX_WAIT_S)
    check_visibility(visibility_s)


def check_visibility(visibility_s: int | None) -> None:
    _check_seconds("VisibilityTimeout", visibility_s, MAX_VISIBILITY_S)


def check_release(release: Release) -> None:
    _check_seconds("DelaySeconds", release.delay_s, MAX_VISIBILITY_S)
    if release.delay_s and release.outcome is ReleaseOutcome.REJECT:
        reason = "A rejected message moves to the dead-letter queue at once."
        raise InvalidParameterValue.of("DelaySeconds", release.delay_s, reason)


def _check_seconds(parameter: str, value: int | None, maximum: int, advice: str = "") -> None:
    if value is not None and not 0 <= value <= maximum:
        raise InvalidParameterValue.of(
            parameter, value, f"Must be >= 0 and <= {maximum}, if provided.{advice}"
        )


def check_identifier(parameter: str, value: str | None) -> None:
    if value is not None and not _IDENTIFIER.fullmatch(value):
        raise InvalidParameterValue.of(
            parameter,
            value,
            f"{parameter} can only include alphanumeric and punctuation characters. "
            "1 to 128 in length.",
        )


def message_errors(queue: Queue, messages: Sequence[Outgoing]) -> dict[int, QueueError]:
    """Return the error for each invalid message, by index. Raise if the whole batch is invalid."""
    if queue.is_fifo:
        _check_fifo_ids(queue, messages)
    limit_bytes = queue.max_message_bytes
    sizes = list(map(size_bytes, messages))
    if len(messages) > 1 and sum(sizes) > MAX_MESSAGE_BYTES:
        raise BatchRequestTooLong(
            f"Batch requests cannot be longer than {MAX_MESSAGE_BYTES} bytes. "
            f"You have sent {sum(sizes)} bytes."
        )
    found = {}
    for index, message in enumerate(messages):
        try:
            if sizes[index] > limit_bytes:
                wording = "cannot be validated" if len(messages) > 1 else "are invalid"
                raise InvalidParameterValue(
                    f"One or more parameters {wording}. "
                    f"Reason: Message must be shorter than {limit_bytes} bytes."
                )
            _check_message(queue, message)
        except QueueError as error:
            found[index] = error.with_traceback(None)
    return found


def message_rules(queue: Queue) -> Hashable:
    """All that `message_errors` reads of a queue, so equal rules give equal results."""
    return (
        queue.is_fifo,
        queue.max_message_bytes,
        queue.max_delay_s,
        queue.priority_levels,
        queue.attributes.get("ContentBasedDeduplication"),
        bool(queue.deduplication_s or queue.replaces_duplicates),
    )


def priority_of(attributes: Mapping[str, Attribute]) -> int | None:
    """Return the message's priority: 0 if it has none, and None if it is not a valid level."""
    data_type, value = attributes.get(PRIORITY, ("Number", "0"))
    if not (data_type.startswith("Number") and isinstance(value, str) and _is_number(value)):
        return None
    number = Decimal(value)
    return int(number) if number in range(MAX_PRIORITY_LEVELS) else None


def _check_fifo_ids(queue: Queue, messages: Sequence[Outgoing]) -> None:
    by_content = queue.attributes["ContentBasedDeduplication"] == "true"
    for message in messages:
        if message.group_id is None:
            raise MissingParameter("MessageGroupId")
        if message.deduplication_id is None and not by_content:
            raise InvalidParameterValue(
                "The queue should either have ContentBasedDeduplication enabled or "
                "MessageDeduplicationId provided explicitly"
            )


def _not_for_this_queue(parameter: str, value: object, advice: str = "") -> InvalidParameterValue:
    return InvalidParameterValue.of(
        parameter,
        value,
        f"The request include parameter that is not valid for this queue type.{advice}",
    )


def size_bytes(message: Outgoing) -> int:
    """The size by SQS's rule, of a message that has not been checked yet."""
    size = _length(message.body)
    for name, (data_type, value) in message.attributes.items():
        size += _length(name) + _length(data_type) + _length(value)
    return size


def _length(value: str | bytes) -> int:
    if isinstance(value, bytes) or value.isascii():
        return len(value)
    return len(value.encode(errors="surrogatepass"))


def _check_message(queue: Queue, message: Outgoing) -> None:
    if not message.body:
        raise MissingParameter("MessageBody")
    if problem := _forbidden_character(message.body):
        raise InvalidMessageContents(f"The message body {problem}")
    if message.attributes:
        _check_attributes(queue, message.attributes)
    if message.delay_s:
        may_be_allowed = not queue.is_fifo and 0 < message.delay_s <= MAX_DELAY_S
        advice = " To allow a longer delay, raise the queue's MaximumDelaySeconds." * may_be_allowed
        _check_seconds("DelaySeconds", message.delay_s, queue.max_delay_s, advice)
        if queue.is_fifo:
            raise _not_for_this_queue("DelaySeconds", message.delay_s)
    if message.group_id is not None:
        check_identifier("MessageGroupId", message.group_id)
    if message.deduplication_id is not None:
        check_identifier("MessageDeduplicationId", message.deduplication_id)
        if not (queue.deduplication_s or queue.replaces_duplicates):
            advice = " To deduplicate on a standard queue, set its DeduplicationWindowSeconds."
            raise _not_for_this_queue("MessageDeduplicationId", message.deduplication_id, advice)
    if message.trace_header is not None:
        _check_trace_header(message.trace_header)


def _check_attributes(queue: Queue, attributes: Mapping[str, Attribute]) -> None:
    if len(attributes) > MAX_ATTRIBUTES:
        raise InvalidParameterValue(
            f"Number of message attributes [{len(attributes)}] exceeds the allowed "
            f"maximum [{MAX_ATTRIBUTES}]."
        )
    for name, attribute in attributes.items():
        if problem := attribute_problem(name, attribute):
            raise InvalidParameterValue(f"Message (user) attribute '{name}' {problem}")
    if PRIORITY in attributes:
        _check_priority(queue, attributes)


def _check_priority(queue: Queue, attributes: Mapping[str, Attribute]) -> None:
    """A standard queue without levels accepts any priority, so senders can be upgraded first."""
    levels = queue.priority_levels
    if queue.is_fifo and priority_of(attributes) != 0:
        problem = "can only be 0. A FIFO queue delivers in order, not by priority."
    elif levels and priority_of(attributes) not in range(levels):
        problem = f"must be a Number from 0 to {levels - 1}, as PriorityLevels is {levels}."
    else:
        return
    raise InvalidParameterValue(f"Message (user) attribute '{PRIORITY}' {problem}")


def _forbidden_character(text: str) -> str | None:
    # Most text is ASCII, for which this test is ten times as fast as the search.
    if text.isascii() and not text.encode().translate(None, _ALLOWED_ASCII):
        return None
    if found := _FORBIDDEN_CHARACTER.search(text):
        return (
            f"contains the invalid character #x{ord(found[0]):X}. Valid characters are "
            "#x9 | #xA | #xD | #x20 to #xD7FF | #xE000 to #xFFFD | #x10000 to #x10FFFF."
        )
    return None


def attribute_problem(name: str, attribute: Attribute) -> str | None:
    data_type, value = attribute
    if len(name) > 256 or not _ATTRIBUTE_NAME.fullmatch(name):
        return (
            "has an invalid name. A name has 1 to 256 letters, digits, hyphens, underscores and "
            "single inner periods, and does not start with 'AWS.' or 'Amazon.'."
        )
    typed = _DATA_TYPE.fullmatch(data_type)
    if not typed or len(data_type) > 256 or _forbidden_character(data_type):
        return (
            "has an invalid type. A type is String, Number or Binary, with an optional '.label', "
            "in at most 256 characters."
        )
    if not value or isinstance(value, bytes) != (typed[1] == "Binary"):
        return f"must contain a non-empty value of type '{typed[1]}'."
    if isinstance(value, bytes):
        return None
    if typed[1] == "Number" and not _is_number(value):
        return "must be a number of at most 38 digits, between 10^-128 and 10^126 in magnitude."
    return _forbidden_character(value)


def _is_number(text: str) -> bool:
    if not _NUMBER.fullmatch(text):
        return False
    number = Decimal(text)
    return not number or (
        -128 <= number.adjusted() <= 126 and _NUMBER_DIGITS.plus(number) == number
    )


def _check_trace_header(header: str) -> None:
    if not 0 < _length(header) <= MAX_TRACE_HEADER_BYTES or _forbidden_character(header):
        raise InvalidParameterValue(
            "Message system attribute 'AWSTraceHeader' must be text of 1 to "
            f"{MAX_TRACE_HEADER_BYTES} bytes."
        )
