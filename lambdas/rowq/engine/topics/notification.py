"""A published message: SNS's rules for it, and the copy that each subscription gets."""

import json
import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from hashlib import sha256

from rowq.engine.base.errors import BatchRequestTooLong
from rowq.engine.model import validation
from rowq.engine.model.messages import Attribute, Outgoing, Sent
from rowq.engine.model.queue import Queue
from rowq.engine.topics.errors import ParameterValueInvalid, invalid_parameter
from rowq.engine.topics.topic import Subscription, Topic

_SUBJECT = re.compile(r"[^\x00-\x1f\x7f-\x9f]{1,100}")
_EPOCH = datetime.fromtimestamp(0, UTC)
_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


@dataclass(slots=True)
class Publication:
    """A message as its publisher gives it."""

    message: Outgoing
    subject: str | None = None
    # With "json", the body is an object that has a text for each protocol.
    structure: str | None = None


def check_batch_size(topic: Topic, publications: Sequence[Publication]) -> None:
    total = sum(validation.size_bytes(each.message) for each in publications)
    if len(publications) > 1 and total > topic.max_message_bytes:
        raise BatchRequestTooLong(
            f"The messages of a batch may have at most {topic.max_message_bytes} bytes together. "
            f"These have {total}."
        )


def validated(topic: Topic, publication: Publication) -> Publication:
    """Return it with the body that queues get and, for a FIFO topic, a deduplication id."""
    message, subject = publication.message, publication.subject
    if not message.body:
        raise invalid_parameter("Message", "Empty message.")
    if (size := validation.size_bytes(message)) > topic.max_message_bytes:
        raise invalid_parameter(
            "Message",
            f"Message too long. With its attributes it has {size} bytes, and the topic's "
            f"MaximumMessageSize is {topic.max_message_bytes}.",
        )
    if subject is not None and not _SUBJECT.fullmatch(subject):
        raise invalid_parameter(
            "Subject", "It must have 1 to 100 characters, and no control character."
        )
    for name, attribute in message.attributes.items():
        if problem := validation.attribute_problem(name, attribute):
            raise ParameterValueInvalid(f"The message attribute '{name}' {problem}")
    deduplication_id = _deduplication_id(topic, message)
    if publication.structure is None and deduplication_id == message.deduplication_id:
        return publication
    body = _text_for_queues(message.body, publication.structure)
    return Publication(replace(message, body=body, deduplication_id=deduplication_id), subject)


def _deduplication_id(topic: Topic, message: Outgoing) -> str | None:
    validation.check_identifier("MessageGroupId", message.group_id)
    validation.check_identifier("MessageDeduplicationId", message.deduplication_id)
    if not topic.is_fifo:
        if message.deduplication_id:
            raise invalid_parameter("MessageDeduplicationId", "Only a FIFO topic deduplicates.")
        return None
    if not message.group_id:
        raise invalid_parameter(
            "MessageGroupId", "The MessageGroupId parameter is required for FIFO topics."
        )
    if not (message.deduplication_id or topic.deduplicates_by_content):
        raise invalid_parameter(
            "MessageDeduplicationId", "Give one, or turn on the topic's ContentBasedDeduplication."
        )
    return message.deduplication_id or sha256(message.body.encode()).hexdigest()


def _text_for_queues(body: str, structure: str | None) -> str:
    if structure is None:
        return body
    if structure != "json":
        raise invalid_parameter("MessageStructure", "It must be json, or be left out.")
    try:
        texts = json.loads(body)
    except (ValueError, RecursionError):
        texts = None
    if not (isinstance(texts, dict) and isinstance(texts.get("default"), str)):
        raise invalid_parameter(
            "Message Structure", "The message must be a JSON object with a default text."
        )
    text: str = texts["sqs"] if isinstance(texts.get("sqs"), str) else texts["default"]
    if not text:
        raise invalid_parameter("Message", "Empty message.")
    return text


class Notification:
    """A message that a topic has accepted. Work that its copies share is done once."""

    def __init__(
        self, topic: Topic, arn: str, publication: Publication, sent: Sent, now_ms: int
    ) -> None:
        self._topic = topic
        self._arn = arn
        self._subject = publication.subject
        self._message = publication.message
        self._sent = sent
        self._now_ms = now_ms

    def copy_for(self, subscription: Subscription, queue: Queue) -> Outgoing:
        message, is_raw = self._message, subscription.is_raw
        copy = Outgoing(
            message.body if is_raw else self._envelope,
            message.attributes if is_raw else {},
            message.delay_s,
            message.trace_header,
        )
        if self._topic.is_fifo == queue.is_fifo:
            copy.group_id = message.group_id
        if queue.is_fifo:
            copy.deduplication_id = message.deduplication_id
        return copy

    @cached_property
    def _envelope(self) -> str:
        time = _EPOCH + timedelta(milliseconds=self._now_ms)
        fields = {
            "Type": "Notification",
            "MessageId": self._sent.message_id,
            "SequenceNumber": self._sent.sequence_number,
            "TopicArn": self._arn,
            "Subject": self._subject,
            "Message": self._message.body,
            "Timestamp": time.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "MessageAttributes": {
                name: _in_envelope(each) for name, each in self._message.attributes.items()
            },
        }
        return _to_json({name: value for name, value in fields.items() if value})


def _in_envelope(attribute: Attribute) -> dict[str, str]:
    data_type, value = attribute
    return {
        "Type": data_type,
        "Value": value if isinstance(value, str) else b64encode(value).decode(),
    }
