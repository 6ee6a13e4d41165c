"""The cases of topics, for the protocols, the library and the command line."""

import json
from collections.abc import Callable, Iterable
from functools import cache, partial

import rowq
from benchmarks.breadth.cases import FLAT, LINEAR, Case
from benchmarks.breadth.site import DEEP, Site
from rowq.protocol.model import Members

_LARGEST = {"MaximumMessageSize": "1048576"}


def _new(s: Site, subscriptions: int = 0, *, fifo: bool = False, **options: object) -> rowq.Topic:
    topic = s.client.create_topic(s.name() + ".fifo" * fifo, **_LARGEST)
    for _ in range(subscriptions):
        topic.subscribe(s.new_queue(fifo=fifo), **options)
    return topic


@cache
def narrow(s: Site) -> rowq.Topic:
    """It has one subscription, and the service has many other topics."""
    for _ in range(s.size.queues):
        _new(s)
    return _new(s, 1, raw=False)


@cache
def _wide(s: Site, *, fifo: bool = False) -> rowq.Topic:
    return _new(s, 2 * s.size.items, fifo=fifo)


@cache
def _filtered(s: Site) -> rowq.Topic:
    return _new(s, 2 * s.size.items, filter={"ids": [-1]}, filter_on_body=True)


def _subscribed(s: Site) -> rowq.Topic:
    (topic := _new(s)).subscribe(DEEP)
    return topic


def _arn(topic: rowq.Topic) -> str:
    return f"arn:aws:sns:::{topic.name}"


def _on(topic: rowq.Topic, **members: object) -> Members:
    return {"TopicArn": _arn(topic), **members}


def _subscription(s: Site, **members: object) -> Members:
    return {"SubscriptionArn": _new(s).subscribe(DEEP).arn, **members}


def _tags(s: Site) -> list[Members]:
    return [{"Key": key, "Value": value} for key, value in s.tags.items()]


def _tagged(s: Site, **members: object) -> Members:
    return {"ResourceArn": _arn(s.client.create_topic(s.name(), tags=s.tags)), **members}


def _fifo_publish(s: Site) -> Members:
    return _on(
        _wide(s, fifo=True), Message="x", MessageGroupId="g", MessageDeduplicationId=s.name()
    )


def _long_array(s: Site) -> Members:
    """The filters and the array both grow, and the time may grow only as one of them does."""
    return _on(_filtered(s), Message=json.dumps({"ids": [*range(s.size.body_bytes // 10)]}))


def _batch(s: Site) -> Members:
    entries = [{"Id": str(number), "Message": "x"} for number in range(10)]
    return _on(_wide(s), PublishBatchRequestEntries=entries)


def _among_many(s: Site) -> Members:
    narrow(s)
    return {}


def _no_arguments(s: Site) -> str:
    narrow(s)
    return ""


def _listing(items: Callable[[], Iterable[object]]) -> Callable[[], object]:
    return lambda: list(items())


ACTIONS = [
    Case("CreateTopic", FLAT, lambda s: {"Name": s.name()}),
    Case("DeleteTopic", FLAT, lambda s: _on(_new(s, 1))),
    Case("ListTopics", LINEAR, _among_many),
    Case("GetTopicAttributes", FLAT, lambda s: _on(narrow(s))),
    Case(
        "SetTopicAttributes",
        LINEAR,
        lambda s: _on(_wide(s), AttributeName="DisplayName", AttributeValue=s.name()),
    ),
    Case("Subscribe", FLAT, lambda s: _on(_new(s), Protocol="sqs", Endpoint=s.arn(DEEP))),
    Case("GetSubscriptionAttributes", FLAT, _subscription),
    Case(
        "SetSubscriptionAttributes",
        LINEAR,
        lambda s: _subscription(
            s, AttributeName="FilterPolicy", AttributeValue=json.dumps({s.name(): s.words})
        ),
    ),
    Case("Unsubscribe", FLAT, _subscription),
    Case("ListSubscriptions", LINEAR, _among_many),
    Case("ListSubscriptionsByTopic", LINEAR, lambda s: _on(_wide(s))),
    Case("TagResource", LINEAR, lambda s: {"ResourceArn": _arn(_new(s)), "Tags": _tags(s)}),
    Case("ListTagsForResource", LINEAR, _tagged),
    Case("UntagResource", LINEAR, lambda s: _tagged(s, TagKeys=s.words)),
    Case("Publish", FLAT, lambda s: _on(narrow(s), Message="x")),
    Case("Publish, a large body", LINEAR, lambda s: _on(narrow(s), Message=s.body[::2])),
    Case("Publish, many queues", LINEAR, lambda s: _on(_wide(s), Message="x")),
    Case("Publish, many FIFO queues", LINEAR, _fifo_publish),
    Case("Publish, many filters on a long array", LINEAR, _long_array),
    Case("PublishBatch", LINEAR, _batch),
]

METHODS = [
    Case("Client.create_topic", FLAT, lambda s: partial(s.client.create_topic, s.name())),
    Case("Client.topics", LINEAR, lambda s: _listing(narrow(s).client.topics)),
    Case("Topic.publish", FLAT, lambda s: partial(narrow(s).publish, "x")),
    Case(
        "Topic.publish_many",
        LINEAR,
        lambda s: partial(narrow(s).publish_many, ["x"] * s.size.messages),
    ),
    Case("Topic.subscribe", FLAT, lambda s: partial(_new(s).subscribe, DEEP)),
    Case("Topic.subscriptions", LINEAR, lambda s: _listing(_wide(s).subscriptions)),
    Case("Topic.unsubscribe", FLAT, lambda s: partial(_subscribed(s).unsubscribe, DEEP)),
    Case("Topic.attributes", FLAT, lambda s: narrow(s).attributes),
    Case("Topic.configure", FLAT, lambda s: partial(narrow(s).configure, DisplayName=s.name())),
    Case("Topic.delete", FLAT, lambda s: _subscribed(s).delete),
]

COMMANDS = [
    Case("topics", LINEAR, _no_arguments),
    Case("publish", FLAT, lambda s: f"{narrow(s).name} x"),
    Case("topic create", FLAT, lambda s: s.name()),
    Case("topic show", LINEAR, lambda s: _wide(s).name),
    Case("topic subscribe", FLAT, lambda s: f"{_new(s).name} {DEEP}"),
    Case("topic unsubscribe", FLAT, lambda s: f"{_subscribed(s).name} {DEEP}"),
    Case("topic delete", FLAT, lambda s: f"{_subscribed(s).name} --yes"),
]
