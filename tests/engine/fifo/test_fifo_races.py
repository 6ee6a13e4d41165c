"""Each test stops one instance at a store call, and lets another get in first."""

import asyncio
from dataclasses import replace
from itertools import count

import pytest

from rowq.engine.timeline.lanes import QUIET_MS
from rowq.store import Put, Table, Throttled, Uncertain
from rowq_cli.cost.billing import Bill, item_bytes
from tests.simulation.cloud import DAY_S
from tests.simulation.script import Actor, cast, row_put, simulated, transaction
from tests.simulation.virtual_time import pass_ms

QUEUE = "jobs.fifo"
LOST = Uncertain("The answer was lost.")


def fifo(actors, **attributes):
    return cast(
        actors, queue=QUEUE, FifoQueue="true", ContentBasedDeduplication="true", **attributes
    )


def send(actor, *bodies, group="g"):
    return actor.send(*bodies, group_id=group)


async def drain(actor):
    bodies = []
    while received := await actor.receive():
        bodies += [each.body for each in received]
        await actor.delete(*received)
    return bodies


@simulated
async def test_a_send_is_not_stranded_by_the_removal_of_the_pointer_since_its_read():
    _, sender, consumer = await fifo(2)
    await send(sender, "a")
    received = await consumer.receive()
    async with sender.stopped(send(sender, "b"), transaction):
        await consumer.delete(*received)
    assert await drain(consumer) == ["b"]


@simulated
async def test_the_pointer_is_not_removed_over_a_send_made_since_the_read():
    _, sender, consumer = await fifo(2)
    await send(sender, "a")
    async with consumer.stopped(consumer.delete(*await consumer.receive()), transaction):
        await send(sender, "b")
    assert await drain(consumer) == ["b"]


@simulated
async def test_racing_senders_of_one_group_are_numbered_as_they_commit():
    _, slow, fast = await fifo(2)
    async with slow.stopped(send(slow, "slow"), transaction) as late:
        (first,) = await send(fast, "fast")
    assert int(first.sequence_number) < int(late.result()[0].sequence_number)
    assert await drain(fast) == ["fast", "slow"]


@simulated
async def test_racing_senders_of_one_id_in_different_groups_get_one_message():
    _, slow, fast = await fifo(2)
    async with slow.stopped(send(slow, "same", group="g"), transaction) as late:
        first = await send(fast, "same", group="h")
    assert late.result() == [replace(first[0], is_duplicate=True)]
    assert await drain(fast) == ["same"]


@simulated
async def test_a_send_and_a_lease_whose_answers_are_lost_happen_once():
    _, actor = await fifo(1)
    async with actor.stopped(send(actor, "a"), transaction, applied=True, error=LOST):
        pass
    async with actor.stopped(actor.receive(), row_put, applied=True, error=LOST) as receive:
        pass
    (delivery,) = receive.result()
    assert delivery.system_attributes["ApproximateReceiveCount"] == "1"
    assert await actor.counts() == (0, 1, 0)


@simulated
async def test_a_message_cancelled_since_the_log_was_read_is_not_delivered():
    _, receiver, canceller = await fifo(2)
    _, second, third = await send(receiver, "a", "b", "c")
    await canceller.engine.cancel_message(QUEUE, third.message_id)
    async with receiver.stopped(receiver.bodies(), row_put) as late:
        await canceller.engine.cancel_message(QUEUE, second.message_id)
    assert late.result() == ["a"]


@simulated
async def test_a_group_that_keeps_failing_and_a_huge_one_do_not_hide_another():
    _, actor = await fifo(1)
    await send(actor, "poison", group="failing")
    for batch in range(20):
        await send(actor, *(f"{batch}.{number}" for number in range(10)), group="huge")
    await send(actor, "quiet", group="quiet")
    seen = []
    for _ in range(4):
        (delivery,) = await actor.receive(limit=1)
        seen.append(delivery.body)
        await (actor.change(delivery, 0) if delivery.body == "poison" else actor.delete(delivery))
    assert "quiet" in seen


@simulated
async def test_cutting_the_delay_frees_the_messages_that_wait_and_raising_it_holds_them():
    _, actor = await fifo(1, DelaySeconds=600)
    await send(actor, "a")
    await actor.engine.set_attributes(QUEUE, {"DelaySeconds": "900"})
    await pass_ms(700_000)
    assert (await actor.bodies(), await actor.counts()) == ([], (0, 0, 1))
    await actor.engine.set_attributes(QUEUE, {"DelaySeconds": "0"})
    assert await actor.bodies() == ["a"]


