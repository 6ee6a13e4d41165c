from dataclasses import replace

import pytest

from benchmarks.fairness import FLOODS, RECEIVES_BUDGET, THREE, Flood, Site
from rowq.engine import Outgoing
from rowq.engine.fairness.placement import HOLD_MS
from rowq.engine.fairness.tenant_lanes import FLOODS_TURN, FRESH_MS
from rowq.engine.model.ids import lane_of, row_and_slot
from rowq.engine.timeline.lanes import COOLDOWN_MS
from rowq.store import Put, Table, Throttled
from tests.simulation.link import LOCAL
from tests.simulation.script import QUEUE, cast, row_put, simulated
from tests.simulation.virtual_time import pass_ms

BACKLOG = 300
# One receiver never gives the floods two turns in a row.
WITH_ONE_RECEIVER = 2


async def flooded(**options):
    site = await Site(Flood("", **options)).open()
    await site.send_floods(BACKLOG)
    return site


async def drain(site):
    bodies = []
    while received := await site.consume():
        bodies += [each.body for each in received]
    return bodies


def lane(sent):
    return lane_of(row_and_slot(sent.message_id)[0])


def placement_put(call):
    return isinstance(call.subject, Put) and call.subject.key.table is Table.DEDUP


@pytest.mark.parametrize(
    "flood",
    [
        *FLOODS,
        Flood("no group", (None,), goes_on=True),
        Flood("five floods", tuple("abcde"), sent_by=1, goes_on=True),
        Flood("a direct flood, sent singly", sent_by=1, is_short_lived=True, is_direct=True),
        Flood("64 receivers", receivers=64),
    ],
    ids=lambda flood: flood.name,
)
@simulated
async def test_every_quiet_tenant_is_served_at_once(flood):
    site = await Site(flood).open()
    await site.send_floods(BACKLOG * flood.received_by // 2 + BACKLOG // 2)
    most = await site.most_receives(30)
    is_alone = flood.receivers == 1 and not flood.is_short_lived
    assert most <= (WITH_ONE_RECEIVER if is_alone else RECEIVES_BUDGET)
    assert await site.consume(), "The flood's backlog did not last."
    assert site.service.errors.total == 0


@simulated
async def test_a_local_server_is_fair_too():
    site = await Site(Flood("", THREE), traits=LOCAL).open()
    await site.send_floods(BACKLOG)
    assert await site.most_receives(30) <= WITH_ONE_RECEIVER


@pytest.mark.parametrize("is_direct", [False, True])
@simulated
async def test_floods_that_start_one_after_another_with_no_consumer(is_direct):
    site = await Site(Flood("", is_direct=is_direct)).open()
    for tenant in "abcde":
        site.flood = replace(site.flood, tenants=(tenant,))
        await site.send_floods(BACKLOG)
    assert await site.most_receives(30) <= WITH_ONE_RECEIVER


@simulated
async def test_more_floods_than_lanes_lose_nothing_and_the_lanes_are_used_again():
    site = await Site(Flood("", received_by=10)).open()
    for number in range(20):
        for _ in range(3):
            await site.send(f"flood-{number}", 10)
            await pass_ms(FRESH_MS)
    assert len(set(await drain(site))) == 1 + 20 * 30
    await pass_ms(HOLD_MS)
    site.flood = Flood("", THREE)
    await site.send_floods(BACKLOG)
    assert await site.most_receives(10) <= WITH_ONE_RECEIVER


@simulated
async def test_a_backlog_stays_out_of_the_way_after_its_flood_has_ended():
    site = await flooded()
    for _ in range(4):
        await pass_ms(3_600_000)
        await site.service.maintenance.inspect_queues(site.service.clock.now_ms() + 45_000)
    assert not (await site.service.queue(site.queue)).has_tenants
    assert await site.most_receives(20) <= WITH_ONE_RECEIVER


@simulated
async def test_a_flood_that_has_drained_is_a_quiet_tenant_again():
    site = await flooded()
    await drain(site)
    await pass_ms(HOLD_MS)
    site.flood = Flood("", ("the next",))
    await site.send_floods(BACKLOG)
    for _ in range(10):
        assert await site.receives_until(await site.send("noisy")) <= WITH_ONE_RECEIVER


@simulated
async def test_a_flood_is_noticed_behind_a_backlog_of_small_tenants():
    site = await Site(Flood("")).open()
    for number in range(100):
        await site.send(f"small-{number}")
    await site.send_floods(BACKLOG)
    assert await site.most_receives(10) <= WITH_ONE_RECEIVER


@simulated
async def test_a_quiet_tenants_whole_batch_is_no_flood():
    site = await flooded()
    last = await site.send("quiet", 10)
    await pass_ms(FRESH_MS)
    assert await site.receives_until(last) <= 10 + 3


@simulated
async def test_quiet_tenants_cannot_starve_a_flood():
    site = await flooded()
    for number in range(100):
        await site.send(f"quiet-{number}")
    served = [(await site.consume())[0].body for _ in range(100)]
    assert sum(not each.startswith("quiet") for each in served) == 100 / FLOODS_TURN


@pytest.mark.parametrize("delay_s", [0, 30])
@simulated
async def test_a_flood_of_delayed_messages_holds_nobody_up(delay_s):
    site = await Site(Flood("", attributes={"DelaySeconds": "30"})).open()
    for _ in range(BACKLOG // 10):
        await site.send("noisy", 10, delay_s=30)
        await pass_ms(70)
    await pass_ms(30_000 - delay_s * 1000)
    body = await site.send("quiet", delay_s=delay_s)
    await pass_ms(31_000)
    assert await site.receives_until(body) <= WITH_ONE_RECEIVER


@simulated
async def test_a_retry_and_a_delayed_message_from_before_a_flood_are_not_buried():
    backoff = {"RetryBackoff": '{"initialSeconds": 9, "multiplier": 1, "maximumSeconds": 9}'}
    site = await Site(Flood("", senders=1, received_by=10, attributes=backoff)).open()
    await site.service.receive(site.queue, visibility_s=0)
    delayed = await site.send("quiet", delay_s=10)
    await site.send_floods(10 * BACKLOG)
    await pass_ms(10_000)
    bodies = [each.body for _ in range(40) for each in await site.consume()]
    assert {"first", delayed} <= set(bodies)


@simulated
async def test_a_starving_level_serves_its_quiet_tenants_first():
    site = await flooded(attributes={"PriorityLevels": "2", "PriorityStarvationSeconds": "1"})
    assert await site.most_receives(10) <= WITH_ONE_RECEIVER


@simulated
async def test_a_flood_of_transactions_is_noticed():
    site = Site(Flood(""))
    await site.service.create_queue(site.queue, {}, {})
    for _ in range(BACKLOG // 10):
        sends = {site.queue: [Outgoing("noise", group_id="noisy")] * 10}
        await site.service.transact(sends=sends, deletes={}, writes=[], sender_id="test")
    assert (await site.service.queue(site.queue)).has_tenants
    assert await site.most_receives(10) <= WITH_ONE_RECEIVER


@simulated
async def test_floods_that_share_their_batches_are_told_apart():
    site = await Site(Flood("")).open()
    for number in range(30):
        batch = [Outgoing("mixed", group_id=each) for each in (f"small-{number}", *THREE * 3)]
        sent = await site.service.send(site.queue, batch, sender_id="test")
    assert len({lane(each) for each in sent}) == 4
    assert await site.most_receives(10) <= 30 * WITH_ONE_RECEIVER


@simulated
async def test_a_flood_that_doubles_the_lanes_holds_nobody_up():
    site = await flooded()
    await site.service._context.lanes.double(site.queue, 3)
    await pass_ms(1_000)
    await site.send_floods(BACKLOG)
    assert (await site.service.queue(site.queue)).lanes.sending == 64
    assert await site.most_receives(30) <= WITH_ONE_RECEIVER


@simulated
async def test_a_floods_lanes_stay_open_while_it_fills_them():
    site = await flooded()
    await site.service._context.lanes.double(site.queue, 2)
    await pass_ms(1_000)
    await site.send_floods(BACKLOG)
    for _ in range(3):
        await pass_ms(60_000)
        await site.service.maintenance.inspect_queues(site.service.clock.now_ms() + 45_000)
    assert (await site.service.queue(site.queue)).lanes.sending == 32


@simulated
async def test_quiet_tenants_spread_over_more_lanes_when_theirs_is_throttled():
    _, actor = await cast(1)

    async def lanes_used():
        lanes = set()
        for number in range(30):
            lanes |= {lane(each) for each in await actor.send("job", group_id=f"small-{number}")}
            await actor.delete(*await actor.receive())
        return len(lanes)

    used = [await lanes_used()]
    for _ in range(2):
        error = Throttled("Over a limit.", hot_partition=True)
        async with actor.stopped(actor.send("job", group_id="small"), row_put, error=error):
            pass
        await pass_ms(COOLDOWN_MS)
        used.append(await lanes_used())
        await pass_ms(COOLDOWN_MS)
    assert used == [1, 2, 4]


@simulated
async def test_a_slow_sender_does_not_send_the_quiet_tenants_back_to_a_flood():
    _, slow, other = await cast(2)
    for _ in range(2):
        await other.send(*["noise"] * 10, group_id="a")
    async with slow.stopped(slow.send("quiet", group_id="quiet"), placement_put) as sending:
        for tenant in "ab":
            for _ in range(10):
                await other.send(*["noise"] * 10, group_id=tenant)
        (latest,) = await other.send("quiet", group_id="another")
    assert lane(sending.result()[0]) == lane(latest)


@simulated
async def test_a_failure_to_look_for_floods_is_reported_and_fails_nothing():
    world, actor = await cast(1)
    world.faults.is_denied = lambda call: call.kind == "get" and call.subject.table is Table.DEDUP
    await actor.send("job", group_id="acme")
    assert (await actor.bodies(), actor.engine.errors.total) == (["job"], 1)
    assert (await actor.engine.queue(QUEUE)).has_tenants


@pytest.mark.parametrize("received_by", [1, 10])
@simulated
async def test_a_fifo_queue_gives_each_group_its_turn(received_by):
    fifo = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
    site = await flooded(tenants=THREE, received_by=received_by, attributes=fifo)
    assert await site.most_receives(10) <= RECEIVES_BUDGET
