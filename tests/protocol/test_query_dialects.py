"""The Query protocol as different SDKs spell it, and its responses in JSON."""

import json

import pytest

PATH = "/123456789012/jobs"
ARN = "arn:aws:sqs:eu-west-1:123456789012:jobs"


async def call(wire, action, parameters=None):
    """The result of a Query request that accepts JSON."""
    response = await wire.query(
        action, {"QueueUrl": "jobs", **(parameters or {})}, headers={"accept": "application/json"}
    )
    assert response.status == 200, response.body
    return json.loads(response.body)[f"{action}Response"].get(f"{action}Result")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("Tag.1.Key", "Tag.1.Value"),
        ("Tags.1.Key", "Tags.1.Value"),
        ("Tags.member.1.Key", "Tags.member.1.Value"),
        ("Tags.entry.1.key", "Tags.entry.1.value"),
        ("Tag.1.Name", "Tag.1.Value"),
    ],
)
async def test_tags_are_taken_in_every_spelling(wire, key, value):
    await call(wire, "CreateQueue", {"QueueName": "new", key: "a", value: "1"})
    await call(wire, "TagQueue", {"QueueUrl": "new", key: "b", value: "2"})
    assert await wire.engine.tags("new") == {"a": "1", "b": "2"}


async def test_two_spellings_in_one_request_are_both_taken(wire):
    await call(wire, "TagQueue", {"Tag.1.Key": "a", "Tags.1.Key": "b"})
    assert await wire.engine.tags("jobs") == {"a": "", "b": ""}
    await call(wire, "UntagQueue", {"TagKey.1": "a", "TagKeys.1": "b"})
    assert await wire.engine.tags("jobs") == {}


async def test_a_queues_collections_are_taken_under_their_members_names(wire):
    await call(
        wire, "SetQueueAttributes", {"Attributes.1.Name": "DelaySeconds", "Attributes.1.Value": 7}
    )
    permission = {"Label": "a", "AWSAccountIds.1": 12 * "9", "Actions.member.1": "SendMessage"}
    await call(wire, "AddPermission", permission)
    names = {"AttributeNames.1": "DelaySeconds", "AttributeNames.2": "Policy"}
    response = await wire.query("GetQueueAttributes", names, path=PATH)
    assert b"<Name>DelaySeconds</Name><Value>7</Value>" in response.body
    assert b"SQS:SendMessage" in response.body


async def test_a_messages_collections_are_taken_under_their_members_names(wire):
    entry = {"Entries.1.Id": "a", "Entries.1.MessageBody": "hello"}
    for member, name in (("MessageAttributes", "k"), ("MessageSystemAttributes", "AWSTraceHeader")):
        parts = {"Name": name, "Value.DataType": "String", "Value.StringValue": "Root=1"}
        entry |= {f"Entries.1.{member}.1.{part}": text for part, text in parts.items()}
    await call(wire, "SendMessageBatch", entry)
    names = {"MessageAttributeNames.1": "k", "MessageSystemAttributeNames.1": "AWSTraceHeader"}
    [message] = (await call(wire, "ReceiveMessage", names))["messages"]
    assert message["Attributes"] == [{"Name": "AWSTraceHeader", "Value": "Root=1"}]
    assert [each["Name"] for each in message["MessageAttributes"]] == ["k"]

    handle = {"Entries.1.Id": "a", "Entries.1.ReceiptHandle": message["ReceiptHandle"]}
    change = handle | {"Entries.1.VisibilityTimeout": 9}
    done = {"Successful": [{"Id": "a"}], "Failed": []}
    assert await call(wire, "ChangeMessageVisibilityBatch", change) == done
    assert await call(wire, "DeleteMessageBatch", handle) == done


async def test_a_response_in_json_has_sqss_names_and_its_nulls(wire):
    assert await call(wire, "ReceiveMessage") == {"messages": None}
    sent = await call(wire, "SendMessage", {"MessageBody": "hello"})
    assert (sent["SequenceNumber"], "Duplicate" in sent) == (None, False)
    [message] = (await call(wire, "ReceiveMessage"))["messages"]
    assert (message["Body"], message["MessageAttributes"]) == ("hello", None)
    assert await call(wire, "GetQueueAttributes", {"AttributeName.1": "QueueArn"}) == {
        "Attributes": [{"Name": "QueueArn", "Value": ARN}]
    }
    assert (await call(wire, "ListQueues"))["queueUrls"] == [f"https://queue.test{PATH}"]


async def test_an_error_in_json_is_at_the_top_level(wire):
    response = await wire.query("Dance", headers={"accept": "application/json"})
    message = "The action Dance is not valid for this endpoint."
    assert (response.status, response.headers["content-type"]) == (400, "application/json")
    assert json.loads(response.body) == {
        "Error": {"Type": "Sender", "Code": "InvalidAction", "Message": message},
        "RequestId": response.headers["x-amzn-requestid"],
    }
