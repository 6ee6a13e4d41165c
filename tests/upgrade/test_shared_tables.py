"""What one version writes the other reads, while both are running."""

import asyncio
import json
from unittest import mock

import pytest

# One stays in its row, one goes to an item of its own, and one goes to S3.
BODIES = ["small", "m" * 2_000, "l" * 17_000]
DAY_S = 86_400


def bodies(messages):
    return [each.body for each in messages]


def dead_letter_queue(name):
    return name.replace("jobs", "dead")


def redrive_policy(name):
    arn = f"arn:aws:sqs:us-east-1:123456789012:{dead_letter_queue(name)}"
    return json.dumps({"deadLetterTargetArn": arn, "maxReceiveCount": 1})


async def test_messages_ids_and_handles_of_one_version_work_in_the_other(pair, name, clock):
    first, second = pair
    await first.create(name)
    ids = [(await first.send(name, body))[0] for body in [*BODIES, "cancelled", "last"]]
    assert (await second.engine.get_message(name, ids[2])).body == BODIES[2]
    await second.engine.cancel_message(name, ids[3])
    assert bodies((await first.engine.peek(name)).messages) == [*BODIES, "last"]

    held = await second.engine.receive(name, limit=3, visibility_s=30)
    assert [(each.message_id, each.body) for each in held] == list(zip(ids, BODIES, strict=False))
    changes = [(each.receipt_handle, 600) for each in held]
    assert await first.engine.change_visibility(name, changes) == [None] * 3
    clock.advance(60_000)
    for version in pair:
        assert (await version.engine.counts(name))[:3] == (1, 3, 0)
    await first.delete(name, held[:2])
    await first.engine.transact(
        sends={}, deletes={name: [held[2].receipt_handle]}, writes=[], sender_id="me"
    )
    clock.advance(600_000)
    assert await second.drain(name) == ["last"]
    assert await first.drain(name) == []


async def test_a_lease_that_one_version_parked_holds_in_the_other(pair, name, clock):
    first, second = pair
    await first.create(name)
    ids, held = [], []
    tidying = first.modules.engine.tidying
    with mock.patch.multiple(tidying, CROWD_ROWS=1, FREE_ROWS=0):
        for body in "abcd":
            group = {"group_id": body} if name.endswith(".fifo") else {}
            ids += await first.send(name, body, **group)
            held += await first.engine.receive(name, visibility_s=600)
    assert await rows_dated_after(first, name, clock.now_ms()) == 3

    assert await second.engine.receive(name) == []
    assert (await second.engine.get_message(name, ids[1])).state == "IN_FLIGHT"
    await second.delete(name, held[:2])
    assert await second.engine.change_visibility(name, [(held[2].receipt_handle, 0)]) == [None]
    assert await first.drain(name) == ["c"]
    clock.advance(601_000)
    assert await second.drain(name) == ["d"]


async def rows_dated_after(version, name, time_ms):
    rows, queue = version.modules.engine.timeline.rows, await version.engine.queue(name)
    found = await version.engine.store.read(
        version.modules.store.Table.VISIBILITY,
        rows.lane_partition(queue, 0),
        after=rows.time_bound(time_ms),
        limit=100,
    )
    return len(found)


