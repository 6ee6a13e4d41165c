"""A FIFO topic with a filtered subscription, that has numbered and claimed one message."""

from rowq.engine import Outgoing, Publication

QUEUES = ["subscribed"]
NAME = "events.fifo"
ATTRIBUTES = {
    "RawMessageDelivery": "true",
    "FilterPolicy": '{"kind":["paid"]}',
    "FilterPolicyScope": "MessageBody",
}
PAID = '{"kind": "paid"}'


async def publish(engine, body, identity):
    message = Outgoing(body, group_id="g", deduplication_id=identity)
    return (await engine.topics.publish(NAME, [Publication(message)], sender_id="test")).results[0]


async def fill(engine):
    await engine.create_queue("subscribed", {}, {})
    await engine.topics.create(
        NAME, {"FifoTopic": "true"}, {"team": "a"}, arn=f"arn:aws:sns:::{NAME}"
    )
    await engine.topics.subscribe(NAME, "subscribed", ATTRIBUTES)
    await publish(engine, "{}", "first")


async def check(engine):
    assert await engine.topics.names(after="", limit=2) == [NAME]
    assert (await engine.topics.get(NAME)).tags == {"team": "a"}
    assert not (await publish(engine, PAID, "second")).is_duplicate
    await publish(engine, "{}", "third")
    assert [each.body for each in await engine.receive("subscribed", limit=10)] == [PAID]
