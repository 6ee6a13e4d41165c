"""The queue options that have several fields, and the validation of all queue options."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from aws_cdk import Duration, Token
from aws_cdk import aws_sqs as sqs

from rowq.engine import QueueError, attributes, check_queue_name, check_tags

# The protocol's value for each member of `aws_sqs`'s enumerations.
PROTOCOL_VALUES: Mapping[object, str] = {
    sqs.DeduplicationScope.QUEUE: "queue",
    sqs.DeduplicationScope.MESSAGE_GROUP: "messageGroup",
    sqs.FifoThroughputLimit.PER_QUEUE: "perQueue",
    sqs.FifoThroughputLimit.PER_MESSAGE_GROUP_ID: "perMessageGroupId",
    sqs.RedrivePermission.ALLOW_ALL: "allowAll",
    sqs.RedrivePermission.DENY_ALL: "denyAll",
    sqs.RedrivePermission.BY_QUEUE: "byQueue",
}


class HasArn(Protocol):
    queue_arn: str


@dataclass(frozen=True, kw_only=True)
class RedriveAllowPolicy:
    """Give each source as `Queue.from_queue_name`, to avoid a circular dependency."""

    redrive_permission: sqs.RedrivePermission | None = None
    source_queues: Sequence[HasArn] = ()

    def document(self) -> dict[str, Any]:
        arns = [queue.queue_arn for queue in self.source_queues]
        implied = sqs.RedrivePermission.BY_QUEUE if arns else sqs.RedrivePermission.ALLOW_ALL
        sources = {"sourceQueueArns": arns} if arns else {}
        return {"redrivePermission": PROTOCOL_VALUES[self.redrive_permission or implied], **sources}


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
