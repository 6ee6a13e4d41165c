"""StartCancelTask, and a selective move out of a queue that is not a dead-letter queue."""

import json

import pytest

from tests.behaviour.clients import INVALID, bodies, in_order, refused

FLOOD = json.dumps({"body": [{"suffix": "flood"}]})


@pytest.fixture
def run(extensions):
    def start_and_get(action, queue, **members):
        handle = getattr(extensions, action)(SourceArn=queue.arn, **members)["TaskHandle"]
        task = extensions.get_message_move_task(TaskHandle=handle)["Task"]
        counts = (task[f"ApproximateNumberOfMessages{each}"] for each in ("Selected", "Moved"))
        return task["Status"], *counts

    return start_and_get


def test_a_cancel_task_takes_the_matches_that_are_not_in_flight(create_either, run):
    queue = create_either()
    queue.send("a held flood")
    held = queue.receive_one()
    queue.send_all(f"a{n:02} {'flood' if n % 10 else 'kept'}" for n in range(60))
    assert run("start_cancel_task", queue, Filter=FLOOD, DryRun=True) == ("COMPLETED", 54, 0)
    assert run("start_cancel_task", queue, Filter=FLOOD) == ("COMPLETED", 54, 54)
    queue.change_visibility(held, 0)
    assert bodies(queue.drain()) == ["a held flood", *(f"a{n}0 kept" for n in range(6))]


def test_a_cancel_task_takes_waiting_messages_and_frees_their_ids(create_either, run, extensions):
    queue = create_either(DeduplicationWindowSeconds="300")
    queue.send("a flood", MessageDeduplicationId="retried")
    handle = queue.receive_one()["ReceiptHandle"]
    extensions.release_message(QueueUrl=queue.url, ReceiptHandle=handle, DelaySeconds=60)
    queue.set(DelaySeconds="60")
    for number in range(40):  # One transaction cannot hold them all.
        queue.send(f"{number} flood", MessageDeduplicationId=str(number))
    assert run("start_cancel_task", queue, Filter=FLOOD) == ("COMPLETED", 41, 41)
    assert queue.counts() == (0, 0, 0)
    queue.set(DelaySeconds="0")
    queue.send("again", MessageDeduplicationId="retried")
    assert bodies(queue.drain()) == ["again"]


def test_a_cancel_task_takes_ids(create_either, run):
    queue = create_either()
    ids = [queue.send(body)["MessageId"] for body in ("a1", "a2", "a3")]
    assert run("start_cancel_task", queue, MessageIds=ids[::2]) == ("COMPLETED", 2, 2)
    assert bodies(queue.drain()) == ["a2"]


def test_a_cancel_task_needs_a_filter_or_ids(queue, run):
    with refused("MissingParameter", "Filter"):
        run("start_cancel_task", queue)
    with refused(INVALID):
        run("start_cancel_task", queue, Filter="")
    with refused(INVALID):
        run("start_cancel_task", queue, MessageIds=[])


def test_a_move_takes_from_any_queue_if_it_has_a_destination(create_either, run, sqs):
    queue, aside = create_either(), create_either("aside")
    queue.send("a held flood")
    queue.receive_one()
    flood = [f"a{n:02} flood" for n in range(12)]
    queue.send_all([*flood, "a kept"])
    with refused(INVALID, "Dead Letter Queue"):
        run("start_selective_move_task", queue, Filter=FLOOD)
    with refused(INVALID, "Dead Letter Queue"):
        sqs.start_message_move_task(SourceArn=queue.arn, DestinationArn=aside.arn)
    moved = run("start_selective_move_task", queue, Filter=FLOOD, DestinationArn=aside.arn)
    assert (moved, queue.counts()) == (("COMPLETED", 12, 12), (1, 1, 0))
    assert in_order(aside.drain()) == flood


def test_a_moved_message_keeps_its_due_time_or_stays(server, create_queue, run):
    queue, aside = create_queue(MaximumDelaySeconds="9000"), create_queue("aside")
    queue.send("soon", DelaySeconds=100)
    queue.send("too late for the destination", DelaySeconds=5_000)
    server.advance(40)
    assert run("start_selective_move_task", queue, DestinationArn=aside.arn) == ("FAILED", 1, 1)
    assert queue.counts() == (0, 0, 1)
    server.advance(59)
    assert aside.receive() == []
    server.advance(1)
    assert bodies(aside.receive()) == ["soon"]


@pytest.mark.parametrize("feature", [{"GroupMaxInFlight": "1"}, {"ArchiveSeconds": "600"}, {}])
def test_one_tenants_flood_can_be_moved_and_another_cancelled(create_queue, run, feature):
    queue, aside = create_queue(**feature), create_queue("aside", **feature)
    for group in "abc":
        queue.send_all([group] * 25, MessageGroupId=group)

    def of(group):
        return json.dumps({"attributes": {"MessageGroupId": [group]}})

    run("start_selective_move_task", queue, Filter=of("a"), DestinationArn=aside.arn)
    run("start_cancel_task", queue, Filter=of("b"))
    assert (bodies(aside.drain()), bodies(queue.drain())) == (["a"] * 25, ["c"] * 25)
