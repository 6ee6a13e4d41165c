"""A redrive moves all that it can, and says what it left."""

import json

import pytest

from tests.behaviour.clients import NO_QUEUE, in_order, redrive_policy, refused

NO_SOURCE = "CouldNotDetermineMessageSource"
LETTERS = [f"a{n:02}" for n in range(12)]
WILDCARDS = json.dumps({"body": {"a": [{"wildcard": f"*x{n}*"} for n in range(150)]}})
LONG_ARRAY = json.dumps({"a": ["y"] * 1_000})


@pytest.fixture
def protocol():
    return "json"


@pytest.fixture
def redrive(extensions, dead):
    def run(**members):
        started = extensions.start_selective_move_task(SourceArn=dead.arn, **members)
        return lambda: extensions.get_message_move_task(TaskHandle=started["TaskHandle"])["Task"]

    return run


def fail_in(source, texts):
    source.send_all(texts)
    source.fail_all()


def outcome(task):
    return task["Status"], task["ApproximateNumberOfMessagesSelected"], task["FailureReason"]


def test_a_stray_message_holds_back_no_other(source, dead, redrive):
    dead.send("a stray")
    fail_in(source, LETTERS)
    assert outcome(redrive(DryRun=True)()) == ("FAILED", 12, NO_SOURCE)
    assert outcome(redrive()()) == ("FAILED", 12, NO_SOURCE)
    assert (in_order(source.drain()), in_order(dead.drain())) == (LETTERS, ["a stray"])


def test_a_deleted_source_holds_back_no_other(sqs, create_either, source, dead, redrive):
    gone = create_either("gone", RedrivePolicy=redrive_policy(dead))
    fail_in(gone, ["an orphan"])
    fail_in(source, LETTERS)
    sqs.delete_queue(QueueUrl=gone.url)
    assert outcome(redrive()()) == ("FAILED", 12, NO_QUEUE)
    assert (in_order(source.drain()), in_order(dead.drain())) == (LETTERS, ["an orphan"])


def test_a_source_that_returns_midway_gets_no_message_out_of_order(
    sqs, server, create_either, source, dead, redrive
):
    gone = create_either("gone", RedrivePolicy=redrive_policy(dead))
    fail_in(gone, ["a first"])
    fail_in(source, LETTERS[:3])
    fail_in(gone, ["a second"])
    sqs.delete_queue(QueueUrl=gone.url)
    server.advance(61)
    task = redrive(MaxNumberOfMessagesPerSecond=1)
    server.advance(0.5)
    create_either("gone")
    server.advance(10)
    assert outcome(task()) == ("FAILED", 3, NO_QUEUE)
    assert in_order(dead.drain()) == ["a first", "a second"]


def test_a_message_that_is_too_costly_to_filter_stays_and_is_named_by_a_peek(
    extensions, source, dead, redrive
):
    [costly] = source.send_all([LONG_ARRAY])
    fail_in(source, ['{"a": "x7"}'])
    with refused("FilterTooCostly", f"100,000 steps to test the message {costly}"):
        extensions.peek_messages(QueueUrl=dead.url, Filter=WILDCARDS)
    assert outcome(redrive(Filter=WILDCARDS)()) == ("FAILED", 1, "FilterTooCostly")
    assert (in_order(source.drain()), in_order(dead.drain())) == (['{"a": "x7"}'], [LONG_ARRAY])
