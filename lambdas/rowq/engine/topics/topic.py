"""A topic and its subscriptions, and the rules for their names and attributes."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import Any
from uuid import UUID

from rowq.engine.model.attribute_table import MAX_MESSAGE_BYTES
from rowq.engine.model.filter_policies import FilterPolicy, FilterScope
from rowq.engine.topics.errors import NotFound, invalid_parameter

MAX_SUBSCRIPTIONS = 100
TOPIC_NAME = re.compile(r"(?=.{1,256}\Z)[A-Za-z0-9_-]+(\.fifo)?")
DEFAULT_TOPIC_MESSAGE_BYTES = 256 * 1024
_TARGET_PREFIX = "topic:"

RAW = "RawMessageDelivery"
FILTER = "FilterPolicy"
FILTER_SCOPE = "FilterPolicyScope"
_SIZE = "MaximumMessageSize"
_FIFO = "FifoTopic"
_BY_CONTENT = "ContentBasedDeduplication"
_FIFO_SCOPE = "FifoThroughputScope"

_BOOLEAN = ("false", "true")
# The values that each of these attributes may have. The first is its default.
_TOPIC_CHOICES = {
    _FIFO: _BOOLEAN,
    _BY_CONTENT: _BOOLEAN,
    _FIFO_SCOPE: ("Topic", "MessageGroup"),
    "TracingConfig": ("PassThrough",),
} | {
    # rowq logs no deliveries, but Terraform sets each of these to zero in every new topic.
    f"{protocol}SuccessFeedbackSampleRate": ("0",)
    for protocol in ("Application", "Firehose", "HTTP", "Lambda", "SQS")
}
_SUBSCRIPTION_CHOICES = {RAW: _BOOLEAN, FILTER_SCOPE: tuple(map(str, FilterScope))}
_NEVER_RETRIED = "A publish stores each copy before it returns, so no delivery is retried later."
# SNS's other attributes can only be cleared. Storing one would suggest that it has an effect.
_UNSUPPORTED = {
    "Policy": "Give a key or a role the right Publish or Subscribe on the topic instead.",
    "KmsMasterKeyId": "A topic stores no messages. Its queues encrypt them.",
    "SignatureVersion": "Notifications are not signed.",
    "ArchivePolicy": "Turn on the archive of a subscribed queue instead.",
    "ReplayPolicy": "Replay the archive of the subscribed queue instead.",
    "DeliveryPolicy": _NEVER_RETRIED,
    "RedrivePolicy": f"{_NEVER_RETRIED} Give the queue a dead-letter queue instead.",
}


@dataclass(frozen=True)
class Subscription:
    id: str
    queue: str
    # Only the attributes that differ from their defaults.
    attributes: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_raw(self) -> bool:
        return RAW in self.attributes

    @cached_property
    def filter(self) -> FilterPolicy | None:
        if FILTER not in self.attributes:
            return None
        scope = FilterScope(self.attributes.get(FILTER_SCOPE, FilterScope.ATTRIBUTES))
        return FilterPolicy.parse(self.attributes[FILTER], scope)

    def described(self) -> dict[str, str]:
        scope = {FILTER_SCOPE: str(FilterScope.ATTRIBUTES)} if FILTER in self.attributes else {}
        return {RAW: "false", **scope, **self.attributes}


@dataclass(frozen=True)
class Topic:
    name: str
    # The ARN that its creator saw. A cron job has no caller from whom to take one.
    arn: str
    created_ms: int
    # A random number that tells this topic from an earlier one of the same name.
    epoch: int
    # Only the attributes that differ from their defaults.
    attributes: Mapping[str, str]
    tags: Mapping[str, str]
    # In order of their queues' names. A queue has at most one.
    subscriptions: tuple[Subscription, ...] = ()
    modified_ms: int = field(default=0, compare=False)
    revision: str = field(default="", compare=False)

    @property
    def is_fifo(self) -> bool:
        return self.name.endswith(".fifo")

    @property
    def deduplicates_by_content(self) -> bool:
        return _BY_CONTENT in self.attributes

    @property
    def deduplicates_by_group(self) -> bool:
        return _FIFO_SCOPE in self.attributes

    @property
    def max_message_bytes(self) -> int:
        return int(self.attributes.get(_SIZE, DEFAULT_TOPIC_MESSAGE_BYTES))

    def described(self) -> dict[str, str]:
        fifo = {_BY_CONTENT: "false", _FIFO_SCOPE: "Topic"} if self.is_fifo else {}
        return {"DisplayName": "", **fifo, **self.attributes}

    def subscription(self, subscription_id: str) -> Subscription:
        for each in self.subscriptions:
            if each.id == subscription_id:
                return each
        raise NotFound(f"The topic {self.name} has no such subscription.")

    def subscription_of(self, queue: str) -> Subscription | None:
        return next((each for each in self.subscriptions if each.queue == queue), None)


def new_uuid(rng: Random) -> str:
    return str(UUID(int=rng.getrandbits(128), version=4))


def topic_target(name: str) -> str:
    """A topic's name where a queue's could stand too. No queue's name has a colon."""
    return _TARGET_PREFIX + name


