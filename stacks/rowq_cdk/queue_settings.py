"""Converting the arguments of `Queue` to queue attributes, and validating them."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from aws_cdk import Duration, Token
from aws_cdk import aws_sqs as sqs

from rowq.engine import KMS_KEY, SETTINGS, QueueError, attributes, check_queue_name, check_tags
from rowq_cdk.queue_identity import QueueIdentity

# An argument has its attribute's name in snake case, without "Seconds". These follow `aws_sqs`.
_IRREGULAR_ARGUMENTS = {
    "MessageRetentionPeriod": "retention_period",
    "DelaySeconds": "delivery_delay",
    "MaximumMessageSize": "max_message_size_bytes",
    "RedrivePolicy": "dead_letter_queue",
    "KmsMasterKeyId": "encryption_master_key",
    "KmsDataKeyReusePeriodSeconds": "data_key_reuse",
    "FifoQueue": "fifo",
}


@dataclass(frozen=True, kw_only=True)
class RedriveAllowPolicy:
    """Give each source as `Queue.from_queue_name`, to avoid a circular dependency."""

    redrive_permission: sqs.RedrivePermission | None = None
    source_queues: Sequence[QueueIdentity] = ()

    def document(self) -> dict[str, Any]:
        arns = [queue.queue_arn for queue in self.source_queues]
        implied = sqs.RedrivePermission.BY_QUEUE if arns else sqs.RedrivePermission.ALLOW_ALL
        sources = {"sourceQueueArns": arns} if arns else {}
        return {"redrivePermission": _camel_case(self.redrive_permission or implied), **sources}


@dataclass(frozen=True, kw_only=True)
class RetryBackoff:
    initial: Duration
    maximum: Duration
    multiplier: float = 2

    def document(self) -> dict[str, Any]:
        return {
            "initialSeconds": self.initial.to_seconds(),
            "multiplier": self.multiplier,
            "maximumSeconds": self.maximum.to_seconds(),
        }


@dataclass(frozen=True, kw_only=True)
class RateLimit:
    """At most `limit` deliveries in each `period`, which is a second unless it is given."""

    limit: int
    period: Duration | None = None
    burst: int | None = None

    def document(self) -> dict[str, Any]:
        period_s = self.period.to_seconds() if self.period else 1
        burst = {} if self.burst is None else {"burst": self.burst}
        return {"limit": self.limit, "periodSeconds": period_s, **burst}


def argument_for(attribute: str) -> str:
    words = re.findall("[A-Z][a-z]*", attribute.removesuffix("Seconds"))
    return _IRREGULAR_ARGUMENTS.get(attribute, "_".join(words).lower())


def to_attributes(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes that the arguments set. An argument that is None sets nothing."""
    names = {argument_for(name): name for name in SETTINGS}
    given = {names[key]: value for key, value in arguments.items() if key in names}
    return {name: _to_value(name, value) for name, value in given.items() if value is not None}


def _to_value(attribute: str, value: Any) -> Any:
    if SETTINGS[attribute].type.notation == "duration":
        return value.to_seconds()
    if attribute == KMS_KEY:
        return value.key_arn
    if isinstance(value, Enum):
        return _camel_case(value)
    return value.document() if hasattr(value, "document") else value


def _camel_case(member: Enum) -> str:
    """The protocol's spelling of an enumeration's member: `MESSAGE_GROUP` is `messageGroup`."""
    first, *others = member.name.lower().split("_")
    return first + "".join(word.title() for word in others)


def check(name: str, given: Mapping[str, Any], tags: Mapping[str, str], *, fifo: bool) -> None:
    """Apply the service's validation at synthesis, so that a deployment does not fail half way.

    Unresolved tokens, such as a parameter's value, are validated at deployment instead.
    """
    known = {key: value for key, value in given.items() if _is_known(value)}
    try:
        if _is_known(name):
            check_queue_name(name, fifo=fifo)
        if _is_known(tags):
            check_tags(tags)
        texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in known.items()}
        wanted = attributes.normalised(texts, fifo=fifo)
        if not any(isinstance(given[key], str | float) for key in given.keys() - known.keys()):
            attributes.changed(attributes.defaults(fifo=fifo), wanted)
    except QueueError as error:
        raise ValueError(f"The queue {name}: {error}") from None


def _is_known(value: object) -> bool:
    if isinstance(value, Mapping | list):
        return all(map(_is_known, value.values() if isinstance(value, Mapping) else value))
    return not Token.is_unresolved(value)
