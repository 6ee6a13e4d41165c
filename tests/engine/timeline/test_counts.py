"""Counts of queues that are too long to read."""

import asyncio

import pytest

from rowq.engine import Engine
from rowq_cli.cost.billing import Bill
from tests.simulation.script import cast, simulated
from tests.simulation.virtual_time import SkewedClock, pass_ms

BOUND_ROWS = 150


@pytest.fixture(autouse=True)
def _short_reads(monkeypatch):
    monkeypatch.setattr("rowq.engine.timeline.counts.EXACT_ROWS", BOUND_ROWS)


async def fill(actor, rows, **options):
    for _ in range(rows):
        await actor.send("a", "b", **options)
        await pass_ms(200)


async def drain(actor, rows):
    for _ in range(rows):
        await actor.delete(*await actor.receive(limit=2))


@pytest.mark.parametrize("fed_by", ["the stream", "the engine"])
@simulated
async def test_counters_give_the_three_counts(fed_by):
    world, actor = await cast(1)
    if fed_by == "the stream":
        stream = asyncio.create_task(world.feed_counters())  # noqa: F841, RUF006
    else:
        actor.engine = Engine(actor.link, clock=SkewedClock())
    await fill(actor, 800)
    await drain(actor, 50)
    for _ in range(300):
        await actor.receive(limit=2, visibility_s=600)
    await actor.delete(*await actor.receive(limit=1))
    await fill(actor, 200, delay_s=300)
    await pass_ms(5_000)
    assert await actor.counts() == (899, 600, 400)
    await pass_ms(300_000)
    assert await actor.counts() == (1_299, 600, 0)
    await pass_ms(300_000)
    assert await actor.counts() == (1_899, 0, 0)


@simulated
async def test_counting_a_longer_queue_costs_no_more():
    world, actor = await cast(1)
    stream = asyncio.create_task(world.feed_counters())
    costs = []
    for rows in (200, 2_000):
        await fill(actor, rows)
        await pass_ms(5_000)
        world.cloud.bill = Bill()
        await actor.counts()
        costs.append(world.cloud.bill.total)
    stream.cancel()
    assert costs[0] == costs[1]


@pytest.mark.parametrize("times_counted", [0, 2])
@simulated
async def test_drift_ends_once_the_queue_is_worked_past_it(times_counted):
    world, actor = await cast(1)
    await fill(actor, 100)
    for _ in range(times_counted):
        await actor.engine.count_changes(world.cloud.stream)
    world.cloud.stream.clear()
    stream = asyncio.create_task(world.feed_counters())
    await pass_ms(60_000)
    await fill(actor, 300)
    await pass_ms(5_000)
    assert await actor.counts() == (600 + 200 * times_counted, 0, 0)
    await drain(actor, 100)
    await pass_ms(5_000)
    stream.cancel()
    assert await actor.counts() == (600, 0, 0)


@simulated
async def test_a_short_queue_is_counted_exactly_whatever_the_counters_say():
    world, actor = await cast(1)
    await fill(actor, BOUND_ROWS)
    await actor.engine.count_changes(world.cloud.stream * 3)
    assert await actor.counts() == (2 * BOUND_ROWS, 0, 0)
