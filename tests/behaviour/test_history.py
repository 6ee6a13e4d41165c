"""GetMessageHistory, through boto3."""

import pytest

from tests.behaviour.clients import redrive_policy, refused

DAY = 86_400
ARCHIVE = {"ArchiveSeconds": str(30 * DAY)}


@pytest.fixture
def history(extensions):
    return lambda queue, message_id: extensions.get_message_history(
        QueueUrl=queue.url, MessageId=message_id
    )


@pytest.fixture
def types(history):
    return lambda *place: [each["Type"] for each in history(*place)["Events"]]


@pytest.fixture
def release(extensions):
    def release(queue, **members):
        handle = queue.receive_one()["ReceiptHandle"]
        extensions.release_message(QueueUrl=queue.url, ReceiptHandle=handle, **members)

    return release


def test_a_live_message_needs_no_archive(create_either, history, release, clock):
    queue, sent_ms = create_either(), clock.now_ms()
    message_id = queue.send()["MessageId"]
    release(queue, Error="KeyError: 'sku'")
    answer = history(queue, message_id)
    sent, failed = answer["Events"]
    assert sent == {"Type": "SENT", "Timestamp": sent_ms}
    assert (failed["Type"], failed["Failure"]["Error"]) == ("FAILED", "KeyError: 'sku'")
    assert "IncompleteReason" not in answer


def test_a_message_that_is_gone_needs_the_archive(create_either, history):
    queue = create_either()
    message_id = queue.send()["MessageId"]
    queue.drain()
    with refused("MessageNotFound", "needs the archive"):
        history(queue, message_id)
    queue.set(**ARCHIVE)
    with refused("MessageNotFound", "since it was turned on"):
        history(queue, message_id)
    with refused("InvalidParameterValue", "not the id of a message"):
        history(queue, "yesterday's")


def test_a_replayed_copy_names_its_original(create_either, history, extensions):
    queue, other = create_either(**ARCHIVE), create_either("other")
    message_id = queue.send()["MessageId"]
    extensions.start_replay_task(
        SourceArn=queue.arn, StartTime=0, EndTime=10**13, DestinationArn=other.arn
    )
    [sent] = history(other, other.receive_one()["MessageId"])["Events"]
    assert sent["CopyOf"] == message_id


def test_each_way_of_leaving_is_told_apart(create_either, history, extensions, server, clock):
    queue = create_either(**ARCHIVE, MessageRetentionPeriod="600")
    sent_ms = clock.now_ms()
    deleted, cancelled, expired = queue.send_all(["a1", "a2", "a3"])
    server.advance(5)
    queue.delete(queue.receive(1)[0])
    server.advance(5)
    extensions.cancel_message(QueueUrl=queue.url, MessageId=cancelled)
    server.advance(700)
    purged, purged_ms = queue.send("b")["MessageId"], clock.now_ms()
    queue.sqs.purge_queue(QueueUrl=queue.url)
    server.advance(20 * DAY)
    assert [
        history(queue, each)["Events"][1:] for each in (deleted, cancelled, expired, purged)
    ] == [
        [{"Type": "DELETED", "Timestamp": sent_ms + 5_000}],
        [{"Type": "CANCELLED", "Timestamp": sent_ms + 10_000}],
        [{"Type": "EXPIRED", "Timestamp": sent_ms + 600_000}],
        [{"Type": "DELETED", "Timestamp": purged_ms, "Purged": True}],
    ]


def test_failures_outlast_their_message_in_the_archive(create_either, history, release, server):
    queue = create_either(**ARCHIVE, MessageRetentionPeriod="600")
    deleted = queue.send("a")["MessageId"]
    release(queue, Error="first")
    queue.receive_one(VisibilityTimeout=5)
    server.advance(10)
    queue.drain()
    expired = queue.send("b")["MessageId"]
    release(queue, Error="poison")
    server.advance(20 * DAY)

    def story(message_id):
        events = history(queue, message_id)["Events"]
        return [each.get("Failure", {}).get("Error", each["Type"])[:13] for each in events]

    assert story(deleted) == ["SENT", "first", "The lease ran", "DELETED"]
    assert story(expired) == ["SENT", "poison", "EXPIRED"]


@pytest.mark.parametrize("on_dead", [{}, ARCHIVE], ids=["dead plain", "dead archived"])
@pytest.mark.parametrize("on_source", [{}, ARCHIVE], ids=["source plain", "source archived"])
def test_it_follows_a_dead_letter_through_a_redrive(
    create_either, history, types, release, server, on_source, on_dead
):
    dead = create_either("dead", **on_dead)
    source = create_either(RedrivePolicy=redrive_policy(dead, 5), **on_source)
    message_id = source.send()["MessageId"]
    release(source, Error="first")
    server.advance(2)
    release(source, Error="second", Outcome="REJECT")
    story = ["SENT", "FAILED", "FAILED", "DEAD_LETTERED"]
    assert types(source, message_id) == types(dead, message_id) == story
    server.advance(2)
    source.sqs.start_message_move_task(SourceArn=dead.arn)
    server.advance(2)
    copy = source.receive_one()
    assert types(source, message_id) == types(dead, message_id) == [*story, "REDRIVEN"]
    assert types(source, copy["MessageId"]) == ["SENT"]
    source.delete(copy)
    answer = history(source, message_id)
    (redriven,) = [each for each in answer["Events"] if each["Type"] == "REDRIVEN"]
    assert redriven["MessageId"] == copy["MessageId"]
    assert source.url.endswith("/" + redriven["QueueName"])
    if on_source:
        assert types(source, message_id) == [*story, "REDRIVEN", "DELETED"]
    assert ("needs the archive" in answer.get("IncompleteReason", "")) == (not on_source)
    times = [each["Timestamp"] for each in answer["Events"]]
    assert times == sorted(times)


def test_a_redrive_is_remembered_after_the_dead_letter_queue_is_purged(create_either, dead, types):
    source = create_either(RedrivePolicy=redrive_policy(dead), **ARCHIVE)
    message_id = source.send()["MessageId"]
    for _ in range(2):
        source.fail_all()
        source.sqs.start_message_move_task(SourceArn=dead.arn)
    source.drain()
    dead.sqs.purge_queue(QueueUrl=dead.url)
    one_round = ["FAILED", "DEAD_LETTERED", "REDRIVEN"]
    assert types(source, message_id) == ["SENT", *one_round, *one_round, "DELETED"]


def test_a_late_delete_does_not_hide_that_the_message_was_dead_lettered(create_queue, types):
    dead = create_queue("dead")
    source = create_queue(RedrivePolicy=redrive_policy(dead), **ARCHIVE)
    message_id = source.send()["MessageId"]
    message = source.receive_one(VisibilityTimeout=0)
    assert source.receive() == []
    source.delete(message)
    assert types(source, message_id) == ["SENT", "FAILED", "DEAD_LETTERED"]


def test_a_duplicate_has_the_history_of_its_original(create_either, types, extensions):
    queue = create_either(**ARCHIVE, DeduplicationWindowSeconds="300")
    first, second = (queue.send(MessageDeduplicationId="once")["MessageId"] for _ in range(2))
    queue.drain()
    assert (second, types(queue, first)) == (first, ["SENT", "DELETED"])
    assert len(extensions.peek_messages(QueueUrl=queue.url, State="ARCHIVED")["Messages"]) == 1
