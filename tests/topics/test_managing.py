"""Topics, subscriptions and tags, through boto3's SNS client."""

import json
import re

import pytest

from tests.topics.errors import refused


def test_creating_a_topic_again_succeeds_unless_something_differs(sns):
    tags = [{"Key": "team", "Value": "a"}]
    given = {"Name": "events", "Attributes": {"DisplayName": "Events"}, "Tags": tags}
    arn = sns.create_topic(**given)["TopicArn"]
    assert re.fullmatch(r"arn:aws:sns:[a-z0-9-]+:[0-9]{12}:events", arn)
    assert (
        sns.create_topic(**given)["TopicArn"] == sns.create_topic(Name="events")["TopicArn"] == arn
    )
    with refused("InvalidParameter", "different attributes"):
        sns.create_topic(Name="events", Attributes={"DisplayName": "Other"})
    with refused("InvalidParameter", "different tags"):
        sns.create_topic(Name="events", Tags=[{"Key": "team", "Value": "b"}])


@pytest.mark.parametrize(
    ("name", "attributes", "text"),
    [
        ("a.b", {}, "Topic Name"),
        ("x" * 257, {}, "Topic Name"),
        ("a.fifo", {}, "FifoTopic"),
        ("a", {"FifoTopic": "true"}, "FifoTopic"),
        ("a", {"ContentBasedDeduplication": "true"}, "Only a FIFO topic"),
        ("a", {"MaximumMessageSize": "1023"}, "from 1024"),
        ("a", {"Policy": "{}"}, "the right Publish"),
        ("a", {"Colour": "red"}, "Colour"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_invalid_topic_is_not_created(sns, name, attributes, text):
    with refused("InvalidParameter", text):
        sns.create_topic(Name=name, Attributes=attributes)
    assert sns.list_topics()["Topics"] == []


def test_a_topics_attributes_can_be_set_and_written_back(sns, topic):
    topic.subscribe("billing")
    sns.set_topic_attributes(TopicArn=topic.arn, AttributeName="DisplayName", AttributeValue="<é>")
    read = sns.get_topic_attributes(TopicArn=topic.arn)["Attributes"]
    assert (read["DisplayName"], read["SubscriptionsConfirmed"]) == ("<é>", "1")
    assert json.loads(read["Policy"])["Statement"][0]["Resource"] == topic.arn
    sns.set_topic_attributes(
        TopicArn=topic.arn, AttributeName="Policy", AttributeValue=read["Policy"]
    )


def test_delivery_logging_can_only_be_turned_off(sns, topic):
    rate = {"TopicArn": topic.arn, "AttributeName": "SQSSuccessFeedbackSampleRate"}
    sns.set_topic_attributes(**rate, AttributeValue="0")
    with refused("InvalidParameter", "must be 0"):
        sns.set_topic_attributes(**rate, AttributeValue="50")


def test_a_deleted_topic_leaves_no_subscription_to_its_successor(sns, create_topic):
    topic = create_topic()
    queue = topic.subscribe("events")
    for _ in range(2):
        sns.delete_topic(TopicArn=topic.arn)
        sns.unsubscribe(SubscriptionArn=queue.subscription)
    with refused("NotFound", "events", 404):
        topic.publish()
    with refused("ResourceNotFound", status=404):
        sns.list_tags_for_resource(ResourceArn=topic.arn)
    create_topic().publish()
    assert (queue.take(), sns.list_subscriptions()["Subscriptions"]) == ([], [])


def test_tags_are_added_removed_and_limited(sns, topic):
    def tag(keys):
        sns.tag_resource(ResourceArn=topic.arn, Tags=[{"Key": key, "Value": ""} for key in keys])

    tag("ab")
    sns.untag_resource(ResourceArn=topic.arn, TagKeys=["a", "absent"])
    with refused("TagLimitExceeded"):
        tag(map(str, range(50)))
    assert sns.list_tags_for_resource(ResourceArn=topic.arn)["Tags"] == [{"Key": "b", "Value": ""}]


def test_subscribing_again_succeeds_unless_an_attribute_differs(sns, topic):
    queue = topic.subscribe("billing", {"kind": ["a b"]})

    def again(**attributes):
        members = {"TopicArn": topic.arn, "Protocol": "sqs", "Endpoint": queue.arn}
        return sns.subscribe(**members, Attributes=attributes)["SubscriptionArn"]

    assert again() == again(FilterPolicy='{ "kind":\n["a b"]}') == queue.subscription
    with refused("InvalidParameter", "exists"):
        again(FilterPolicy='{"kind": ["ab"]}')
    with refused("InvalidParameter", "exists"):
        again(RawMessageDelivery="false")


def test_a_subscription_is_described_changed_and_removed(sns, topic):
    queue = topic.subscribe("billing", {"kind": ["paid"]})
    named = {"SubscriptionArn": queue.subscription}
    read = sns.get_subscription_attributes(**named)["Attributes"]
    assert json.loads(read["FilterPolicy"]) == {"kind": ["paid"]}
    assert (read["Endpoint"], read["PendingConfirmation"]) == (queue.arn, "false")
    topic.publish("filtered out")
    sns.set_subscription_attributes(**named, AttributeName="FilterPolicy", AttributeValue="{}")
    assert "FilterPolicy" not in sns.get_subscription_attributes(**named)["Attributes"]
    topic.publish("delivered")
    sns.unsubscribe(**named)
    topic.publish("too late")
    assert queue.take_bodies() == ["delivered"]
    with refused("NotFound", status=404):
        sns.get_subscription_attributes(**named)


@pytest.mark.parametrize(
    ("protocol", "endpoint", "text"),
    [
        ("https", "https://example.test", "webhook"),
        ("email", "a@example.test", "only with the protocol sqs"),
        ("sqs", "http://localhost/000000000000/billing", "a queue's ARN"),
        ("sqs", "arn:aws:sqs:us-east-1:000000000000:missing", "does not exist"),
    ],
)
def test_only_a_queue_of_this_service_subscribes(sns, topic, protocol, endpoint, text):
    with refused("InvalidParameter", text):
        sns.subscribe(TopicArn=topic.arn, Protocol=protocol, Endpoint=endpoint)


def test_a_fifo_queue_cannot_subscribe_to_a_standard_topic(topic):
    with refused("InvalidParameter", "FIFO"):
        topic.subscribe("billing.fifo")


def test_lists_are_paged_and_a_topic_has_a_hundred_subscriptions(sns, create_topic, monkeypatch):
    full, last = create_topic("a"), create_topic("z" * 256)
    arns = [full.subscribe(f"q{number}").subscription for number in range(100)]
    with refused("SubscriptionLimitExceeded", status=403):
        full.subscribe("extra")
    arns += [create_topic("a-b").subscribe("q0").subscription, last.subscribe("q0").subscription]
    monkeypatch.setattr("rowq.protocol.actions.subscriptions.PAGE_SIZE", 17)
    pages = list(sns.get_paginator("list_subscriptions").paginate())
    listed = [each["SubscriptionArn"] for page in pages for each in page["Subscriptions"]]
    assert (len(pages), sorted(listed)) == (6, sorted(arns))
    monkeypatch.setattr("rowq.protocol.actions.topics.PAGE_SIZE", 1)
    create_topic("z" * 255 + "a")
    assert [len(page["Topics"]) for page in sns.get_paginator("list_topics").paginate()] == [1] * 4


def test_the_other_actions_of_sns_are_refused(sns, topic):
    with refused("InvalidAction", "AddPermission"):
        sns.add_permission(
            TopicArn=topic.arn, Label="a", AWSAccountId=["1"], ActionName=["Publish"]
        )
