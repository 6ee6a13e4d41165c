"""The archive, and StartReplayTask, through boto3."""

import json

import pytest

from tests.behaviour.clients import bodies, in_order, redrive_policy, refused, text

DAY = 86_400
ARCHIVE = {"ArchiveSeconds": str(DAY)}
EVER = {"StartTime": 0, "EndTime": 10**13}


@pytest.fixture
def archiving(create_either):
    return create_either(**ARCHIVE)


@pytest.fixture
def replay(extensions):
    """Start a replay, and return a function that reads its state."""

    def start(queue, **members):
        started = extensions.start_replay_task(SourceArn=queue.arn, **EVER | members)
        return lambda: extensions.get_message_move_task(TaskHandle=started["TaskHandle"])["Task"]

    return start


@pytest.fixture
def archived(extensions):
    def read(queue, **members):
        pages = extensions.get_paginator("peek_messages").paginate(
            QueueUrl=queue.url, State="ARCHIVED", **members
        )
        return [message for page in pages for message in page.get("Messages", ())]

    return read


def test_a_replay_sends_marked_copies_of_one_period(archiving, replay, server, clock, extensions):
    attributes = {f"name{number}": text(str(number)) for number in range(10)}
    trace = {"AWSTraceHeader": text("Root=1-5759e988-bd862e3fe1be46a994272793")}
    times, ids = [], []
    for body in ("before", "first", "large" * 10_000, "after"):
        times.append(clock.now_ms())
        sent = archiving.send(body, MessageAttributes=attributes, MessageSystemAttributes=trace)
        ids.append(sent["MessageId"])
        server.advance(0.001)
    archiving.drain()
    task = replay(archiving, StartTime=times[1], EndTime=times[3])()
    assert (task["Status"], task["Kind"]) == ("COMPLETED", "REPLAY")
    assert (
        task["ApproximateNumberOfMessagesMoved"] == task["ApproximateNumberOfMessagesToMove"] == 2
    )
    copies = sorted(archiving.drain(), key=lambda each: each["Body"])
    assert in_order(copies) == ["first", "large" * 10_000]
    for copy, original_id in zip(copies, ids[1:], strict=False):
        assert copy["MessageAttributes"] == attributes
        assert copy["Attributes"]["ReplayOf"] == original_id != copy["MessageId"]
        assert copy["Attributes"]["AWSTraceHeader"] == trace["AWSTraceHeader"]["StringValue"]
        assert "Outcome" not in copy["Attributes"]
    events = extensions.get_message_history(QueueUrl=archiving.url, MessageId=ids[1])["Events"]
    assert [each["Type"] for each in events] == ["SENT", "DELETED", "REPLAYED"]
    assert events[-1]["MessageId"] == copies[0]["MessageId"]


def test_groups_stay_in_order_and_are_not_deduplicated(create_fifo, replay, server):
    queue, sent = create_fifo(**ARCHIVE), []
    for start in range(0, 36, 6):
        sent += (batch := [f"{'abc'[each % 3]}{each:02}" for each in range(start, start + 6)])
        queue.send_all(batch)
        server.advance(0.001 * (start % 12))
    queue.drain()
    replay(queue)
    assert sorted(in_order(queue.drain()), key=lambda body: body[0]) == sorted(sent)


def test_a_message_is_replayed_once_although_copies_of_it_are_archived(create_either, dead, replay):
    queue = create_either(RedrivePolicy=redrive_policy(dead), **ARCHIVE)
    queue.send_all(["a", "b"])
    queue.fail_all()
    queue.sqs.start_message_move_task(SourceArn=dead.arn)
    for _ in range(3):
        assert bodies(queue.drain()) == ["a", "b"]
        replay(queue)


def test_a_copy_is_replayed_if_its_original_is_not(archiving, replay, server, clock):
    archiving.send()
    server.advance(5)
    since_ms = clock.now_ms()
    replay(archiving)
    assert len(archiving.drain()) == 2
    replay(archiving, StartTime=since_ms)
    assert len(archiving.drain()) == 1