def topic_in_target(target: str) -> str | None:
    return target.removeprefix(_TARGET_PREFIX) if target.startswith(_TARGET_PREFIX) else None


def check_topic_name(name: str) -> None:
    if not TOPIC_NAME.fullmatch(name):
        raise invalid_parameter(
            "Topic Name",
            "A name has 1 to 256 letters, digits, hyphens and underscores. "
            "A FIFO topic's name ends in .fifo.",
        )


def topic_attributes(
    name: str, current: Mapping[str, str], changes: Mapping[str, str]
) -> dict[str, str]:
    """Validate the changes, and return the topic's attributes with them applied."""
    attributes = _with_changes(current, changes, _TOPIC_CHOICES, free=("DisplayName", _SIZE))
    is_fifo = name.endswith(".fifo")
    if is_fifo != (_FIFO in attributes):
        raise invalid_parameter(
            _FIFO, "It must be true if the topic's name ends in .fifo, and only then."
        )
    for each in (_BY_CONTENT, _FIFO_SCOPE):
        if each in attributes and not is_fifo:
            raise invalid_parameter(each, "Only a FIFO topic has this attribute.")
    display_name = attributes.get("DisplayName", "")
    if len(display_name) > 100 or not display_name.isprintable():
        raise invalid_parameter("DisplayName", "It has at most 100 printable characters.")
    size = attributes.pop(_SIZE, str(DEFAULT_TOPIC_MESSAGE_BYTES))
    if not (re.fullmatch("[0-9]{4,7}", size) and 1024 <= int(size) <= MAX_MESSAGE_BYTES):
        raise invalid_parameter(
            _SIZE, f"It must be a number of bytes from 1024 to {MAX_MESSAGE_BYTES}."
        )
    return attributes if int(size) == DEFAULT_TOPIC_MESSAGE_BYTES else attributes | {_SIZE: size}


def subscription_attributes(
    current: Mapping[str, str], changes: Mapping[str, str]
) -> dict[str, str]:
    """Validate the changes, and return the subscription's attributes with them applied."""
    attributes = _with_changes(current, changes, _SUBSCRIPTION_CHOICES, free=(FILTER,))
    if "".join(attributes.get(FILTER, "").split()) == "{}":
        del attributes[FILTER]
    if policy := Subscription("", "", attributes).filter:
        attributes[FILTER] = policy.text
    return attributes


def delivery_attributes(
    policy: Mapping[str, Any] | str | None, *, filter_on_body: bool, raw: bool
) -> dict[str, str]:
    """All of a subscription's attributes, from the options that rowq's own interfaces take."""
    return {
        FILTER: policy if isinstance(policy, str) else json.dumps(dict(policy or {})),
        FILTER_SCOPE: str(FilterScope.BODY if filter_on_body else FilterScope.ATTRIBUTES),
        RAW: json.dumps(raw),
    }


def _with_changes(
    current: Mapping[str, str],
    changes: Mapping[str, str],
    choices: Mapping[str, tuple[str, ...]],
    *,
    free: tuple[str, ...],
) -> dict[str, str]:
    """An empty value restores the default. `free` names the attributes that the caller checks."""
    attributes = dict(current)
    for name, value in changes.items():
        if name in choices and value:
            value = value.lower() if choices[name] is _BOOLEAN else value
            if value not in choices[name]:
                raise invalid_parameter(name, f"It must be {' or '.join(choices[name])}.")
            value = "" if value == choices[name][0] else value
        elif name in _UNSUPPORTED and value:
            raise invalid_parameter(name, f"rowq does not support it. {_UNSUPPORTED[name]}")
        elif name not in (*choices, *free, *_UNSUPPORTED):
            raise invalid_parameter("AttributeName", f"rowq has no attribute {name} here.")
        attributes[name] = value
    return {name: value for name, value in attributes.items() if value}
