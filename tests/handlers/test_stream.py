import json

import pytest

from rowq.store import StoreError, Table
from tests.handlers.events import Context, json_event, stream_event
from tests.rig.counters import counted


@pytest.fixture
def dynamodb(session):
    return session.client("dynamodb")


@pytest.fixture
def row_states(load, dynamodb, resources):
    """A row of three messages: as sent, with one leased, and with that one deleted."""
    api = load("api")

    def call(action, **members):
        return json.loads(api(json_event(action, members), Context())["body"])

    def row():
        [item] = dynamodb.scan(TableName=resources.tables[Table.VISIBILITY])["Items"]
        return item

    url = call("CreateQueue", QueueName="jobs")["QueueUrl"]
    entries = [{"Id": str(n), "MessageBody": "confidential"} for n in range(3)]
    call("SendMessageBatch", QueueUrl=url, Entries=entries)
    sent = row()
    [message] = call("ReceiveMessage", QueueUrl=url)["Messages"]
    leased = row()
    call("DeleteMessage", QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
    return sent, leased, row()


def test_the_counters_follow_a_row_through_its_life(load, row_states, dynamodb, resources, logs):
    sent, leased, thinned = row_states
    stream = load("stream")

    def count(*changes):
        stream(stream_event(*changes), Context())
        return counted(dynamodb, resources.tables[Table.QUEUES], "jobs")

    assert count((None, sent)) == 3
    assert count((sent, leased), (leased, thinned)) == 2
    assert count((thinned, None)) == 0
    assert [json.loads(line)["changes"] for line in logs.getvalue().splitlines()] == [1, 2, 1]
    assert "confidential" not in logs.getvalue()


def test_a_batch_is_one_update_by_minute_and_one_by_second(load, row_states, session, resources):
    sent, leased, thinned = row_states
    calls = []
    session.events.register(
        "provide-client-params",
        lambda model, params, **_: calls.append((model.name, params.get("TableName"))),
    )
    load("stream")(stream_event((None, sent), (sent, leased), (leased, thinned)), Context())
    assert calls == [("UpdateItem", resources.tables[Table.QUEUES])] * 2


def test_a_fifo_groups_head_tells_the_counters_of_its_messages(load, dynamodb, resources):
    api, messages = load("api"), resources.tables[Table.MESSAGES]
    attributes = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
    created = api(
        json_event("CreateQueue", {"QueueName": "a.fifo", "Attributes": attributes}), Context()
    )
    entries = [{"Id": n, "MessageBody": n, "MessageGroupId": "g"} for n in "123"]
    api(
        json_event("SendMessageBatch", {**json.loads(created["body"]), "Entries": entries}),
        Context(),
    )
    [head] = [
        each for each in dynamodb.scan(TableName=messages)["Items"] if each["s"]["S"] == "head"
    ]
    event = stream_event((None, head))
    event["Records"][0]["eventSourceARN"] = (
        f"arn:aws:dynamodb:us-east-1:0:table/{messages}/stream/1"
    )
    load("stream")(event, Context())
    assert counted(dynamodb, resources.tables[Table.QUEUES], "a.fifo", "notes") == 3


def test_a_batch_that_cannot_be_counted_fails_so_that_lambda_repeats_it(
    load, row_states, dynamodb, resources
):
    dynamodb.delete_table(TableName=resources.tables[Table.QUEUES])
    with pytest.raises(StoreError):
        load("stream")(stream_event((None, row_states[0])), Context())