@simulated
async def test_a_group_that_is_never_empty_outlives_every_stamp_of_its_pointer():
    world, actor = await fifo(1, MessageRetentionPeriod=14 * DAY_S)
    for day in range(0, 70, 10):
        await send(actor, f"day {day}")
        await pass_ms(10 * DAY_S * 1000)
        world.cloud.expire(lambda: 0)
    assert await drain(actor) == ["day 60"]


@simulated
async def test_a_pointer_that_ttl_leaves_after_its_head_delivers_nothing_twice():
    world, actor = await fifo(1)
    await send(actor, "expires")
    await pass_ms(40 * DAY_S * 1000)
    pointers = world.cloud.rows()
    world.cloud.expire(lambda: 0)
    for key, item in pointers.items():
        world.cloud.write(Put(key, item))
    await send(actor, "new")
    assert await drain(actor) == ["new"]
    assert world.cloud.rows() == {}


@simulated
async def test_a_send_to_a_group_whose_pointer_landed_in_a_closed_lane_opens_it_again():
    _, keeper, crashing = await fifo(2)
    hot = Throttled("Over a limit.", hot_partition=True)
    async with keeper.stopped(send(keeper, "grows"), transaction, error=hot):
        pass
    await pass_ms(1_000)
    await send(keeper, "spreads")

    def to_second_lane(call):
        keys = [write.key for write in call.subject] if transaction(call) else []
        return any(key.table is Table.VISIBILITY and key.partition.endswith("#1") for key in keys)

    before, after = (crashing.link.gate(to_second_lane, applied=each) for each in (False, True))
    for group in map(str, count()):
        sending = asyncio.ensure_future(send(crashing, f"first of {group}", group=group))
        await asyncio.wait([sending], timeout=1)
        if before.reached.is_set():
            break
    for _ in range(4):
        await drain(keeper)
        await pass_ms(QUIET_MS + 1_000)
        await keeper.engine.maintenance.inspect_queues(keeper.engine.clock.now_ms() + QUIET_MS)
    assert (await keeper.engine.queue(QUEUE)).lanes.open == 1
    before.open()
    await after.reached.wait()
    await send(keeper, "second", group=group)
    assert await drain(keeper) == [f"first of {group}", "second"]


@simulated
async def test_counting_a_longer_group_costs_no_more():
    world, actor = await fifo(1)
    costs = []
    for batches in (range(5), range(5, 300)):
        for batch in batches:
            await send(actor, *(f"{batch}.{number}" for number in range(10)))
        world.cloud.bill = Bill()
        assert await actor.counts() == (10 * batches.stop, 0, 0)
        costs.append(world.cloud.bill.total)
    assert costs[0] == costs[1]


@simulated
async def test_a_pointer_with_ten_leases_stays_within_one_write_unit():
    backoff = '{"initialSeconds": 40000, "multiplier": 1, "maximumSeconds": 40000}'
    world, actor = await cast(
        1,
        queue="q" * 75 + ".fifo",
        FifoQueue="true",
        ContentBasedDeduplication="true",
        RetryBackoff=backoff,
    )
    for number in range(10):
        await send(actor, str(number), group="g" * 128)
        await pass_ms(3_600_000)
    for _ in range(2):
        assert len(await actor.receive()) == 10
        await pass_ms(DAY_S * 1000)
    ((key, item),) = world.cloud.rows().items()
    assert item_bytes(key, item) <= 1024


@pytest.mark.parametrize("leased", [1, 2])
@simulated
async def test_what_a_fast_clock_frees_by_acknowledging_is_available_to_a_slow_one(leased):
    world, slow = await fifo(1)
    fast = Actor(world, QUEUE, skew_ms=990)
    await send(slow, "a", "b")
    await slow.receive(limit=leased, visibility_s=0)
    first, *others = await slow.receive(limit=leased, visibility_s=2)
    for other in others:
        await slow.change(other, 0)
    await pass_ms(1_500)
    await fast.engine.transact(
        sends={}, deletes={QUEUE: [first.receipt_handle]}, writes=[], sender_id="fast"
    )
    assert await slow.bodies() == ["b"]


@simulated
async def test_what_a_fast_clock_frees_by_cancelling_is_available_to_a_slow_one():
    world, slow = await fifo(1)
    fast = Actor(world, QUEUE, skew_ms=990)
    first, _ = await send(slow, "a", "b")
    await slow.receive(limit=1, visibility_s=0)
    await slow.receive(limit=1, visibility_s=2)
    await pass_ms(1_500)
    await fast.engine.cancel_message(QUEUE, first.message_id)
    assert await slow.bodies() == ["b"]
