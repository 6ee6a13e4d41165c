"""The forwarder, between an emulated SQS and the server of the pytest plugin."""

import runpy
import uuid
from base64 import b64encode
from types import SimpleNamespace

import boto3
import pytest

from rowq.engine import Attribute

CONTEXT = SimpleNamespace(
    function_name="forward", memory_limit_in_mb=512, invoked_function_arn="", aws_request_id="1"
)
TRACE = "Root=1-5759e988-bd862e3fe1be46a994272793;Sampled=1"


def record(body, attributes=None, **system):
    return {
        "messageId": str(uuid.uuid4()),
        "body": body,
        "attributes": {"ApproximateReceiveCount": "1", **system},
        "messageAttributes": attributes or {},
    }


def in_group(body, **system):
    return record(body, MessageGroupId="g", MessageDeduplicationId="of-the-source", **system)


class Forwarder:
    def __init__(self, sqs, kept_url, handler):
        self.sqs, self.kept_url, self._handler = sqs, kept_url, handler

    def __call__(self, *records):
        """The bodies of the events that Lambda is told to retry."""
        failures = self._handler({"Records": list(records)}, CONTEXT)["batchItemFailures"]
        bodies = {each["messageId"]: each["body"] for each in records}
        return [bodies[each["itemIdentifier"]] for each in failures]

    def kept(self):
        response = self.sqs.receive_message(
            QueueUrl=self.kept_url, MaxNumberOfMessages=10, MessageAttributeNames=["All"]
        )
        return response.get("Messages", [])


@pytest.fixture
def forwarder(session, rowq_server, monkeypatch):
    def start(name):
        sqs, fifo = session.client("sqs"), name.endswith(".fifo")
        attributes = {"FifoQueue": "true"} if fifo else {}
        url = sqs.create_queue(QueueName=f"kept-{name}", Attributes=attributes)["QueueUrl"]
        monkeypatch.setenv("ROWQ_ENDPOINT_URL", rowq_server.endpoint)
        monkeypatch.setenv("ROWQ_QUEUE", name)
        monkeypatch.setenv("ROWQ_KEPT_EVENTS_URL", url)
        monkeypatch.setattr(boto3, "client", session.client)
        return Forwarder(sqs, url, runpy.run_module("rowq.handlers.forward")["handler"])

    return start


def bodies(queue):
    return [each.body for each in queue.peek()]


def test_an_event_keeps_its_body_attributes_group_and_trace(forwarder, rowq_client):
    queue, body = rowq_client.create_queue("jobs"), ' {"a" : "Zoë\\/"}\r\n'
    attributes = {
        "tags": {"dataType": "String.Array", "stringValue": '["a"]', "binaryValue": None},
        "price": {"dataType": "Number", "stringValue": "1.5"},
        "raw": {"dataType": "Binary", "binaryValue": b64encode(b"\0\xff").decode()},
    }
    event = record(body, attributes, MessageGroupId="tenant", AWSTraceHeader=TRACE)
    assert forwarder("jobs")(event) == []
    [message] = queue.receive()
    assert (message.body, message.group_id) == (body, "tenant")
    assert message.system_attributes["AWSTraceHeader"] == TRACE
    assert message.typed_attributes == {
        "tags": Attribute("String.Array", '["a"]'),
        "price": Attribute("Number", "1.5"),
        "raw": Attribute("Binary", b"\0\xff"),
    }


def test_a_batch_that_is_too_large_for_one_request_arrives_whole(forwarder, rowq_client):
    queue, sent = rowq_client.create_queue("jobs"), [letter * 400_000 for letter in "abc"]
    assert forwarder("jobs")(*map(record, sent)) == []
    assert sorted(bodies(queue)) == sent


def test_a_fifo_queue_gets_each_event_once_and_in_order(forwarder, rowq_client):
    queue, forward = rowq_client.create_queue("jobs.fifo"), forwarder("jobs.fifo")
    events = [in_group(body) for body in ("b", "a", "b")]
    assert forward(*events[:2]) == forward(*events) == []
    assert bodies(queue) == ["b", "a", "b"]


def test_every_event_is_retried_until_the_queue_can_take_it(forwarder, rowq_client, logs):
    forward, sent = forwarder("jobs"), [letter * 600_000 for letter in "xy"]
    assert forward(*map(record, sent)) == sent
    assert forward.kept() == []
    assert "will be retried" in logs.getvalue()
    assert "xxx" not in logs.getvalue()
    queue = rowq_client.create_queue("jobs")
    assert forward(*map(record, sent)) == []
    assert queue.counts().available == 2


@pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
def test_an_event_that_the_queue_rejects_is_kept_and_holds_up_no_other(
    forwarder, rowq_client, name
):
    queue, forward = rowq_client.create_queue(name, MaximumMessageSize=1024), forwarder(name)
    large = in_group("x" * 2000)
    large["messageAttributes"] = {"to": {"dataType": "String", "stringValue": "Ada"}}
    assert forward(in_group("1"), large, in_group("2")) == []
    assert sorted(bodies(queue)) == ["1", "2"]
    [kept] = forward.kept()
    assert (kept["Body"], kept["MessageAttributes"]["to"]["StringValue"]) == (large["body"], "Ada")


def test_an_event_that_cannot_be_kept_is_retried(forwarder, rowq_client):
    rowq_client.create_queue("jobs", MaximumMessageSize=1024)
    forward = forwarder("jobs")
    forward.sqs.delete_queue(QueueUrl=forward.kept_url)
    assert forward(record("small"), record("x" * 2000)) == ["x" * 2000]
