"""Limits for each group, `SetGroupLimits` and `ListGroups`, as a plain boto3 client meets them."""

import json

import pytest

from tests.behaviour.clients import INVALID, bodies, refused


def rate(limit, period_s):
    return json.dumps({"limit": limit, "periodSeconds": period_s, "burst": limit})


def send(queue, group, count):
    for number in range(count):
        queue.send(f"{group}{number}", MessageGroupId=group)


def limit(extensions, queue, group, **members):
    extensions.set_group_limits(QueueUrl=queue.url, MessageGroupId=group, **members)


def listed(extensions, queue, **members):
    groups = extensions.list_groups(QueueUrl=queue.url, **members).get("Groups", [])
    return [
        (g["MessageGroupId"], g["ApproximateNumberOfMessages"], g.get("HeldBackBy", []))
        for g in groups
    ]


def test_two_at_a_time_for_each_group(create_queue):
    queue = create_queue(GroupMaxInFlight="2")
    send(queue, "a", 3)
    send(queue, "b", 1)
    received = queue.receive(10)
    assert sorted(bodies(received)) == ["a0", "a1", "b0"]
    assert (queue.receive(), queue.counts()) == ([], (1, 3, 0))
    assert queue.attributes("HeldBackBy") == {"HeldBackBy": "GroupMaxInFlight"}
    queue.delete(received[0])
    assert bodies(queue.receive(10)) == ["a2"]


def test_a_paused_group_waits_through_a_purge_until_it_is_resumed(
    server, create_either, extensions
):
    queue = create_either(GroupRateLimit=rate(100, 1))
    send(queue, "a", 1)
    limit(extensions, queue, "a", Paused=True)
    send(queue, "b", 1)
    assert bodies(queue.drain()) == ["b0"]
    assert listed(extensions, queue) == [("a", 1, ["GroupPaused"])]
    server.advance(600)
    queue.sqs.purge_queue(QueueUrl=queue.url)
    assert listed(extensions, queue) == [("a", 0, [])]
    send(queue, "a", 2)
    assert queue.drain() == []
    limit(extensions, queue, "a", Paused=False)
    assert bodies(queue.drain()) == ["a0", "a1"]
    assert listed(extensions, queue) == []


def test_an_override_replaces_the_queues_rate_until_it_is_reset(server, create_either, extensions):
    queue = create_either(GroupRateLimit=rate(1, 60))
    limit(extensions, queue, "big", RateLimit=rate(3, 60))
    server.advance(2 * 86_400)
    send(queue, "big", 9)
    send(queue, "small", 3)
    assert sorted(bodies(queue.drain())) == ["big0", "big1", "big2", "small0"]
    assert listed(extensions, queue) == [
        ("big", 6, ["GroupRateLimit"]),
        ("small", 2, ["GroupRateLimit"]),
    ]
    limit(extensions, queue, "big", Reset=True)
    server.advance(60)
    assert sorted(bodies(queue.drain())) == ["big3", "small1"]


def test_a_change_keeps_what_it_does_not_name(create_queue, extensions):
    queue = create_queue(GroupMaxInFlight="1")
    send(queue, "a", 5)
    assert len(queue.receive(10)) == 1
    limit(extensions, queue, "a", MaxInFlight=3)
    limit(extensions, queue, "a", RateLimit=rate(9, 1))
    assert len(queue.receive(10)) == 2
    (group,) = extensions.list_groups(QueueUrl=queue.url, MessageGroupId="a")["Groups"]
    assert (group["MaxInFlight"], json.loads(group["RateLimit"])["limit"]) == (3, 9)
    assert group["ApproximateNumberOfMessagesNotVisible"] == 3


def test_a_fifo_queue_needs_no_limit_for_a_group_to_be_paused(fifo, extensions):
    send(fifo, "a", 2)
    (first,) = fifo.receive(1)
    limit(extensions, fifo, "a", Paused=True)
    fifo.delete(first)
    assert (fifo.receive(), fifo.counts()) == ([], (1, 0, 0))


def test_groups_are_ranked_a_page_at_a_time(create_either, extensions, monkeypatch):
    monkeypatch.setattr("rowq.engine.groups.status.RANKED_ROWS", 3)
    queue = create_either(GroupRateLimit=rate(9, 1), Paused="true")
    for size, group in zip((1, 3, 2, 4), "abcd", strict=True):
        send(queue, group, size)
    pages = extensions.get_paginator("list_groups").paginate(QueueUrl=queue.url, MaxResults=2)
    assert [[each["MessageGroupId"] for each in page["Groups"]] for page in pages] == [
        ["b", "c"],
        ["d"],
    ]
    assert listed(extensions, queue, MaxResults=1) == [("b", 3, ["Paused"])]


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ({}, "at least one"),
        ({"MaxInFlight": 0}, "from 1 to 100"),
        ({"RateLimit": '{"limit": 1}'}, "periodSeconds"),
        ({"MessageGroupId": "a b", "Paused": True}, "alphanumeric"),
    ],
)
def test_a_bad_override_is_refused_with_the_reason(create_queue, extensions, members, reason):
    queue = create_queue(GroupMaxInFlight="1")
    with refused(INVALID, reason):
        extensions.set_group_limits(QueueUrl=queue.url, **{"MessageGroupId": "a", **members})


def test_a_queue_that_cannot_take_an_override_says_why(queue, fifo, extensions):
    with refused("AWS.SimpleQueueService.UnsupportedOperation", "while the queue is empty"):
        limit(extensions, queue, "a", Paused=True)
    with refused(INVALID, "one consumer at a time"):
        limit(extensions, fifo, "a", MaxInFlight=2)
