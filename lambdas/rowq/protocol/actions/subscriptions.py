"""The actions on a topic's subscriptions.

A subscription puts messages in a queue, and its filter decides which. So whoever makes or changes
one needs rights on that queue too, and one subscriber cannot change another's.
"""

from collections.abc import Sequence
from contextlib import suppress

from rowq.access.errors import AccessDenied
from rowq.access.scopes import Right
from rowq.engine import NotFound, Subscription, Topic
from rowq.protocol.actions.call import Call
from rowq.protocol.actions.pagination import page
from rowq.protocol.actions.topics import PAGE_SIZE, visible_topics
from rowq.protocol.model import Members
from rowq.protocol.topic_arns import requested_endpoint, requested_subscription


async def subscribe(call: Call) -> Members:
    queue = requested_endpoint(call.input)
    await _require_rights_on(call, queue)
    subscription = await call.engine.topics.subscribe(
        call.topic,
        queue,
        call.input.get("Attributes", {}),
        overwrite=call.input.get("Overwrite", False),
    )
    return {"SubscriptionArn": _arn(call, call.topic, subscription)}


async def unsubscribe(call: Call) -> None:
    if not call.caller.scope.covers_topic(call.topic, [Right.TOPIC_ADMIN]):
        with suppress(NotFound):
            await _require_rights_on(call, (await _requested(call)).queue, ["SetQueueAttributes"])
    await call.engine.topics.unsubscribe(call.topic, requested_subscription(call.input))


async def get_subscription_attributes(call: Call) -> Members:
    subscription = await _requested(call)
    confirmed = {"PendingConfirmation": "false", "ConfirmationWasAuthenticated": "true"}
    listed = _listed(call, call.topic, subscription)
    return {"Attributes": subscription.described() | listed | confirmed}


async def set_subscription_attributes(call: Call) -> None:
    subscription = await _requested(call)
    await _require_rights_on(call, subscription.queue)
    changes = {call.input["AttributeName"]: call.input.get("AttributeValue", "")}
    await call.engine.topics.set_subscription_attributes(call.topic, subscription.id, changes)


async def list_subscriptions_by_topic(call: Call) -> Members:
    """A topic's subscriptions always fit in one page."""
    return {"Subscriptions": _all_listed(call, await call.engine.topics.get(call.topic))}


async def list_subscriptions(call: Call) -> Members:
    async def read_after(after: str, count: int) -> list[Members]:
        topics, last_topic = call.engine.topics, after.partition(":")[0]
        rights = (Right.SUBSCRIBE,)
        listed: list[Members] = []
        # A token is the caller's own text, so the topic that it names is checked like any other.
        if call.caller.scope.covers_topic(last_topic, rights):
            rest = _all_listed(call, await topics.find(last_topic))
            listed += [each for each in rest if _position(each) > after]
        async for name in visible_topics(call, rights, last_topic):
            if len(listed) >= count:
                break
            listed += _all_listed(call, await topics.find(name))
        return listed

    subscriptions, token = await page(call.input, read_after, _position, PAGE_SIZE)
    return {"Subscriptions": subscriptions, "NextToken": token}


async def _requested(call: Call) -> Subscription:
    topic = await call.engine.topics.get(call.topic)
    return topic.subscription(requested_subscription(call.input))


async def _require_rights_on(
    call: Call, queue: str, actions: Sequence[str] = ("SetQueueAttributes", "SendMessage")
) -> None:
    try:
        for action in actions:
            await call.permissions.require(action, queue)
    except AccessDenied as denied:
        raise AccessDenied(
            f"Changing a queue's subscription needs the admin right on that queue too. {denied}"
        ) from None


def _arn(call: Call, topic: str, subscription: Subscription) -> str:
    return f"{call.addresses.topic_arn(topic)}:{subscription.id}"


def _all_listed(call: Call, topic: Topic | None) -> list[Members]:
    return [_listed(call, topic.name, each) for each in topic.subscriptions] if topic else []


def _listed(call: Call, topic: str, subscription: Subscription) -> Members:
    return {
        "SubscriptionArn": _arn(call, topic, subscription),
        "Owner": call.addresses.account,
        "Protocol": "sqs",
        "Endpoint": call.addresses.arn(subscription.queue),
        "TopicArn": call.addresses.topic_arn(topic),
    }


def _position(listed: Members) -> str:
    return ":".join(listed[arn].rpartition(":")[2] for arn in ("TopicArn", "Endpoint"))
