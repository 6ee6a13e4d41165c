"""DescribeQueues and ListRecentTasks, which cover many queues in one call."""

import json

import pytest

from rowq.protocol.actions import describe_queues
from tests.behaviour.clients import refused


def test_a_queue_is_described_with_its_counts_and_what_holds_it_back(
    extensions, source, dead, clock
):
    source.sqs.set_queue_attributes(QueueUrl=source.url, Attributes={"MaxInFlight": "1"})
    clock.advance(2_000)
    source.send_all(["a1", "b1", "c1"])
    source.receive(1)
    clock.advance(5_000)
    first, second = extensions.describe_queues()["Queues"]
    assert second == {
        "QueueName": source.url.rpartition("/")[2],
        "ApproximateNumberOfMessages": 2,
        "ApproximateNumberOfMessagesNotVisible": 1,
        "ApproximateNumberOfMessagesDelayed": 0,
        "ApproximateAgeOfOldestMessage": 5,
        "MessageRetentionPeriod": 345_600,
        "Paused": False,
        "DeadLetterQueueName": first["QueueName"],
        "Limits": ["MaxInFlight"],
        "HeldBackBy": ["MaxInFlight"],
    }


def test_pages_hold_each_queue_once_even_if_time_cuts_them_short(
    extensions, create_queue, monkeypatch
):
    names = [f"q{number}" for number in range(7)]
    for name in [*names, "other"]:
        create_queue(name)
    monkeypatch.setattr(describe_queues, "COUNTS_AT_ONCE", 2)
    monkeypatch.setattr(describe_queues, "TIMEOUT_MS", 0)
    pages = extensions.get_paginator("describe_queues").paginate(QueueNamePrefix="q", MaxResults=3)
    listed = [[each["QueueName"] for each in page["Queues"]] for page in pages]
    assert listed == [names[start : start + 2] for start in range(0, 7, 2)]


@pytest.mark.parametrize(
    "members", [{"QueueNames": [*map(str, range(17))]}, {"QueueNames": ["a"], "MaxResults": 1}]
)
def test_too_many_names_or_names_with_a_page_are_refused(extensions, server, members):
    with refused("InvalidParameterValue"):
        extensions.describe_queues(**members)


def test_a_task_is_listed_for_a_day_and_a_dry_run_is_not(extensions, source, dead, clock):
    source.send_all(["a1", "b1"])
    source.fail_all()
    search = json.dumps({"search": ["A1"]})
    extensions.start_selective_move_task(SourceArn=dead.arn, DryRun=True)
    extensions.start_selective_move_task(SourceArn=dead.arn, Filter=search)
    (task,) = extensions.list_recent_tasks()["Tasks"]
    assert (task["Status"], task["ApproximateNumberOfMessagesMoved"]) == ("COMPLETED", 1)
    clock.advance(86_400_000)
    assert extensions.list_recent_tasks()["Tasks"] == []
