"""`RateLimit` and `MaxInFlight`, as a plain boto3 client meets them."""

import json

import pytest

from tests.behaviour.clients import BAD_ATTRIBUTE, INVALID, bodies, redrive_policy, refused

LETTERS = "abcdefghijklmnopqrst"


def rate(limit, period_s=1, **burst):
    return json.dumps({"limit": limit, "periodSeconds": period_s, **burst})


def held_back_by(queue):
    return queue.attributes("HeldBackBy")["HeldBackBy"]


def test_deliveries_keep_to_the_burst_and_then_the_rate(server, create_either):
    queue = create_either(RateLimit=rate(2, 10, burst=3))
    queue.send_all(LETTERS[:10])
    assert held_back_by(queue) == ""
    delivered = [len(queue.drain())]
    assert (held_back_by(queue), queue.counts()) == ("RateLimit", (7, 0, 0))
    for seconds in (4, 1, 5, 100):
        server.advance(seconds)
        delivered.append(len(queue.drain()))
    assert delivered == [3, 0, 1, 1, 3]


def test_a_held_back_message_spends_no_receive(server, create_either):
    dead = create_either("dead")
    queue = create_either(RateLimit=rate(1, 60), RedrivePolicy=redrive_policy(dead))
    queue.send_all("ab")
    queue.delete(queue.receive_one())
    assert [queue.receive() for _ in range(3)] == [[], [], []]
    server.advance(60)
    assert queue.drain()[0]["Attributes"]["ApproximateReceiveCount"] == "1"


def test_a_move_to_the_dead_letter_queue_needs_no_token(create_either):
    dead = create_either("dead")
    queue = create_either(RateLimit=rate(1, 60), RedrivePolicy=redrive_policy(dead))
    queue.send()
    queue.fail_all()
    assert bodies(dead.drain()) == ["hello"]


def test_a_receive_pays_only_for_what_it_gets(create_either):
    queue = create_either(RateLimit=rate(1, 3_600, burst=4), MaxInFlight="4")
    for letter in "abcde":
        queue.send(letter)
        assert bodies(queue.receive()) == ([] if letter == "e" else [letter])
    assert held_back_by(queue) == "RateLimit,MaxInFlight"


def test_a_long_poll_wakes_for_the_next_token(server, create_either, in_background):
    queue = create_either(RateLimit=rate(1, 5))
    queue.send_all("ab")
    queue.receive_one()
    poll = in_background(queue.receive, WaitTimeSeconds=20)
    server.wait_for_polls()
    server.advance(5)
    assert len(poll.result(timeout=20)) == 1


def test_a_long_poll_wakes_when_a_delete_frees_a_place(server, create_either, in_background):
    queue = create_either(MaxInFlight="1")
    queue.send_all("ab")
    first = queue.receive_one()
    poll = in_background(queue.receive, WaitTimeSeconds=20)
    server.wait_for_polls()
    queue.delete(first)
    assert len(poll.result(timeout=20)) == 1


def test_no_more_than_the_cap_are_in_flight(create_either):
    queue = create_either(MaxInFlight="3")
    queue.send_all(LETTERS[:10])
    done, released, _ = queue.receive()
    assert (queue.receive(), queue.counts(), held_back_by(queue)) == ([], (7, 3, 0), "MaxInFlight")
    queue.delete(done)
    queue.receive_one()
    queue.delete(done)
    assert queue.receive() == []
    queue.change_visibility(released, 0)
    queue.receive_one()


def test_a_dead_consumers_place_comes_back_and_a_living_one_keeps_its_own(server, create_either):
    queue = create_either(MaxInFlight="2")
    queue.send_all("abcd")
    living, _ = queue.receive()
    queue.change_visibility(living, 100)
    server.advance(29)
    assert queue.receive() == []
    server.advance(2)
    queue.receive_one()


