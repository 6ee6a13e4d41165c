"""An unmodified SNS client beside the behaviour tests' SQS client, on SQLite."""

import json

import pytest

from rowq.store.sqlite import SqliteStore
from tests.behaviour.clients import Queue, connect
from tests.behaviour.harness import Server
from tests.rig import loopback


class Topic:
    def __init__(self, sns, sqs, name, **attributes):
        self.sns, self.sqs = sns, sqs
        self.arn = sns.create_topic(Name=name, Attributes=attributes)["TopicArn"]

    def subscribe(self, name, policy=None, *, raw=True, scope=None, **queue_attributes):
        """Create a queue and subscribe it."""
        if name.endswith(".fifo"):
            queue_attributes["FifoQueue"] = "true"
        url = self.sqs.create_queue(QueueName=name, Attributes=queue_attributes)["QueueUrl"]
        attributes = {"RawMessageDelivery": json.dumps(raw)}
        attributes |= {"FilterPolicy": json.dumps(policy)} if policy else {}
        attributes |= {"FilterPolicyScope": scope} if scope else {}
        queue = Subscribed(self.sqs, url)
        queue.subscription = self.sns.subscribe(
            TopicArn=self.arn, Protocol="sqs", Endpoint=queue.arn, Attributes=attributes
        )["SubscriptionArn"]
        return queue

    def publish(self, message="hello", **members):
        return self.sns.publish(TopicArn=self.arn, Message=message, **members)

    def publish_batch(self, *entries):
        numbered = [{"Id": str(index), **entry} for index, entry in enumerate(entries)]
        return self.sns.publish_batch(TopicArn=self.arn, PublishBatchRequestEntries=numbered)


class Subscribed(Queue):
    def take(self):
        """Receive and delete every message."""
        taken = []
        while messages := self.sqs.receive_message(
            QueueUrl=self.url,
            MaxNumberOfMessages=10,
            MessageAttributeNames=["All"],
            MessageSystemAttributeNames=["All"],
        ).get("Messages"):
            taken += messages
            for each in messages:
                self.sqs.delete_message(QueueUrl=self.url, ReceiptHandle=each["ReceiptHandle"])
        return taken

    def take_bodies(self):
        return [each["Body"] for each in self.take()]


@pytest.fixture(scope="package")
def listening():
    with Server().running() as server:
        sns = loopback.Session(server.endpoint).client("sns")
        yield server, sns, connect(server.endpoint)


@pytest.fixture
def sns(listening, clock):
    with listening[0].serving(SqliteStore(None), clock):
        yield listening[1]


@pytest.fixture
def create_topic(sns, listening):
    def create(name="events", **attributes):
        fifo = {"FifoTopic": "true"} if name.endswith(".fifo") else {}
        return Topic(sns, listening[2], name, **fifo, **attributes)

    return create


@pytest.fixture
def topic(create_topic):
    return create_topic()
