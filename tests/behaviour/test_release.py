"""ReleaseMessage, and the failures that it records."""

import json

import pytest

from tests.behaviour.clients import INVALID, entries, in_order, redrive_policy, refused

EXPIRED = "The lease ran out before the message was deleted."
BACKOFF = json.dumps({"initialSeconds": 10, "multiplier": 10, "maximumSeconds": 1000})


@pytest.fixture
def release(extensions):
    def release_one(queue, message, **members):
        handle = message["ReceiptHandle"]
        extensions.release_message(QueueUrl=queue.url, ReceiptHandle=handle, **members)

    return release_one


@pytest.fixture
def get(extensions):
    def get_message(queue, message):
        return extensions.get_message(QueueUrl=queue.url, MessageId=message["MessageId"])["Message"]

    return get_message


def told(message):
    return [(each["ReceiveCount"], each["Error"]) for each in message.get("Failures", [])]


def test_failures_are_listed_with_expired_leases_and_follow_the_dead_letter(
    server, create_either, dead, release, get
):
    queue, start_ms = create_either(RedrivePolicy=redrive_policy(dead, 4)), server.clock.now_ms()
    sent = queue.send()
    first = queue.receive_one()
    assert told(get(queue, sent)) == []
    server.advance(2)
    release(queue, first, Error="No order 17")
    queue.receive_one()
    server.advance(30)
    assert told(get(queue, sent)) == [(1, "No order 17"), (2, EXPIRED)]
    release(queue, queue.receive_one())
    release(queue, queue.receive_one(), Error="last")
    assert queue.receive() == []
    failures = get(dead, sent)["Failures"]
    assert [(f["Timestamp"] - start_ms, f["Type"], f["Cause"]) for f in failures] == [
        (2_000, "RETRY", "No order <*>"),
        (17_000, "LEASE_EXPIRED", EXPIRED),
        (32_000, "RETRY", "The consumer gave no reason."),
        (32_000, "RETRY", "last"),
    ]
    again = dead.receive_one(AttributeNames=["All"])
    assert not any("Failures" in name for name in again["Attributes"])
    release(dead, again, Error="still bad")
    assert told(get(dead, sent))[-2:] == [(4, "last"), (5, "still bad")]


def test_a_dead_letter_whose_leases_all_ran_out_says_so(create_either, dead, get):
    queue = create_either(RedrivePolicy=redrive_policy(dead, 2))
    sent = queue.send()
    queue.fail_all()
    assert told(get(dead, sent)) == [(1, EXPIRED), (2, EXPIRED)]


def test_only_the_last_ten_are_kept(create_either, release, get):
    queue = create_either()
    sent = queue.send()
    for number in range(1, 13):
        release(queue, queue.receive_one(), Error=f"error {number}")
    queue.receive_one(VisibilityTimeout=0)
    assert told(get(queue, sent)) == [*((n, f"error {n}") for n in range(4, 13)), (13, EXPIRED)]


def test_a_retry_waits_for_its_delay_and_the_backoff(server, create_either, release, get):
    queue = create_either(RetryBackoff=BACKOFF)
    sent = queue.send()
    release(queue, queue.receive_one(), DelaySeconds=5)
    assert get(queue, sent)["State"] == "BACKING_OFF"
    server.advance(14)
    assert queue.receive() == []
    server.advance(2)
    assert queue.receive_one()


def test_a_deferral_spends_no_receive_and_grows_no_backoff(
    server, create_either, dead, release, get
):
    queue = create_either(RetryBackoff=BACKOFF, RedrivePolicy=redrive_policy(dead, 2))
    sent = queue.send()
    for _ in range(3):
        message = queue.receive_one()
        for _ in range(2):
            release(queue, message, Outcome="DEFER", DelaySeconds=3, Error="not now")
        assert (get(queue, sent)["ReceiveCount"], told(get(queue, sent))) == (0, [])
        server.advance(2)
        assert queue.receive() == []
        server.advance(1)
    release(queue, queue.receive_one(), Error="first")
    server.advance(11)
    release(queue, queue.receive_one(), Outcome="DEFER")
    assert told(get(queue, sent)) == [(1, "first")]
    assert queue.receive_one(AttributeNames=["All"])["Attributes"]["ApproximateReceiveCount"] == "2"


def test_a_rejection_moves_the_message_now_and_can_be_repeated(create_either, dead, release, get):
    queue = create_either(RedrivePolicy=redrive_policy(dead, 5))
    sent = queue.send("x" * 20_000)
    release(queue, queue.receive_one(), Error="first")
    message = queue.receive_one()
    for _ in range(2):
        release(queue, message, Outcome="REJECT", Error="hopeless")
    assert (queue.counts(), dead.counts()) == ((0, 0, 0), (1, 0, 0))
    letter = get(dead, sent)
    assert told(letter) == [(1, "first"), (2, "hopeless")]
    assert (letter["Failures"][-1]["Type"], letter["Body"]) == ("REJECT", "x" * 20_000)


def test_a_rejection_needs_a_dead_letter_queue(create_either, source, dead, release, get):
    plain = create_either("plain")
    dead.sqs.delete_queue(QueueUrl=dead.url)
    for queue in (plain, source):
        sent = queue.send()
        with refused("AWS.SimpleQueueService.UnsupportedOperation", "no dead-letter queue"):
            release(queue, queue.receive_one(), Outcome="REJECT", Error="hopeless")
        assert (get(queue, sent)["State"], told(get(queue, sent))) == ("IN_FLIGHT", [])


