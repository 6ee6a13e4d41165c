import json
import re
from xml.etree import ElementTree

import pytest

PATH = "/123456789012/jobs"
OPENING = '<?xml version="1.0"?><{} xmlns="http://queue.amazonaws.com/doc/2012-11-05/">'


def document(response):
    return response.body.decode().replace(response.headers["x-amzn-requestid"], "ID")


def texts(response, name):
    return [each.text for each in ElementTree.fromstring(response.body).findall(f".//{{*}}{name}")]


async def test_an_empty_receive_has_an_empty_result(wire):
    response = await wire.query("ReceiveMessage", path=PATH)
    assert response.headers["content-type"] == "text/xml"
    assert document(response) == OPENING.format("ReceiveMessageResponse") + (
        "<ReceiveMessageResult/><ResponseMetadata><RequestId>ID</RequestId></ResponseMetadata>"
        "</ReceiveMessageResponse>"
    )


async def test_an_action_without_output_has_no_result(wire):
    assert document(await wire.query("PurgeQueue", path=PATH)) == (
        OPENING.format("PurgeQueueResponse")
        + "<ResponseMetadata><RequestId>ID</RequestId></ResponseMetadata></PurgeQueueResponse>"
    )


async def test_an_error_has_a_type_a_code_a_message_and_an_empty_detail(wire):
    response = await wire.query("Dance")
    assert response.status == 400
    assert document(response) == OPENING.format("ErrorResponse") + (
        "<Error><Type>Sender</Type><Code>InvalidAction</Code>"
        "<Message>The action Dance is not valid for this endpoint.</Message><Detail/></Error>"
        "<RequestId>ID</RequestId></ErrorResponse>"
    )


async def test_a_request_without_an_action_is_an_unknown_operation(wire):
    response = await wire.raw(method="GET", path=PATH)
    assert (response.status, response.body) == (404, b"<UnknownOperationException/>")


async def test_a_get_carries_its_parameters_in_the_query_string(wire):
    await wire.raw(method="GET", path=PATH, query="Action=SendMessage&MessageBody=a+b%2B%C3%A9")
    assert [message["Body"] for message in await wire.receive()] == ["a b+é"]


async def test_a_queue_url_overrides_the_path(wire):
    parameters = {"QueueUrl": "jobs", "MessageBody": "a"}
    await wire.query("SendMessage", parameters, path="/123456789012/other")
    assert len(await wire.receive()) == 1
    assert (await wire.query("ReceiveMessage")).error == "MissingParameter"


async def test_a_queues_path_finds_other_queues_but_neither_creates_nor_lists(wire):
    response = await wire.query("GetQueueUrl", {"QueueName": "jobs"}, path="/123456789012/other")
    assert texts(response, "QueueUrl") == [f"https://queue.test{PATH}"]
    for action in ("CreateQueue", "ListQueues"):
        response = await wire.query(action, {"QueueName": "new"}, path=PATH)
        assert (response.status, response.error) == (400, "InvalidAction")


async def test_lists_and_maps_are_flat_in_both_directions(wire):
    entry = "SendMessageBatchRequestEntry.1"
    parameters = {
        f"{entry}.Id": "a",
        f"{entry}.MessageBody": "1\r",
        f"{entry}.MessageAttribute.1.Name": "k",
        f"{entry}.MessageAttribute.1.Value.DataType": "Binary",
        f"{entry}.MessageAttribute.1.Value.BinaryValue": "AP8=",
        "SendMessageBatchRequestEntry.2.Id": "b",
        "SendMessageBatchRequestEntry.2.MessageBody": "\0",
    }
    assert re.search(
        "<SendMessageBatchResult><SendMessageBatchResultEntry><Id>a</Id>.*"
        "</SendMessageBatchResultEntry><BatchResultErrorEntry><Id>b</Id><SenderFault>true<",
        document(await wire.query("SendMessageBatch", parameters, path=PATH)),
    )
    parameters = {"AttributeName.1": "SenderId", "MessageAttributeName.1": "k"}
    assert re.search(
        "<ReceiveMessageResult><Message>.*<Body>1&#xD;</Body>"
        "<Attribute><Name>SenderId</Name><Value>anyone</Value></Attribute>.*"
        "<MessageAttribute><Name>k</Name><Value><BinaryValue>AP8=</BinaryValue>"
        "<DataType>Binary</DataType></Value></MessageAttribute></Message>",
        document(await wire.query("ReceiveMessage", parameters, path=PATH)),
    )


async def test_entries_are_taken_in_the_order_of_their_numbers(wire):
    parameters = {
        f"SendMessageBatchRequestEntry.{number}.{member}": number
        for number in (10, 2, 1)
        for member in ("Id", "MessageBody")
    }
    response = await wire.query("SendMessageBatch", parameters, path=PATH)
    assert texts(response, "Id") == ["1", "2", "10"]


async def test_tags_have_keys_where_attributes_have_names(wire):
    await wire.query("CreateQueue", {"QueueName": "new", "Tag.1.Key": "k", "Tag.1.Value": "v"})
    assert (await wire.engine.queue("new")).tags == {"k": "v"}


async def test_a_lone_item_needs_no_number(wire):
    parameters = {"Attribute.Name": "DelaySeconds", "Attribute.Value": "7"}
    await wire.query("SetQueueAttributes", parameters, path=PATH)
    response = await wire.query("GetQueueAttributes", {"AttributeName": "DelaySeconds"}, path=PATH)
    assert texts(response, "Value") == ["7"]


@pytest.mark.parametrize("character", "&<>\"'\r\n\t\\\x7fé\U0001f600")
async def test_an_answer_swells_at_most_fivefold_even_inside_lambdas_json(wire, character):
    body = character * 10_000
    await wire.json("SendMessage", {"QueueUrl": "jobs", "MessageBody": body})
    members = {"QueueUrl": "jobs", "VisibilityTimeout": 0}
    for receive in (wire.json, wire.query):
        response = await receive("ReceiveMessage", members)
        # As Lambda's runtime encodes a handler's result, since Python 3.12.
        size = len(json.dumps(response.body.decode(), ensure_ascii=False).encode())
        assert len(body) < size <= 5 * len(body.encode()) + 1000


async def test_an_error_with_colour_codes_is_escaped_so_that_the_xml_parses(wire):
    await wire.query("SendMessage", {"MessageBody": "a"}, path=PATH)
    (handle,) = texts(await wire.query("ReceiveMessage", path=PATH), "ReceiptHandle")
    release = {"ReceiptHandle": handle, "Error": "\x1b[31mred\uffff"}
    await wire.query("ReleaseMessage", release, path=PATH)
    peeked = await wire.query("PeekMessages", path=PATH)
    assert texts(peeked, "Error") == ["\\u001b[31mred\\uffff"]
