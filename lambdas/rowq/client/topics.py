"""Subscriptions and messages to publish, and their forms in the API."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, Self, TypedDict

from rowq.client.errors import InvalidRequest
from rowq.client.messages import Outgoing, send_members, size_bytes
from rowq.client.transport import Members
from rowq.client.values import Body, Value
from rowq.engine import Attribute, queue_name_in_arn


class PublishOptions(TypedDict, total=False):
    attributes: Mapping[str, Value | Attribute] | None
    group_id: str | None
    deduplication_id: str | None
    priority: int | None


class Subscription(NamedTuple):
    arn: str
    queue: str
    filter: dict[str, Any] | None
    filter_on_body: bool
    raw: bool

    @classmethod
    def of(cls, attributes: Mapping[str, str]) -> Self:
        return cls(
            attributes["SubscriptionArn"],
            queue_name_in_arn(attributes["Endpoint"]),
            json.loads(attributes.get("FilterPolicy", "null")),
            attributes.get("FilterPolicyScope") == "MessageBody",
            attributes["RawMessageDelivery"] == "true",
        )


def arn_of(service: str, name: str) -> str:
    """The service reads only the name, so the region and the account need not be known."""
    return f"arn:aws:{service}:::{name}"


def publish_members(message: Body | Outgoing, subject: str | None = None) -> Members:
    members = send_members(message)
    if "DelaySeconds" in members:
        raise InvalidRequest("A published message has no delay. Give the queue a DelaySeconds.")
    members["Message"] = members.pop("MessageBody")
    return members if subject is None else members | {"Subject": subject}


def published_bytes(members: Members) -> int:
    return size_bytes(members | {"MessageBody": members["Message"]})
