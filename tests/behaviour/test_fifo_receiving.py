import pytest

from rowq.engine.fifo.count import EXACT_GROUPS
from tests.behaviour.clients import INVALID, bodies, entries, in_order, refused


def test_a_receive_drains_one_group_before_it_takes_the_next(fifo):
    for body in ("a1", "b1", "a2", "a3"):
        fifo.send(body)
    assert in_order(fifo.receive()) == ["a1", "a2", "a3", "b1"]


def test_a_group_is_blocked_until_every_earlier_message_is_deleted(fifo):
    fifo.send_all(["a1", "a2", "a3"])
    first, second = fifo.receive(2)
    assert fifo.counts() == (1, 2, 0)
    fifo.delete(first)
    assert fifo.receive() == []
    fifo.delete(second)
    assert in_order(fifo.receive()) == ["a3"]


def test_a_released_message_returns_while_a_later_one_stays_in_flight(fifo):
    fifo.send_all(["a1", "a2", "a3"])
    first, _ = fifo.receive(2)
    fifo.change_visibility(first, 0)
    again = fifo.receive_one(AttributeNames=["All"])
    assert (again["Body"], again["Attributes"]["ApproximateReceiveCount"]) == ("a1", "2")


@pytest.mark.parametrize("extended", range(3))
def test_a_lapse_redelivers_only_what_precedes_an_extended_message(server, fifo, extended):
    sent = ["a1", "a2", "a3"]
    fifo.send_all(sent)
    fifo.change_visibility(fifo.receive()[extended], 600)
    server.advance(30)
    assert in_order(fifo.receive()) == sent[:extended]


def test_a_timeout_of_zero_leaves_a_group_open(fifo):
    fifo.send_all(["a1", "a2"])
    assert in_order(fifo.receive(1, VisibilityTimeout=0)) == ["a1"]
    assert in_order(fifo.receive()) == ["a1", "a2"]


def test_a_handle_expires_with_its_lease_and_is_extended_with_it(server, fifo):
    fifo.send_all(["a1", "b1"])
    lapsed, extended = fifo.receive()
    fifo.change_visibility(extended, 60)
    server.advance(31)
    with refused(INVALID, "Reason: The receipt handle has expired."):
        fifo.delete(lapsed)
    fifo.delete(extended)
    server.advance(60)
    again = fifo.receive_one()
    assert again["Body"] == lapsed["Body"]
    with refused(INVALID, "Reason: The receipt handle has expired."):
        fifo.delete(lapsed)
    assert fifo.counts() == (0, 1, 0)


def test_an_expired_handle_fails_alone_in_a_batch(sqs, server, fifo):
    fifo.send_all(["a1", "a2"])
    held, lapsed = fifo.receive()
    fifo.change_visibility(held, 60)
    server.advance(31)
    batch = entries("ReceiptHandle", [held["ReceiptHandle"], lapsed["ReceiptHandle"]])
    answer = sqs.delete_message_batch(QueueUrl=fifo.url, Entries=batch)
    assert [(entry["Id"], entry["Code"]) for entry in answer["Failed"]] == [("1", INVALID)]
    assert in_order(fifo.receive()) == ["a2"]


def test_a_deleted_message_may_be_deleted_again_but_not_extended(fifo):
    fifo.send_all(["a1", "a2"])
    message = fifo.receive_one(limit=1)
    fifo.delete(message)
    fifo.delete(message)
    with refused(INVALID, "Message does not exist or is not available for visibility timeout"):
        fifo.change_visibility(message, 5)
    with refused("ReceiptHandleIsInvalid", status=404):
        fifo.delete({"ReceiptHandle": "garbage"})
    assert in_order(fifo.receive()) == ["a2"]


@pytest.mark.parametrize("ending", ["delete", "timeout"])
def test_a_message_that_expires_in_flight_holds_its_group_until_its_lease_ends(
    server, create_fifo, ending
):
    fifo = create_fifo(MessageRetentionPeriod="60", VisibilityTimeout="80")
    fifo.send_all(["a1", "a2"])
    expired = fifo.receive_one(limit=1)
    server.advance(40)
    fifo.send("a3")
    server.advance(25)
    assert (fifo.receive(), fifo.counts()) == ([], (1, 0, 0))
    if ending == "delete":
        fifo.delete(expired)
    else:
        server.advance(15)
    assert in_order(fifo.receive()) == ["a3"]


def test_unlocking_a_group_wakes_a_long_poll(server, fifo, in_background):
    fifo.send_all(["a1", "a2"])
    first = fifo.receive_one(limit=1)
    poll = in_background(fifo.receive, WaitTimeSeconds=20)
    server.wait_for_polls()
    fifo.delete(first)
    assert in_order(poll.result(timeout=20)) == ["a2"]


def test_a_long_blocked_group_hides_no_other(fifo):
    fifo.send_all(f"a{n}" for n in range(40))
    fifo.receive(1)
    fifo.send("b1")
    assert in_order(fifo.receive(1)) == ["b1"]


def test_groups_not_yet_served_go_before_a_busy_one(server, fifo):
    fifo.send_all(f"a{n}" for n in range(10))
    fifo.send("b1")
    fifo.send("c1")
    served = []
    for _ in range(4):
        server.advance(1)
        message = fifo.receive_one(limit=1)
        fifo.delete(message)
        served.append(message["Body"])
    assert served == ["a0", "b1", "c1", "a1"]


@pytest.mark.parametrize("protocol", ["json"])
@pytest.mark.parametrize("open_store", ["sqlite"], indirect=True)
def test_counts_are_exact_for_the_stated_number_of_groups(fifo):
    total = 0
    for group in range(EXACT_GROUPS):
        texts = [f"{group}-{n}" for n in range(1 + group % 7)]
        total += len(fifo.send_all(texts, MessageGroupId=str(group)))
    assert len(fifo.receive()) == 10
    assert fifo.counts() == (total - 10, 10, 0)


def test_a_repeated_attempt_gets_the_same_handles_and_restarts_their_timeout(server, fifo):
    fifo.send_all(["a1", "a2", "b1"])
    first = fifo.receive(ReceiveRequestAttemptId="try")
    server.advance(20)
    assert fifo.receive(ReceiveRequestAttemptId="other") == []
    assert fifo.receive(ReceiveRequestAttemptId="try") == first
    server.advance(29)
    assert fifo.receive() == []
    for message in first:
        fifo.delete(message)
    assert fifo.counts() == (0, 0, 0)


def test_an_attempt_is_not_repeated_after_a_change_a_delete_or_five_minutes(server, create_fifo):
    fifo = create_fifo(VisibilityTimeout="3600")
    for group, spoil in {
        "a": fifo.delete,
        "b": lambda message: fifo.change_visibility(message, 3000),
        "c": lambda _: server.advance(301),
    }.items():
        fifo.send_all([f"{group}1", f"{group}2"])
        messages = fifo.receive(ReceiveRequestAttemptId=group)
        assert bodies(messages) == [f"{group}1", f"{group}2"]
        spoil(messages[0])
        assert fifo.receive(ReceiveRequestAttemptId=group) == []


def test_an_attempt_id_has_at_most_128_characters(fifo):
    fifo.send()
    with refused(INVALID, "ReceiveRequestAttemptId"):
        fifo.receive(ReceiveRequestAttemptId="x" * 129)
    assert len(fifo.receive(ReceiveRequestAttemptId="x" * 128)) == 1
