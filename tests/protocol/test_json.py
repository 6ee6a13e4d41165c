import json
import logging

import pytest

from rowq.engine.base.errors import TryAgain
from rowq.store import NewerFormat, StoreError

SEND = {"QueueUrl": "jobs", "MessageBody": "hello"}


async def test_an_answer_says_what_it_was_for(wire):
    response = await wire.json("GetQueueUrl", {"QueueName": "jobs"})
    assert json.loads(response.body) == {"QueueUrl": "https://queue.test/123456789012/jobs"}
    assert response.headers["content-type"] == "application/x-amz-json-1.0"
    assert len(response.headers["x-amzn-requestid"]) == 36
    assert (response.action, response.queue, response.error) == ("GetQueueUrl", "jobs", None)


@pytest.mark.parametrize(
    ("members", "json_type", "code"),
    [
        (SEND | {"QueueUrl": "x"}, "QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue"),
        (SEND | {"DelaySeconds": -1}, "InvalidParameterValueException", "InvalidParameterValue"),
        ({"QueueUrl": "jobs"}, "MissingRequiredParameterException", "MissingParameter"),
        (SEND | {"MessageBody": "\0"}, "InvalidMessageContents", "InvalidMessageContents"),
    ],
)
async def test_an_error_has_a_type_and_its_query_code(wire, members, json_type, code):
    response = await wire.json("SendMessage", members)
    body = json.loads(response.body)
    assert body.keys() == {"__type", "message"}
    assert body["__type"] == f"com.amazonaws.sqs#{json_type}"
    assert (response.status, response.headers["x-amzn-query-error"]) == (400, f"{code};Sender")


@pytest.mark.parametrize("path", ["/123456789012/jobs", "/123456789012/other", "/any/thing/else"])
async def test_a_post_on_any_path_works(wire, path):
    await wire.json("SendMessage", SEND, path=path)
    assert len(await wire.receive()) == 1


async def test_unknown_and_null_members_are_ignored(wire):
    response = await wire.json("SendMessage", SEND | {"DelaySeconds": None, "Later": [{}]})
    assert response.status == 200


async def test_an_unknown_action_is_refused(wire):
    response = await wire.json("Dance", {})
    assert (response.status, response.error, response.action) == (400, "InvalidAction", None)


async def test_a_trace_header_fills_the_system_attribute_unless_that_is_given(wire):
    given = {"AWSTraceHeader": {"DataType": "String", "StringValue": "given"}}
    for members, expected in (
        (SEND, "Root=1"),
        (SEND | {"MessageSystemAttributes": given}, "given"),
    ):
        await wire.json("SendMessage", members, headers={"x-amzn-trace-id": "Root=1"})
        (message,) = await wire.receive(AttributeNames=["AWSTraceHeader"])
        assert message["Attributes"] == {"AWSTraceHeader": expected}


async def test_a_list_without_a_page_size_stops_at_1000_and_has_no_token(wire):
    for number in range(1000):
        await wire.engine.create_queue(f"q{number}", {}, {})
    answer = json.loads((await wire.json("ListQueues", {})).body)
    assert (len(answer["QueueUrls"]), "NextToken" in answer) == (1000, False)
    assert "NextToken" in json.loads((await wire.json("ListQueues", {"MaxResults": 1000})).body)


@pytest.mark.parametrize(
    ("fault", "status", "told"),
    [
        (StoreError("no rights on table private"), 503, "storage failed"),
        (TryAgain(), 503, "Try again"),
        (NewerFormat("The queue", 2, 1), 503, "Upgrade rowq"),
        (KeyError("private"), 500, "fault in the server"),
    ],
)
async def test_a_fault_is_the_servers_and_tells_the_caller_nothing_private(
    wire, monkeypatch, fault, status, told
):
    async def fail(*_, **__):
        raise fault

    monkeypatch.setattr(wire.engine, "send", fail)
    response = await wire.json("SendMessage", SEND)
    assert response.status == status
    assert response.headers["x-amzn-query-error"].endswith(";Receiver")
    assert told in response.body.decode()
    assert b"private" not in response.body


async def test_a_bug_is_logged_with_its_place_but_not_its_text(wire, monkeypatch, caplog):
    async def buggy(_, messages, **__):
        raise ValueError(messages[0].body)

    monkeypatch.setattr(wire.engine, "send", buggy)
    monkeypatch.setattr(logging.getLogger("rowq"), "propagate", True)
    response = await wire.json("SendMessage", SEND)
    for expected in ("ValueError", "in buggy", response.headers["x-amzn-requestid"]):
        assert expected in caplog.text
    assert "hello" not in caplog.text
