import json

import pytest

import rowq


@pytest.fixture
def topic(client):
    return client.create_topic("jobs")


def bodies(queue):
    return [each.body for each in queue.peek()]


def test_a_queue_subscribes_changes_its_subscription_and_leaves(client, topic, queue):
    first = topic.subscribe(queue, filter={"total": [{"numeric": [">", 1]}]})
    topic.publish("small", attributes={"total": 1})
    topic.publish({"size": "large"}, attributes={"total": 2.5, "seal": b"\0"})
    [message] = queue.receive(10)
    assert (json.loads(message.body), message.attributes) == (
        {"size": "large"},
        {"total": 2.5, "seal": b"\0"},
    )
    message.delete()

    nested = {"a": {"b": [1]}}
    topic.subscribe("jobs", filter=nested, filter_on_body=True, raw=False)
    assert list(topic.subscriptions()) == [(first.arn, "jobs", nested, True, False)]
    sent = topic.publish({"a": {"b": 1}}, subject="Hello")
    [envelope] = map(json.loads, bodies(queue))
    assert (envelope["MessageId"], envelope["Subject"]) == (sent.id, "Hello")
    assert [topic.unsubscribe(queue), topic.unsubscribe(queue)] == [True, False]
    assert [each.name for each in client.topics()] == ["jobs"]
    topic.delete()
    with pytest.raises(rowq.TopicNotFound, match="jobs"):
        topic.publish("too late")


def test_many_messages_go_in_batches_that_fit_the_topic(client, tap):
    topic, queue = client.create_topic("a.fifo"), client.create_queue("a.fifo")
    topic.configure(MaximumMessageSize=1024, ContentBasedDeduplication=True)
    topic.subscribe(queue)
    texts, duplicates = [letter * 500 for letter in "abcda"], []
    messages = (rowq.Outgoing(each, group_id="g") for each in texts)
    assert (
        topic.publish_many(messages, on_sent=lambda _, sent: duplicates.append(sent.duplicate)) == 5
    )
    assert (bodies(queue), duplicates) == (texts[:4], [False] * 4 + [True])
    assert len(tap.made("PublishBatch")) == 3


def test_a_message_that_a_queue_rejects_fails_alone(client, topic):
    topic.subscribe(small := client.create_queue("small", MaximumMessageSize=1024))
    with pytest.raises(rowq.BatchError, match="subscribed queue would reject") as caught:
        topic.publish_many(["x" * 2_000, "fits"])
    assert ([each.position for each in caught.value.failures], bodies(small)) == ([0], ["fits"])
    with pytest.raises(rowq.InvalidRequest, match="no delay"):
        topic.publish("later", delay=60)
