import asyncio

import pytest

from benchmarks import scale
from rowq.engine import Outgoing
from rowq.engine.queues.repository import CACHE_MS
from rowq.engine.timeline.lanes import QUIET_MS
from rowq.store import StoreError, Table, Throttled, Uncertain
from tests.simulation.script import QUEUE, cast, row_put, simulated, transaction
from tests.simulation.virtual_time import pass_ms


async def throttle(actor, *, hot=True):
    error = Throttled("Over a limit.", hot_partition=hot)
    async with actor.stopped(actor.send("throttled"), row_put, error=error):
        pass
    await actor.delete(*await actor.receive())


async def two_lanes(actors):
    world, *actors = await cast(actors)
    await throttle(actors[0])
    await pass_ms(CACHE_MS)
    await actors[0].send("spreads")
    await actors[0].delete(*await actors[0].receive())
    assert await lanes(actors[0]) == (2, 2)
    return world, *actors


async def lanes(actor):
    return (await actor.engine.queue(QUEUE)).lanes[:2]


async def stay_quiet(actor, steps):
    for _ in range(steps):
        await pass_ms(QUIET_MS + CACHE_MS)
        await actor.engine.maintenance.inspect_queues(actor.engine.clock.now_ms() + QUIET_MS)


def in_second_lane(call):
    return row_put(call) and call.subject.key.partition.endswith("#1")


async def send_many(actor, **options):
    return [(await actor.send(f"m{number}", **options))[0] for number in range(12)]


async def drain(actor):
    found = []
    while received := await actor.receive():
        found += [each.message_id for each in received]
        await actor.delete(*received)
    return found


@simulated
async def test_a_throttle_of_the_whole_table_opens_no_lane():
    _, actor = await cast(1)
    await throttle(actor, hot=False)
    assert await lanes(actor) == (1, 1)


@simulated
async def test_senders_use_a_new_lane_only_once_every_cache_knows_it():
    _, sender, receiver = await cast(2)
    await receiver.receive()
    await throttle(sender)
    assert await lanes(sender) == (2, 1)
    sent = await send_many(sender)
    assert await lanes(receiver) == (1, 1)
    assert await drain(receiver) == [each.message_id for each in sent]


@simulated
async def test_a_lane_closes_after_senders_have_left_and_it_has_been_found_empty_twice():
    _, actor = await two_lanes(1)
    steps = []
    for _ in range(3):
        await stay_quiet(actor, 1)
        steps.append(await lanes(actor))
    assert steps == [(2, 1), (2, 1), (1, 1)]


@simulated
async def test_a_lane_that_holds_a_delayed_message_closes_until_that_is_due():
    _, actor = await two_lanes(1)
    await pass_ms(CACHE_MS)
    sent = await send_many(actor, delay_s=900)
    await stay_quiet(actor, 10)
    assert await lanes(actor) == (1, 1)
    await pass_ms(900_000)
    assert set(await drain(actor)) == {each.message_id for each in sent}


@simulated
async def test_a_put_that_lands_after_its_lane_has_closed_opens_it_again():
    _, keeper, sender = await two_lanes(2)
    async with sender.stopped(send_many(sender), in_second_lane) as sends:
        found = await drain(keeper)
        await stay_quiet(keeper, 3)
        assert await lanes(keeper) == (1, 1)
    assert sorted(found + await drain(keeper)) == [each.message_id for each in sends.result()]


@simulated
async def test_a_put_whose_lane_may_not_be_opened_again_has_an_unknown_outcome():
    _, keeper, sender = await two_lanes(2)
    async with sender.stopped(send_many(sender), in_second_lane) as sends:
        await drain(keeper)
        await stay_quiet(keeper, 3)
        sender.link.gate(transaction, applied=False).open(StoreError("No right."))
    assert type(sends.exception()) is Uncertain


@simulated
async def test_a_queue_grows_to_carry_more_than_one_partition_can_and_shrinks_again():
    assert [
        str(figure) for figure in await scale.figures(scale.STANDARD, 4_000) if figure.missed
    ] == []