async def test_one_version_redrives_what_the_other_dead_lettered(versions, pair, name, clock):
    first, second = pair
    dead = dead_letter_queue(name)
    await second.create(dead)
    await second.create(name, RedrivePolicy=redrive_policy(name))
    ids = await second.send(name, *BODIES)
    assert len(await second.engine.receive(name, limit=10, visibility_s=0)) == 3
    assert await first.engine.receive(name) == []
    assert await second.engine.list_sources(dead, after="", limit=10) == [name]
    assert (await second.engine.get_message(dead, ids[2])).body == BODIES[2]

    # Past the deduplication window, and then each version takes a turn at the same task.
    clock.advance(301_000)
    task = await second.engine.moves.start(dead, second.modules.engine.Order(per_second=1))
    await second.engine.moves.advance(dead, task.id, for_ms=0)
    (partway,) = await first.engine.moves.latest(dead, 10)
    assert (partway.status, partway.moved) == ("RUNNING", 1)
    if first is versions.old and name.endswith(".fifo"):
        # It goes through groups in another order, so it must refuse today's place in the queue.
        with pytest.raises(first.modules.errors.InvalidParameterValue):
            await first.engine.moves.advance(dead, task.id, for_ms=10_000)
        await first.engine.moves.cancel(dead, task.id)
        await first.engine.moves.advance(dead, task.id, for_ms=0)
        task = await first.engine.moves.start(dead, first.modules.engine.Order())
    await first.engine.moves.advance(dead, task.id, for_ms=10_000)
    tasks = await second.engine.moves.latest(dead, 10)
    assert (tasks[0].status, sum(each.moved for each in tasks)) == ("COMPLETED", 3)
    assert await second.drain(name) == BODIES
    assert await first.drain(dead) == []


async def test_settings_purges_and_deletions_of_one_version_bind_the_other(pair, name):
    first, second = pair
    await first.create(name, VisibilityTimeout=77)
    await first.send(name, "purged")
    await second.engine.purge(name)
    await first.send(name, "kept")
    await second.engine.set_attributes(name, {"Paused": "true"})
    await second.engine.tag(name, {"team": "café"})
    assert await first.engine.receive(name) == []
    await first.engine.set_attributes(name, {"Paused": "false"})
    old, new = [await each.engine.get_attributes(name, ["All"], arn="") for each in pair]
    assert old == new
    assert old["VisibilityTimeout"] == "77"
    assert await first.engine.tags(name) == {"team": "café"}
    assert await second.drain(name) == ["kept"]

    await second.engine.delete_queue(name)
    assert await first.engine.list_queues("", after="", limit=10) == []
    with pytest.raises(first.modules.errors.QueueDoesNotExist):
        await first.send(name, "refused")


async def test_a_deduplication_id_that_one_version_accepted_is_a_repeat_to_the_other(pair, name):
    first, second = pair
    await first.create(name, DeduplicationWindowSeconds=300)
    accepted = await first.send(name, "first", deduplication_id="once")
    assert await second.send(name, "second", deduplication_id="once") == accepted
    assert await second.drain(name) == ["first"]


async def test_priorities_tenants_and_schedules_of_one_version_hold_in_the_other(pair, clock):
    first, second = pair
    await first.create("jobs", PriorityLevels=2, MaximumDelaySeconds=30 * DAY_S)
    urgent = {"rowq.priority": first.modules.engine.Attribute("Number", "1")}
    await first.send("jobs", "tenant", group_id="acme")
    await first.send("jobs", "scheduled", delay_s=20 * DAY_S, group_id="globex")
    await first.send("jobs", "urgent", attributes=urgent)
    assert await second.drain("jobs") == ["urgent", "tenant"]
    clock.advance(20 * DAY_S * 1000)
    assert await second.drain("jobs") == ["scheduled"]


async def test_both_versions_send_and_consume_at_once_and_nothing_is_lost(versions, name):
    await versions.old.create(name, VisibilityTimeout=3_600)
    sent, received = {"old": [], "new": []}, []

    async def work(label):
        version = getattr(versions, label)
        for number in range(8):
            sent[label] += (batch := [f"{label} {number} {index}" for index in range(2)])
            await version.send(name, *batch)
            deliveries = await version.engine.receive(name, limit=number % 3 + 1)
            received.extend(bodies(deliveries))
            await version.delete(name, deliveries)

    await asyncio.gather(work("old"), work("new"))
    received += await versions.old.drain(name)
    assert sorted(received) == sorted(sent["old"] + sent["new"])
    for label in sent if name.endswith(".fifo") else ():
        assert [body for body in received if body.startswith(label)] == sent[label]
