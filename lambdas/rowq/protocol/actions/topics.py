"""The actions that create, list, configure, tag and delete topics."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from rowq.access.scopes import TOPIC_RIGHTS, Right
from rowq.engine import NotFound, invalid_parameter
from rowq.protocol.actions.call import Call
from rowq.protocol.actions.pagination import all_names, page
from rowq.protocol.errors import ResourceNotFound
from rowq.protocol.model import Members

PAGE_SIZE = 100


async def create_topic(call: Call) -> Members:
    if call.input.get("DataProtectionPolicy"):
        raise invalid_parameter("DataProtectionPolicy", "rowq does not support it.")
    arn = call.addresses.topic_arn(call.topic)
    attributes = _without_default_policy(call, call.input.get("Attributes", {}))
    await call.engine.topics.create(call.topic, attributes, _tags(call), arn=arn)
    return {"TopicArn": arn}


async def delete_topic(call: Call) -> None:
    await call.engine.topics.delete(call.topic)


async def list_topics(call: Call) -> Members:
    async def read_after(after: str, count: int) -> list[str]:
        names = []
        async for name in visible_topics(call, TOPIC_RIGHTS, after):
            names.append(name)
            if len(names) == count:
                break
        return names

    names, token = await page(call.input, read_after, str, PAGE_SIZE)
    topics = [{"TopicArn": call.addresses.topic_arn(name)} for name in names]
    return {"Topics": topics, "NextToken": token}


async def visible_topics(call: Call, rights: tuple[Right, ...], after: str) -> AsyncIterator[str]:
    """The names of the topics on which the caller has one of these rights."""
    topics = call.engine.topics
    async for name in all_names(lambda after, limit: topics.names(after=after, limit=limit), after):
        if call.caller.scope.covers_topic(name, rights):
            yield name


async def get_topic_attributes(call: Call) -> Members:
    topic = await call.engine.topics.get(call.topic)
    fixed = {
        "TopicArn": call.addresses.topic_arn(topic.name),
        "Owner": call.addresses.account,
        "Policy": json.dumps(_default_policy(call)),
        "SubscriptionsConfirmed": str(len(topic.subscriptions)),
        "SubscriptionsPending": "0",
        "SubscriptionsDeleted": "0",
    }
    return {"Attributes": topic.described() | fixed}


async def set_topic_attributes(call: Call) -> None:
    changes = {call.input["AttributeName"]: call.input.get("AttributeValue", "")}
    await call.engine.topics.set_attributes(call.topic, _without_default_policy(call, changes))


async def tag_resource(call: Call) -> None:
    with _as_resource():
        await call.engine.topics.edit_tags(call.topic, add=_tags(call))


async def untag_resource(call: Call) -> None:
    with _as_resource():
        await call.engine.topics.edit_tags(call.topic, add={}, remove=call.input["TagKeys"])


async def list_tags_for_resource(call: Call) -> Members:
    with _as_resource():
        topic = await call.engine.topics.get(call.topic)
    return {"Tags": [{"Key": key, "Value": value} for key, value in topic.tags.items()]}


def _tags(call: Call) -> dict[str, str]:
    given = call.input.get("Tags", [])
    tags = {tag["Key"]: tag["Value"] for tag in given}
    if len(tags) < len(given):
        raise invalid_parameter("Tags", "Duplicated keys are not allowed.")
    return tags


@contextmanager
def _as_resource() -> Iterator[None]:
    try:
        yield
    except NotFound as error:
        raise ResourceNotFound(str(error)) from None


def _default_policy(call: Call) -> Members:
    """Terraform needs a policy with a principal. As in IAM, this one adds to nobody's rights."""
    statement = {
        "Effect": "Allow",
        "Principal": {"AWS": f"arn:aws:iam::{call.addresses.account}:root"},
        "Action": "sns:*",
        "Resource": call.addresses.topic_arn(call.topic),
    }
    return {"Version": "2012-10-17", "Statement": [statement]}


def _without_default_policy(call: Call, attributes: dict[str, str]) -> dict[str, str]:
    """A tool may write back the attributes that it has read."""
    default = "Policy", json.dumps(_default_policy(call))
    return {name: value for name, value in attributes.items() if (name, value) != default}