async def tick(actor, minutes):
    for _ in range(minutes):
        await pass_ms(60_000)
        await actor.engine.maintenance.run_requested(actor.engine.clock.now_ms() + 45_000)
        await actor.engine.maintenance.inspect_queues(actor.engine.clock.now_ms() + 45_000)


async def reads_for_an_empty_receive(actor):
    await pass_ms(CACHE_MS)
    calls = actor.link.calls
    assert await actor.receive() == []
    return actor.link.calls - calls


async def widen(actor, doublings):
    for _ in range(doublings):
        await throttle(actor)
        await pass_ms(CACHE_MS)
        await actor.send("spreads")
        await drain(actor)
        await pass_ms(2 * CACHE_MS)


@simulated
async def test_scheduled_messages_keep_no_lane_open_and_arrive_on_time():
    _, actor = await cast(1, MaximumDelaySeconds=365 * 86_400)
    await widen(actor, 6)
    sent = {days: await send_many(actor, delay_s=days * 86_400) for days in (1, 300)}
    started_ms = actor.engine.clock.now_ms()
    await tick(actor, 60)
    assert await reads_for_an_empty_receive(actor) == 2
    assert len((await actor.engine.peek(QUEUE, limit=100)).messages) == 24
    assert await actor.counts() == (0, 0, 24)
    for days, messages in sent.items():
        await pass_ms(started_ms + days * 86_400_000 - actor.engine.clock.now_ms())
        assert set(await drain(actor)) == {each.message_id for each in messages}
        await tick(actor, 2)
        assert await reads_for_an_empty_receive(actor) == 2


@pytest.mark.parametrize("purges", [False, True])
@simulated
async def test_the_tenants_lanes_stay_open_while_they_are_used_and_then_close(purges):
    _, actor = await cast(1)
    for _ in range(8):
        await actor.send("job", group_id="acme")
        await drain(actor)
        await tick(actor, 9)
    # They are of the queue's record, the tenants' placement and eight lanes.
    assert await reads_for_an_empty_receive(actor) == 10
    if purges:
        await actor.engine.purge(QUEUE)
    await tick(actor, 51)
    assert await reads_for_an_empty_receive(actor) == 2
    await actor.send("again", group_id="acme")
    assert await lanes(actor) == (8, 8)
    assert await actor.bodies() == ["again"]


def commit(actor):
    sends = {QUEUE: [Outgoing("committed")]}
    return actor.engine.transact(sends=sends, deletes={}, writes=[], sender_id="actor")


@simulated
async def test_transactions_spread_over_the_lanes():
    world, actor = await cast(1)
    await widen(actor, 2)
    for _ in range(40):
        await commit(actor)
    assert len({key.partition for key in world.cloud.items if key.table is Table.VISIBILITY}) == 4


@simulated
async def test_the_job_finds_a_commit_that_landed_in_a_closed_lane_before_a_crash():
    _, keeper, crashing = await two_lanes(2)

    def to_second_lane(call):
        return transaction(call) and call.subject[0].key.partition.endswith("#1")

    before, after = (crashing.link.gate(to_second_lane, applied=each) for each in (False, True))
    while not before.reached.is_set():
        await asyncio.wait([asyncio.ensure_future(commit(crashing))], timeout=1)
    await drain(keeper)
    await tick(keeper, 4)
    assert await lanes(keeper) == (1, 1)
    before.open()
    await after.reached.wait()
    await tick(keeper, 10)
    assert await keeper.bodies() == ["committed"]


@pytest.mark.parametrize("group_id", [None, "acme"])
@simulated
async def test_a_role_that_may_not_change_the_queue_gets_its_lanes_from_the_job(group_id):
    _, keeper, direct = await cast(2)
    direct.link.gate(transaction).open(StoreError("No right."))
    await (direct.send("job", group_id=group_id) if group_id else throttle(direct))
    assert await lanes(direct) == (1, 1)
    await tick(keeper, 1)
    assert await lanes(direct) == (8, 8)
