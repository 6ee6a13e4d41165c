import base64
import json
import uuid

import pytest

from tests.behaviour.clients import (
    INVALID,
    NO_QUEUE,
    bodies,
    in_order,
    redrive_policy,
    refused,
    text,
)

NOT_FOUND = "ResourceNotFoundException"
TWELVE = [f"a{n:02}" for n in range(12)]


def bury(source, texts, **members):
    ids = source.send_all(texts, **members)
    source.fail_all()
    return ids


def start(dead, **members):
    return dead.sqs.start_message_move_task(SourceArn=dead.arn, **members)["TaskHandle"]


def tasks(dead, **members):
    return dead.sqs.list_message_move_tasks(SourceArn=dead.arn, **members).get("Results", [])


def progress(dead):
    (task,) = tasks(dead)
    return task["Status"], task["ApproximateNumberOfMessagesMoved"]


def test_each_message_returns_to_its_own_source_as_a_new_one(server, create_either, source, dead):
    other = create_either("other", RedrivePolicy=redrive_policy(dead))
    attributes = {"kind": text("mail")}
    (old_id,) = bury(source, ["a1"], MessageAttributes=attributes)
    bury(other, ["a2"])
    server.advance(10)
    start(dead)
    assert tasks(dead) == [
        {
            "Status": "COMPLETED",
            "SourceArn": dead.arn,
            "ApproximateNumberOfMessagesMoved": 2,
            "ApproximateNumberOfMessagesToMove": 2,
            "StartedTimestamp": server.clock.now_ms(),
        }
    ]
    (message,) = source.drain()
    assert (message["Body"], message["MessageAttributes"]) == ("a1", attributes)
    assert message["MessageId"] != old_id
    assert message["Attributes"]["SentTimestamp"] == str(server.clock.now_ms())
    assert message["Attributes"]["ApproximateReceiveCount"] == "1"
    assert (bodies(other.drain()), dead.counts()) == (["a2"], (0, 0, 0))


def test_a_task_keeps_to_its_rate_and_to_the_order(server, create_either, source, dead):
    target = create_either("target")
    bury(source, TWELVE)
    handle = start(dead, DestinationArn=target.arn, MaxNumberOfMessagesPerSecond=2)
    assert json.loads(base64.b64decode(handle)).keys() == {"taskId", "sourceArn"}
    assert json.loads(base64.b64decode(handle))["sourceArn"] == dead.arn
    assert uuid.UUID(json.loads(base64.b64decode(handle))["taskId"])
    server.advance(2.5)
    (task,) = tasks(dead)
    assert task.items() >= {
        ("TaskHandle", handle),
        ("Status", "RUNNING"),
        ("DestinationArn", target.arn),
        ("MaxNumberOfMessagesPerSecond", 2),
        ("ApproximateNumberOfMessagesMoved", 6),
        ("ApproximateNumberOfMessagesToMove", 12),
    }
    with refused(
        INVALID,
        "There is already a task running. Only one active task is allowed for a source queue arn "
        "at a given time.",
    ):
        start(dead)
    server.advance(4)
    assert progress(dead) == ("COMPLETED", 12)
    assert in_order(target.drain()) == TWELVE


def test_a_cancelled_task_leaves_the_rest(sqs, server, source, dead):
    bury(source, TWELVE[:5])
    handle = start(dead, MaxNumberOfMessagesPerSecond=2)
    server.advance(0.5)
    assert sqs.cancel_message_move_task(TaskHandle=handle)["ApproximateNumberOfMessagesMoved"] == 2
    assert progress(dead) == ("CANCELLING", 2)
    assert "TaskHandle" not in tasks(dead)[0]
    server.advance(10)
    assert progress(dead) == ("CANCELLED", 2)
    assert (in_order(source.drain()), in_order(dead.drain())) == (TWELVE[:2], TWELVE[2:5])


