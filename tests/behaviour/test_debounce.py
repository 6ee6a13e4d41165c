"""`DeduplicationMode=replace`."""

import pytest

from tests.behaviour.clients import BAD_ATTRIBUTE, INVALID, bodies, refused

DAY_S = 86_400


@pytest.fixture
def queue(create_queue):
    return create_queue(DeduplicationMode="replace", MaximumDelaySeconds=str(60 * DAY_S))


def send(queue, body, delay_s=0, identity="user-1"):
    return queue.send(body, MessageDeduplicationId=identity, DelaySeconds=delay_s)


def test_a_send_replaces_the_waiting_message_and_its_due_time(server, queue):
    send(queue, "other", 10, identity="user-2")
    send(queue, "first " * 5_000, 10)
    server.advance(9)
    last = send(queue, "second", 10)
    assert queue.counts() == (0, 0, 2)
    server.advance(9)
    assert bodies(queue.drain()) == ["other"]
    server.advance(1)
    assert [(each["MessageId"], each["Body"]) for each in queue.drain()] == [
        (last["MessageId"], "second")
    ]


def test_a_schedule_can_be_brought_forward_however_old_it_is(server, queue):
    send(queue, "later", 50 * DAY_S)
    server.advance(40 * DAY_S)
    send(queue, "now")
    assert bodies(queue.drain()) == ["now"]
    assert queue.counts() == (0, 0, 0)


def test_a_message_that_has_been_delivered_is_not_replaced(queue):
    send(queue, "deleted")
    queue.drain()
    send(queue, "in flight")
    held = queue.receive_one()
    send(queue, "replaced")
    send(queue, "waiting")
    assert queue.counts() == (1, 1, 0)
    queue.receive_one(VisibilityTimeout=0)
    send(queue, "last")
    queue.change_visibility(held, 0)
    assert bodies(queue.drain()) == ["in flight", "last", "waiting"]


def test_the_last_entry_of_a_batch_wins(queue):
    send(queue, "old", identity="a")
    batch = [
        {"Id": body, "MessageBody": body, "MessageDeduplicationId": body[0]}
        for body in ("a1", "b1", "a2")
    ]
    sent = queue.send_batch([*batch, {"Id": "plain", "MessageBody": "plain"}])["Successful"]
    received = {each["Body"]: each["MessageId"] for each in queue.drain()}
    assert [each["MessageId"] for each in sent] == [
        received[b] for b in ("a2", "b1", "a2", "plain")
    ]
    assert len(received) == 3


def test_the_mode_can_change_and_overrides_the_window(create_queue):
    queue = create_queue(DeduplicationWindowSeconds="300", DeduplicationMode="drop")
    assert queue.attributes("DeduplicationMode") == {"DeduplicationMode": "drop"}
    queue.set(DeduplicationMode="replace")
    for body in ("first", "second"):
        send(queue, body)
    assert bodies(queue.drain()) == ["second"]
    queue.set(DeduplicationMode="drop")
    for body in ("third", "fourth"):
        send(queue, body)
    assert bodies(queue.drain()) == ["third"]
    queue.set(DeduplicationWindowSeconds="")
    with refused(INVALID):
        send(queue, "fifth")


@pytest.mark.parametrize("feature", [{"GroupMaxInFlight": "1"}, {"ArchiveSeconds": "600"}, {}])
def test_a_replacement_can_change_its_group(create_queue, feature):
    queue = create_queue(DeduplicationMode="replace", **feature)
    for number, group in enumerate("aabba"):
        queue.send(str(number), MessageDeduplicationId="one", MessageGroupId=group)
    assert queue.counts() == (1, 0, 0)
    assert bodies(queue.drain()) == ["4"]


def test_only_a_standard_queue_can_replace(create_fifo, create_queue):
    with refused(BAD_ATTRIBUTE, "FIFO"):
        create_fifo(DeduplicationMode="replace")
    with refused(BAD_ATTRIBUTE):
        create_queue(DeduplicationMode="merge")