def test_a_lease_that_has_lost_its_place_cannot_start_again(server, create_queue):
    queue = create_queue(MaxInFlight="1", PriorityLevels="2")
    queue.send("slow")
    slow = queue.receive_one()
    server.advance(32)
    urgent = {"rowq.priority": {"DataType": "Number", "StringValue": "1"}}
    queue.send("urgent", MessageAttributes=urgent)
    assert bodies(queue.receive()) == ["urgent"]
    with refused(INVALID, "not available for visibility timeout change"):
        queue.change_visibility(slow, 30)
    assert queue.counts() == (1, 1, 0)


@pytest.mark.parametrize("outcome", ["RETRY", "DEFER", "REJECT"])
def test_a_release_frees_the_place_at_once(extensions, create_either, outcome):
    backoff = '{"initialSeconds": 60, "multiplier": 1, "maximumSeconds": 60}'
    dead_letters = redrive_policy(create_either("dead"), 5)
    queue = create_either(MaxInFlight="1", RetryBackoff=backoff, RedrivePolicy=dead_letters)
    queue.send_all("ab")
    first, delay = queue.receive_one(), {"DelaySeconds": 60} if outcome == "DEFER" else {}
    extensions.release_message(
        QueueUrl=queue.url, ReceiptHandle=first["ReceiptHandle"], Outcome=outcome, **delay
    )
    assert queue.receive_one()["Body"] != first["Body"]


@pytest.mark.parametrize("before", [{}, {"MaxInFlight": "5"}], ids=["turned on", "lowered"])
def test_messages_that_are_in_flight_count_toward_a_new_cap(server, create_either, before):
    queue = create_either(**before)
    queue.send_all(LETTERS[:10])
    first, second, third = queue.receive(3)
    queue.set(MaxInFlight="2")
    queue.delete(first)
    server.advance(2)
    assert queue.receive() == []
    queue.delete(second)
    queue.change_visibility(third, 600)
    server.advance(2)
    queue.receive_one(VisibilityTimeout=600)
    server.advance(60)
    assert queue.receive() == []
    queue.delete(third)
    server.advance(2)
    queue.receive_one()


def test_a_limit_can_be_raised_and_removed_on_a_live_queue(server, create_either):
    queue = create_either(RateLimit=rate(1, 604_800), MaxInFlight="1")
    queue.send_all(LETTERS)
    queue.receive_one()
    queue.set(RateLimit=rate(1, 1, burst=5), MaxInFlight="3")
    server.advance(5)
    assert len(queue.receive()) == 2
    queue.set(RateLimit="", MaxInFlight="")
    assert len(queue.drain()) == 17


def test_a_purge_frees_the_places_but_does_not_reset_the_rate(sqs, create_either):
    queue = create_either(RateLimit=rate(1, 3_600, burst=3), MaxInFlight="2")
    queue.send_all("abc")
    assert len(queue.receive()) == 2
    sqs.purge_queue(QueueUrl=queue.url)
    queue.send_all("def")
    assert len(queue.receive()) == 1


def test_a_repeated_receive_attempt_takes_no_more_of_either_limit(server, create_fifo):
    queue = create_fifo(RateLimit=rate(1, 3_600, burst=2), MaxInFlight="1")
    queue.send_all("ab")
    first = queue.receive_one(ReceiveRequestAttemptId="one")
    server.advance(20)
    assert queue.receive_one(ReceiveRequestAttemptId="one") == first
    server.advance(20)
    assert queue.receive() == []
    queue.delete(first)
    queue.receive_one()


@pytest.mark.parametrize(
    ("attribute", "value", "reason"),
    [
        ("RateLimit", rate(5_001), "at most 5000 a second"),
        ("RateLimit", "14", "JSON object that has limit, periodSeconds"),
        ("MaxInFlight", "1001", "from 1 to 1000"),
        ("MaxInFlight", "0", "from 1 to 1000"),
    ],
)
def test_a_limit_that_cannot_be_kept_is_refused(queue, attribute, value, reason):
    with refused(BAD_ATTRIBUTE, reason):
        queue.set(**{attribute: value})
