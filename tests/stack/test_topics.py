"""Declaring a topic with the constructs."""

import json

import pytest
from aws_cdk import App, Stack
from aws_cdk import aws_iam as iam
from aws_cdk.assertions import Template

from rowq_cdk import Key, Queue, Service, Topic


@pytest.fixture
def service():
    stack = Stack(App(), "App", env={"account": "000000000000", "region": "us-east-1"})
    return Service.from_deployment(stack, "Rowq", "rowq")


def test_a_topic_is_declared_before_whatever_needs_it(service):
    stack = Stack.of(service)
    topic = Topic(stack, "Topic", service=service, topic_name="orders", max_message_size_bytes=2048)
    topic.add_subscription(Queue(stack, "Queue", service=service, queue_name="orders"), raw=False)
    topic.add_cron_job("daily", expression="@daily", body="hi")
    topic.grant_publish(iam.User(stack, "User"))
    Key(stack, "Key", service=service, subscribe=[topic])
    template = Template.from_stack(stack)

    def only(kind):
        [(logical_id, resource)] = template.find_resources(f"Custom::Rowq{kind}").items()
        settings = resource["Properties"]["Settings"]
        parts = [settings] if isinstance(settings, str) else settings["Fn::Join"][1]
        text = "".join(each for each in parts if isinstance(each, str))
        return logical_id, json.loads(text), resource.get("DependsOn", [])

    topic_id, settings, _ = only("Topic")
    assert settings["arn"] == "arn:aws:sns:us-east-1:000000000000:orders"
    assert settings["attributes"]["MaximumMessageSize"] == "2048"
    assert {topic_id, only("Queue")[0]} <= set(only("Subscription")[2])
    assert only("Subscription")[1]["attributes"]["RawMessageDelivery"] == "false"
    assert (only("CronJob")[1]["queue"], only("CronJob")[2]) == ("topic:orders", [topic_id])
    assert only("Grant")[1]["right"] == "Publish"
    assert only("Key")[1]["scope"]["Subscribe"] == ["orders"]


def test_a_mistake_fails_the_synthesis(service):
    stack = Stack.of(service)
    topic, queue = Topic(stack, "Topic", service=service), Queue(stack, "Queue", service=service)
    with pytest.raises(ValueError, match="nesting"):
        topic.add_subscription(queue, filter_policy={"a": {"b": [1]}})
    with pytest.raises(ValueError, match="needs a FIFO topic"):
        topic.add_subscription(Queue(stack, "Fifo", service=service, fifo=True))
    with pytest.raises(ValueError, match="Only a FIFO topic"):
        Topic(stack, "Other", service=service, content_based_deduplication=True)
    imported = Topic.from_topic_name(stack, "Any", service=service, topic_name="*")
    with pytest.raises(ValueError, match="not a topic's name"):
        imported.grant_direct_access(iam.User(stack, "User"))
    topic.add_subscription(queue)
    with pytest.raises(ValueError, match="already subscribes"):
        topic.add_subscription(queue, raw=False)
