"""Groups take turns, however their messages leave, and many of them make no receive fail."""

import json

import pytest

from rowq.engine import Outgoing
from rowq.engine.base.errors import LeaseLost
from rowq.engine.operations.receive import MAX_LOST_RACES
from tests.simulation.script import cast, simulated, transaction
from tests.simulation.virtual_time import pass_ms

FIFO = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
GROUPS = [f"g{number}" for number in range(MAX_LOST_RACES + 6)]


async def with_dead_letters(**attributes):
    world, dead = await cast(1, queue="dead.fifo", **FIFO)
    policy = json.dumps({"deadLetterTargetArn": "arn:aws:sqs:::dead.fifo", "maxReceiveCount": 1})
    _, actor = await cast(
        1, world=world, queue="jobs.fifo", RedrivePolicy=policy, **FIFO, **attributes
    )
    return actor, dead


async def acknowledge(actor, *deliveries, then=()):
    await actor.engine.transact(
        sends={actor.queue: then},
        deletes={actor.queue: [each.receipt_handle for each in deliveries]},
        writes=[],
        sender_id="actor",
    )


async def delete(actor, delivery):
    await actor.delete(delivery)


async def fail_for_good(actor, delivery):
    await actor.change(delivery, 0)


@pytest.mark.parametrize("settle", [delete, acknowledge, fail_for_good])
@simulated
async def test_a_long_group_does_not_starve_another(settle):
    actor, _ = await with_dead_letters()
    await actor.send(*"0123456789", group_id="long")
    await actor.send("short", group_id="short")
    await actor.send("last", group_id="last")
    bodies = []
    for _ in range(3):
        (delivery,) = await actor.receive(limit=1)
        bodies.append(delivery.body)
        await settle(actor, delivery)
    assert bodies == ["0", "short", "last"]


@pytest.mark.parametrize("settle", [delete, acknowledge])
@simulated
async def test_many_groups_whose_next_messages_are_delayed_make_an_empty_receive(settle):
    actor, _ = await with_dead_letters(DelaySeconds=60)
    for turn in ("first", "second"):
        for group in GROUPS:
            await actor.send(f"{turn} {group}", group_id=group)
        await pass_ms(35_000)
    for _ in GROUPS:
        await settle(actor, *await actor.receive(limit=1))
    assert await actor.receive(limit=1) == []
    await pass_ms(30_000)
    assert await actor.bodies(limit=1) == ["second g0"]


@simulated
async def test_many_groups_that_each_send_themselves_a_delayed_message_make_an_empty_receive():
    actor, _ = await with_dead_letters(DelaySeconds=60)
    for group in GROUPS:
        await actor.send(group, group_id=group)
    await pass_ms(61_000)
    for delivery in [(await actor.receive(limit=1))[0] for _ in GROUPS]:
        follower = Outgoing(f"after {delivery.body}", group_id=delivery.body)
        await acknowledge(actor, delivery, delivery, then=[follower])
    assert await actor.receive(limit=1) == []
    await pass_ms(61_000)
    assert await actor.bodies(limit=1) == ["after g0"]


@simulated
async def test_many_groups_whose_next_messages_were_cancelled_make_an_empty_receive():
    actor, _ = await with_dead_letters()
    for group in GROUPS:
        _, second = await actor.send(f"first {group}", f"second {group}", group_id=group)
        await actor.engine.cancel_message(actor.queue, second.message_id)
    for _ in GROUPS:
        await actor.delete(*await actor.receive(limit=1))
    assert await actor.receive(limit=1) == []


@simulated
async def test_a_batch_that_failed_together_is_dead_lettered_together():
    actor, dead = await with_dead_letters()
    await actor.send(*"0123456789", group_id="g")
    await actor.receive(visibility_s=0)
    commits = []
    actor.link.gate(lambda call: transaction(call) and commits.append(call))
    assert await actor.receive() == []
    assert (await dead.bodies(), len(commits)) == (list("0123456789"), 1)


@pytest.mark.parametrize("slow", [0, 1])
@simulated
async def test_a_message_is_not_acknowledged_twice_between_two_reads_of_its_group(slow):
    _, actor, rival = await cast(2, queue="jobs.fifo", **FIFO)
    await actor.send("a", "b", group_id="g")
    both = await actor.receive()
    reads = iter(range(100))

    def slow_read(call):
        return call.kind == "get" and call.subject.table == "visibility" and next(reads) == slow

    async with actor.stopped(acknowledge(actor, *both), slow_read) as acknowledging:
        await pass_ms(100)
        await acknowledge(rival, both[1 - slow])
    assert isinstance(acknowledging.exception(), LeaseLost)