def test_a_task_fails_if_its_destination_is_deleted_midway(
    sqs, server, create_either, source, dead
):
    target = create_either("target")
    bury(source, TWELVE[:5])
    start(dead, DestinationArn=target.arn, MaxNumberOfMessagesPerSecond=2)
    server.advance(0.5)
    sqs.delete_queue(QueueUrl=target.url)
    server.advance(10)
    assert (progress(dead), tasks(dead)[0]["FailureReason"]) == (("FAILED", 2), NO_QUEUE)
    assert in_order(dead.drain()) == TWELVE[2:5]


def test_a_task_ends_although_its_messages_keep_failing_back(server, source, dead):
    bury(source, TWELVE[:3])
    start(dead, MaxNumberOfMessagesPerSecond=1)
    for _ in range(4):
        server.advance(0.9)
        source.fail_all()
    assert progress(dead) == ("COMPLETED", 3)
    assert in_order(dead.drain()) == TWELVE[:3]


def test_a_purge_of_the_dead_letters_ends_their_task(sqs, server, source, dead):
    bury(source, TWELVE[:3])
    start(dead, MaxNumberOfMessagesPerSecond=1)
    server.advance(0.5)
    sqs.purge_queue(QueueUrl=dead.url)
    server.advance(10)
    assert (progress(dead), bodies(source.drain())) == (("COMPLETED", 1), TWELVE[:1])


def test_a_message_in_flight_is_not_moved(source, dead):
    bury(source, ["a1", "b1"])
    held = dead.receive_one(limit=1)
    start(dead)
    assert bodies([held, *source.drain()]) == ["a1", "b1"]
    assert dead.counts() == (0, 1, 0)


def test_a_message_without_a_source_fails_the_task_and_stays(source, dead):
    dead.send("sent here")
    start(dead)
    assert progress(dead) == ("FAILED", 0)
    assert tasks(dead)[0]["FailureReason"] == "CouldNotDetermineMessageSource"
    start(dead, DestinationArn=source.arn)
    assert bodies(source.drain()) == ["sent here"]


@pytest.mark.parametrize("create_either", ["standard"], indirect=True)
class TestOnOneKindOfQueue:
    def test_tasks_are_listed_newest_first(self, server, source, dead):
        assert tasks(dead) == []
        started = []
        for _ in range(11):
            server.advance(1)
            start(dead)
            started.insert(0, server.clock.now_ms())
        assert [task["StartedTimestamp"] for task in tasks(dead)] == started[:1]
        assert [task["StartedTimestamp"] for task in tasks(dead, MaxResults=10)] == started[:10]
        for size in (0, 11):
            with refused(INVALID, "MaxResults"):
                tasks(dead, MaxResults=size)

    def test_a_task_that_cannot_work_is_refused(self, sqs, source, dead, fifo):
        with refused(INVALID, "Source queue must be configured as a Dead Letter Queue."):
            start(source)
        missing = "The resource that you specified for the {} parameter doesn't exist."
        with refused(NOT_FOUND, missing.format("DestinationArn"), status=404):
            start(dead, DestinationArn=f"{dead.arn}-not")
        for action in (sqs.start_message_move_task, sqs.list_message_move_tasks):
            with refused(NOT_FOUND, missing.format("SourceArn"), status=404):
                action(SourceArn=f"{dead.arn}-not")
            with refused(INVALID, "SourceArn"):
                action(SourceArn="dead")
        for members, reason in (
            ({"MaxNumberOfMessagesPerSecond": 0}, "from 1 to 500"),
            ({"MaxNumberOfMessagesPerSecond": 501}, "from 1 to 500"),
            ({"DestinationArn": fifo.arn}, "same type"),
            ({"DestinationArn": dead.arn}, "not be the source"),
            ({"DestinationArn": "jobs"}, "DestinationArn"),
        ):
            with refused(INVALID, reason):
                start(dead, **members)
        assert tasks(dead) == []
        start(dead, MaxNumberOfMessagesPerSecond=500)

    def test_only_a_running_task_can_be_cancelled(self, sqs, source, dead):
        def handle_of(value):
            return base64.b64encode(json.dumps(value).encode()).decode()

        for garbage in ("garbage", handle_of([]), handle_of({"sourceArn": dead.arn})):
            with refused(INVALID, "Value for parameter TaskHandle is invalid."):
                sqs.cancel_message_move_task(TaskHandle=garbage)
        unknown = handle_of({"taskId": str(uuid.uuid4()), "sourceArn": dead.arn})
        with refused(NOT_FOUND, "Task does not exist.", status=404):
            sqs.cancel_message_move_task(TaskHandle=unknown)
        with refused(INVALID, "Only active tasks"):
            sqs.cancel_message_move_task(TaskHandle=start(dead))