def test_only_one_of_several_copies_is_replayed(archiving, create_either, replay, server, clock):
    archiving.send()
    server.advance(5)
    until_ms = clock.now_ms()
    for _ in range(3):
        replay(archiving, EndTime=until_ms)
    assert len(archiving.drain()) == 4
    other = create_either("other")
    replay(archiving, StartTime=until_ms, DestinationArn=other.arn)
    assert len(other.drain()) == 1


def test_a_redriven_copy_and_a_replayed_copy_are_one_message(create_either, dead, replay):
    queue = create_either(RedrivePolicy=redrive_policy(dead), **ARCHIVE)
    queue.send_all(["a", "b"])
    queue.fail_all()
    queue.sqs.start_message_move_task(SourceArn=dead.arn)
    replay(queue)
    assert bodies(queue.drain()) == ["a", "a", "b", "b"]
    replay(queue, Filter='{"attributes": {"Outcome": ["DELETED"]}}')
    assert bodies(queue.drain()) == ["a", "b"]


def test_a_filter_a_destination_and_a_dry_run(archiving, create_either, replay, extensions):
    other = create_either("other")
    archiving.send_all(json.dumps({"n": number}) for number in range(25))
    archiving.drain()
    choice = {"Filter": '{"body": {"n": [{"numeric": [">=", 13]}]}}', "DestinationArn": other.arn}
    task = replay(archiving, DryRun=True, **choice)()
    assert task["ApproximateNumberOfMessagesSelected"] == 12
    assert (task["ApproximateNumberOfMessagesMoved"], other.counts()) == (0, (0, 0, 0))
    replay(archiving, **choice)
    assert sorted(json.loads(body)["n"] for body in bodies(other.drain())) == [*range(13, 25)]
    assert archiving.drain() == []


def test_a_cancelled_message_is_left_out_and_a_purge_can_be_undone(archiving, replay, extensions):
    _, cancelled, _ = archiving.send_all(["a1", "a2", "a3"])
    archiving.delete(archiving.receive(1)[0])
    extensions.cancel_message(QueueUrl=archiving.url, MessageId=cancelled)
    archiving.sqs.purge_queue(QueueUrl=archiving.url)
    replay(archiving, Filter='{"attributes": {"Outcome": ["PURGED", "CANCELLED"]}}')
    assert bodies(archiving.drain()) == ["a3"]


def test_a_filter_can_name_the_last_error(archiving, replay, extensions):
    archiving.send_all(["a", "b"])
    for each in archiving.receive():
        handle, error = each["ReceiptHandle"], f"Error{each['Body']}"
        extensions.release_message(QueueUrl=archiving.url, ReceiptHandle=handle, Error=error)
    archiving.drain()
    replay(archiving, Filter='{"error": ["Errorb"]}')
    assert bodies(archiving.drain()) == ["b"]


def test_a_scheduled_message_belongs_to_the_time_at_which_it_is_due(create_queue, replay, server):
    queue = create_queue(MaximumDelaySeconds=str(365 * DAY), **ARCHIVE)
    queue.send("x" * 20_000, DelaySeconds=365 * DAY)
    assert replay(queue)()["ApproximateNumberOfMessagesMoved"] == 0
    server.advance(365 * DAY)
    assert len(queue.drain()) == 1
    replay(queue)
    assert len(queue.drain()) == 1


def test_a_replay_keeps_to_its_rate_and_can_be_cancelled(archiving, replay, server):
    archiving.send_all(f"a{number:02}" for number in range(20))
    archiving.drain()
    state = replay(archiving, MaxNumberOfMessagesPerSecond=2)
    server.advance(2.5)
    archiving.sqs.cancel_message_move_task(TaskHandle=state()["TaskHandle"])
    server.advance(60)
    assert (state()["Status"], len(archiving.drain())) == ("CANCELLED", 6)


