"""What the table of actions cannot show: the rights on a topic's queues, and on its cron jobs."""

import pytest

from rowq.access.rules import EITHER_RULES
from tests.access.site import queue_arn

TOPIC = {"TopicArn": "arn:aws:sns:::events"}
JOB = {"Name": "job", "Expression": "@daily", "MessageBody": "tick"}


@pytest.fixture
def subscription(site):
    site.must("CreateTopic", Name="events")
    return site.must("Subscribe", **TOPIC, Protocol="sqs", Endpoint=queue_arn("orders"))


def test_a_publisher_reaches_the_queues_and_has_no_other_right_on_them(site, subscription):
    key = site.key(Publish=["*"])
    site.must("Publish", by=key, **TOPIC, Message="hello")
    assert len(site.must("ReceiveMessage", QueueUrl="orders")["Messages"]) == 1
    assert not site.can_send(key)
    assert site.must("ListQueues", by=key) == {}
    assert site.must("ListSubscriptions", by=key) == {"Subscriptions": []}


def test_rights_on_every_queue_are_no_rights_on_a_topic(site, subscription):
    key = site.key(Send=["*"], Consume=["*"], Admin=["events"])
    assert site.call("Publish", by=key, **TOPIC, Message="hello").error == "AccessDenied"
    assert site.must("ListTopics", by=key) == {"Topics": []}
    token = "YWZ0ZXI6ZXZlbnRzOg=="  # after:events:
    assert site.must("ListSubscriptions", by=key, NextToken=token) == {"Subscriptions": []}


def test_one_subscriber_cannot_change_the_subscription_of_another(site, subscription):
    other, owner = (site.key(Subscribe=["events"], Admin=[name]) for name in ("emails", "orders"))
    admin, change = site.key(TopicAdmin=["events"]), {"AttributeName": "FilterPolicy"}
    for key in (other, admin):
        answer = site.call("SetSubscriptionAttributes", by=key, **subscription, **change)
        assert answer.error == "AccessDenied"
        assert "needs the admin right on that queue" in str(answer)
    assert site.call("Unsubscribe", by=other, **subscription).error == "AccessDenied"
    site.must("SetSubscriptionAttributes", by=owner, **subscription, **change)
    site.must("Unsubscribe", by=admin, **subscription)
    assert site.must("ListSubscriptionsByTopic", **TOPIC) == {"Subscriptions": []}


def test_a_topics_cron_jobs_need_rights_on_the_topic(site, subscription):
    for key in (site.key(Publish=["events"]), site.key(Admin=["orders", "events", "t*"])):
        for named in (TOPIC, TOPIC | {"QueueUrl": "orders"}, {"QueueUrl": "topic:events"}):
            for action in EITHER_RULES:
                error = site.call(action, by=key, **named, **JOB).error
                assert error in ("AccessDenied", "QueueDoesNotExist")
    site.must("PutCronJob", by=site.key(TopicAdmin=["events"]), **TOPIC, **JOB)
    assert (
        len(site.must("ListCronJobs", by=site.key(Subscribe=["events"]), **TOPIC)["CronJobs"]) == 1
    )