@pytest.fixture
def select(extensions, dead):
    def run(**members):
        started = extensions.start_selective_move_task(SourceArn=dead.arn, **members)
        return extensions.get_message_move_task(TaskHandle=started["TaskHandle"])["Task"]

    return run


@pytest.fixture
def look(extensions, dead):
    return lambda: extensions.peek_messages(QueueUrl=dead.url).get("Messages", [])


def test_ids_select_messages_and_the_rest_are_untouched(source, select, look):
    ids = bury(source, TWELVE[:5])
    before = look()
    task = select(MessageIds=[ids[3], ids[1], ids[3], str(uuid.uuid4())])
    assert (task["Status"], task["ApproximateNumberOfMessagesMoved"]) == ("COMPLETED", 2)
    assert in_order(source.drain()) == ["a01", "a03"]
    assert look() == before[::2]


def test_a_filter_selects_by_body_and_attributes(source, dead, select, look):
    texts = [json.dumps({"total": total}) for total in (5, 50, 500)]
    bury(source, texts, MessageAttributes={"kind": text("refund")})
    bury(source, ['{"total": 70}', "{not JSON"])
    before = look()
    pattern = {
        "body": {"total": [{"numeric": [">", 10]}]},
        "messageAttributes": {"kind": {"stringValue": ["refund"]}},
    }
    assert select(Filter=json.dumps(pattern))["ApproximateNumberOfMessagesMoved"] == 2
    assert in_order(source.drain()) == texts[1:]
    assert look() == [before[0], *before[3:]]
    assert in_order(dead.drain()) == [texts[0], '{"total": 70}', "{not JSON"]


def test_a_dry_run_counts_and_moves_nothing(source, select, look):
    ids = bury(source, TWELVE)
    before, early = look(), json.dumps({"body": [{"prefix": "a0"}]})
    for members, count in (
        ({}, 12),
        ({"Filter": early}, 10),
        ({"Filter": early, "MessageIds": ids[8:]}, 2),
    ):
        assert select(DryRun=True, **members).items() >= {
            ("Status", "COMPLETED"),
            ("DryRun", True),
            ("ApproximateNumberOfMessagesSelected", count),
            ("ApproximateNumberOfMessagesMoved", 0),
        }
    assert (look(), source.receive()) == (before, [])


def test_a_bad_selection_is_refused_and_never_taken_for_everything(source, dead, select):
    ids = bury(source, ["a1"])
    for members, reason in (
        ({"MessageIds": []}, "from 1 to 500"),
        ({"MessageIds": ids * 501}, "from 1 to 500"),
        ({"MessageIds": ["seven"]}, "not the id of a message"),
        ({"Filter": ""}, ""),
        ({"Filter": "{}"}, ""),
        ({"Filter": '{"bdy": ["a1"]}'}, "bdy"),
    ):
        with refused(INVALID, reason):
            select(**members)
    assert select(MessageIds=[str(uuid.uuid4())])["ApproximateNumberOfMessagesMoved"] == 0
    assert dead.counts() == (1, 0, 0)