def test_a_replay_fails_if_its_archive_is_turned_off(archiving, replay, server):
    archiving.send_all(["a", "b", "c"])
    state = replay(archiving, MaxNumberOfMessagesPerSecond=1)
    archiving.set(ArchiveSeconds="0")
    archiving.set(**ARCHIVE)
    server.advance(10)
    assert (state()["Status"], state()["FailureReason"]) == ("FAILED", "ArchiveTurnedOff")


def test_bad_requests(create_queue, fifo, replay, archived, extensions):
    plain, queue = create_queue("plain"), create_queue(**ARCHIVE)
    for call in (replay, archived):
        with refused("AWS.SimpleQueueService.UnsupportedOperation", "Set ArchiveSeconds"):
            call(plain)
        with refused("InvalidParameterValue", "must not be before StartTime"):
            call(queue, StartTime=2, EndTime=1)
        for time in ({"StartTime": -1}, {"EndTime": 2**62}):
            with refused("InvalidParameterValue", "epoch milliseconds"):
                call(queue, **time)
    with refused("InvalidParameterValue", "same type of queue"):
        replay(queue, DestinationArn=fifo.arn)
    with refused("InvalidParameterValue", "only to the State ARCHIVED"):
        extensions.peek_messages(QueueUrl=queue.url, StartTime=1)
    with refused("InvalidAttributeValue", "from 0 to 31536000"):
        queue.set(ArchiveSeconds="31536001")


def test_a_peek_pages_through_a_period_in_order_of_time(archiving, archived, server, clock):
    times, sent = [], []
    for number in range(12):
        times.append(clock.now_ms())
        sent += (batch := [f"{number % 5}-{number}-{each}" for each in range(3)])
        archiving.send_all(batch)
        server.advance(0.4)
    archiving.delete(archiving.receive(1)[0])
    found = archived(archiving, PaginationConfig={"PageSize": 7})
    assert in_order(found) == sent
    assert [each["Attributes"].get("Outcome") for each in found[:2]] == ["DELETED", None]
    assert in_order(archived(archiving, StartTime=times[3], EndTime=times[5])) == sent[9:15]
    assert in_order(archived(archiving, Filter='{"body": [{"prefix": "4-9"}]}')) == sent[27:30]


def test_a_message_is_kept_for_archive_seconds_after_it_leaves(archiving, archived, server):
    archiving.send_all(["a1", "a2"])
    archiving.delete(archiving.receive(1)[0])
    server.advance(2 * DAY)
    assert bodies(archived(archiving)) == bodies(archiving.drain()) == ["a2"]
    server.advance(DAY - 10)
    assert bodies(archived(archiving)) == ["a2"]
    server.advance(11)
    assert archived(archiving) == []


def test_a_longer_setting_keeps_what_is_there_and_brings_nothing_back(archiving, archived, server):
    for body in ("old", "new"):
        archiving.send(body)
        archiving.drain()
        server.advance(3_600)
    archiving.set(ArchiveSeconds="5400")
    archiving.set(ArchiveSeconds=str(300 * DAY))
    server.advance(200 * DAY)
    assert bodies(archived(archiving)) == ["new"]


def test_turning_it_off_or_deleting_the_queue_empties_it(create_either, archived, server):
    server.skip_cooldowns()
    queue = create_either(**ARCHIVE)
    queue.send("a")
    queue.set(ArchiveSeconds="0")
    assert "ArchiveSeconds" not in queue.attributes()
    assert queue.attributes("ArchiveSeconds") == {"ArchiveSeconds": "0"}
    queue.set(**ARCHIVE)
    queue.send("b")
    assert bodies(archived(queue)) == ["b"]
    queue.sqs.delete_queue(QueueUrl=queue.url)
    assert archived(create_either(**ARCHIVE)) == []