def test_a_stale_or_used_handle_changes_nothing(server, create_either, dead, release, get):
    queue = create_either(RedrivePolicy=redrive_policy(dead, 9))
    sent = queue.send()
    stale = queue.receive_one(VisibilityTimeout=0)
    current = queue.receive_one()
    for outcome in ("RETRY", "DEFER", "REJECT"):
        with refused("LeaseLost"):
            release(queue, stale, Outcome=outcome, Error="stale")
    server.advance(31)
    release(queue, current, Error="late but valid", DelaySeconds=9)
    before = get(queue, sent)
    server.advance(1)
    release(queue, current, Error="repeated", DelaySeconds=9)
    for outcome in ("DEFER", "REJECT"):
        with refused("LeaseLost"):
            release(queue, current, Outcome=outcome)
    with refused(INVALID):
        queue.change_visibility(current, 100)
    assert get(queue, sent) == before
    assert told(before) == [(1, EXPIRED), (2, "late but valid")]


def test_a_batch_mixes_outcomes_and_each_entry_fails_alone(create_either, dead, extensions):
    queue = create_either(RedrivePolicy=redrive_policy(dead, 5))
    queue.send_all(f"a{n}" for n in range(6))
    handles = [each["ReceiptHandle"] for each in queue.receive()]
    batch = entries("ReceiptHandle", [*handles, handles[0], "nonsense"])
    extras = [{}, {"Outcome": "REJECT"}, {"Outcome": "DEFER"}, {"Outcome": "REJECT"}]
    extras += [{"Outcome": "LATER"}, {"Outcome": "REJECT", "DelaySeconds": 1}, {}, {}]
    batch = [entry | extra for entry, extra in zip(batch, extras, strict=True)]
    batch[1], batch[3] = batch[3], batch[1]
    answer = extensions.release_message_batch(QueueUrl=queue.url, Entries=batch)
    codes = {each["Id"]: each["Code"] for each in answer["Failed"]}
    assert codes == {"4": INVALID, "5": INVALID, "6": INVALID, "7": "ReceiptHandleIsInvalid"}
    assert (in_order(dead.receive()), in_order(queue.receive())) == (["a1", "a3"], ["a0", "a2"])


def test_a_group_waits_for_a_deferred_message_and_not_for_a_rejected_one(
    server, create_fifo, release
):
    queue = create_fifo(RedrivePolicy=redrive_policy(create_fifo("dead"), 5))
    queue.send_all(["a1", "a2", "a3"])
    first, second = queue.receive(2)
    release(queue, second, Outcome="DEFER")
    release(queue, first, Outcome="DEFER", DelaySeconds=5)
    assert queue.receive() == []
    server.advance(5)
    release(queue, queue.receive_one(limit=1), Outcome="REJECT")
    assert in_order(queue.receive()) == ["a2", "a3"]


@pytest.mark.parametrize(
    ("error", "kept"),
    [
        ("a" + "€" * 2000, "a" + "€" * 1365),
        ("ab" + "€" * 2000, "ab" + "€" * 1364),
        ("\0<&", "\0<&"),
    ],
    ids=["at a character", "inside a character", "control characters"],
)
def test_an_error_is_cut_to_whole_characters(queue, release, get, error, kept):
    sent = queue.send()
    release(queue, queue.receive_one(), Error=error)
    assert told(get(queue, sent)) == [(1, kept)]


def test_a_filter_matches_the_last_error_or_its_cause(create_either, release, extensions):
    queue = create_either()
    queue.send_all(["a", "b", "c"])
    errors = {"a": "No order 17", "b": "No order 2044", "c": "Timeout"}
    for message in queue.receive():
        release(queue, message, Error="Timeout")
    for message in queue.receive():
        release(queue, message, Error=errors[message["Body"]])
    queue.send("d")

    def matching(**pattern):
        page = extensions.peek_messages(QueueUrl=queue.url, Filter=json.dumps(pattern))
        return sorted(in_order(page["Messages"]))

    assert matching(cause=["No order <*>"]) == ["a", "b"]
    assert matching(error=[{"prefix": "Time"}]) == ["c"]
    assert matching(**{"$or": [{"error": [{"exists": False}]}, {"body": ["a"]}]}) == ["a", "d"]


def test_a_redrive_takes_one_cause_and_keeps_the_failures(source, dead, release, extensions):
    source.send_all(["a", "b", "c"])
    errors = {"a": "No order 17", "b": "Timeout", "c": "No order 2044"}
    for message in source.receive():
        release(source, message, Error=errors[message["Body"]])
    source.receive()
    pattern = json.dumps({"cause": ["No order <*>"]})
    extensions.start_selective_move_task(SourceArn=dead.arn, Filter=pattern)
    assert in_order(dead.receive()) == ["b"]
    source.receive(VisibilityTimeout=0)
    back = extensions.peek_messages(QueueUrl=source.url)["Messages"]
    assert {each["Body"]: told(each) for each in back} == {
        body: [(1, errors[body]), (1, EXPIRED)] for body in "ac"
    }


def test_half_a_surrogate_pair_in_a_functions_error_does_not_hide_the_message(
    create_either, release, get
):
    queue = create_either()
    sent = queue.send()
    release(queue, queue.receive_one(), Error=json.dumps({"errorMessage": "cut \ud83d"}))
    assert [each["Cause"] for each in get(queue, sent)["Failures"]] == ["Error: cut ?"]
