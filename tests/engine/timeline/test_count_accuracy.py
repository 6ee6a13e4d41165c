"""Beyond the exact limits, each count is within 5% of the queue's size or 100 messages."""

import asyncio
from random import Random

import pytest

from rowq.engine import Engine, Outgoing
from rowq.engine.base.clock import ManualClock
from rowq.engine.fifo import count as counting
from rowq.engine.timeline import counts as counts_module
from rowq.store import Table
from rowq.store.sqlite import SqliteStore
from rowq_cli.cost.billing import MeteredStore
from tests.engine.counted_queue import CountedQueue
from tests.simulation.script import simulated
from tests.simulation.virtual_time import START_MS, pass_ms

EXACT_ROWS = 60
EXACT_GROUPS = 20
DAY_S = 86_400

both_kinds = pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
both_feeds = pytest.mark.parametrize("feed", ["stream", "own writes"])


@pytest.fixture(autouse=True)
def _short_reads(monkeypatch):
    monkeypatch.setattr(counts_module, "EXACT_ROWS", EXACT_ROWS)
    monkeypatch.setattr(counts_module, "LEAST_ROWS_A_LANE", 8)
    monkeypatch.setattr(counting, "EXACT_GROUPS", EXACT_GROUPS)


@pytest.fixture
def _counters_only(monkeypatch):
    """As on a queue of millions, which is too long to read."""
    monkeypatch.setattr(counts_module, "RECOUNT_ROWS", 0)


counters_only = pytest.mark.usefixtures("_counters_only")


@counters_only
@both_feeds
@pytest.mark.parametrize("big_one_first", [True, False])
@simulated
async def test_one_long_group_among_many_short_ones(feed, big_one_first):
    site = await CountedQueue.open("jobs.fifo", feed)
    await site.send(500 * big_one_first, group="big")
    for _ in range(200):
        await site.send(1)
    await site.send(500 * (not big_one_first), group="big")
    assert await site.counts() == (700, 0, 0)


@counters_only
@both_feeds
@simulated
async def test_groups_of_zipf_sizes_as_they_are_worked_through(feed):
    site = await CountedQueue.open("jobs.fifo", feed)
    for rank in Random(1).sample(range(1, 151), 150):
        await site.send(400 // rank, group=str(rank))
        await pass_ms(2_000)
    await site.expect(site.sent, 0, 0)
    deleted = await site.receive(400, 600)
    await site.delete(deleted)
    held = await site.receive(300, 600)
    await site.expect(site.sent - len(deleted) - len(held), len(held), 0)


@pytest.mark.parametrize("recount_rows", [counts_module.RECOUNT_ROWS, 0])
@simulated
async def test_a_short_fifo_queue_is_exact_after_any_number_of_cancellations(
    monkeypatch, recount_rows
):
    monkeypatch.setattr(counts_module, "RECOUNT_ROWS", recount_rows)
    monkeypatch.setattr("rowq.engine.fifo.log.MAX_CANCELLED", 50)
    monkeypatch.setattr(counting, "MAX_CANCELLED", 50, raising=False)
    site = await CountedQueue.open("jobs.fifo")
    for message_id in (await site.send(301, group="one"))[1:-1]:
        await site.engine.cancel_message(site.name, message_id)
    if recount_rows:
        await site.catch_up(times=0)
    assert await site.counts() == (2, 0, 0)


@counters_only
@both_kinds
@both_feeds
@simulated
async def test_cancellations_in_a_long_queue(name, feed):
    site = await CountedQueue.open(name, feed)
    ids = await site.send(1_000)
    for message_id in Random(1).sample(ids, 300):
        await site.engine.cancel_message(name, message_id)
    assert await site.counts() == (700, 0, 0)


@counters_only
@both_kinds
@both_feeds
@simulated
async def test_leases_that_are_renewed_stay_in_flight(name, feed):
    site = await CountedQueue.open(name, feed)
    await site.send(1_500)
    held = await site.receive(1_500, 60)
    for _ in range(7):
        await site.extend(held, 60)
        await pass_ms(12_000)
        await site.expect(0, 1_500, 0)
    await site.extend(held[:500], 0)
    await site.expect(500, 1_000, 0)
    await pass_ms(60_000)
    await site.expect(1_500, 0, 0)


@counters_only
@both_kinds
@both_feeds
@pytest.mark.parametrize("delay_s", [0, 100])
@simulated
async def test_a_backlog_that_is_expiring(name, feed, delay_s):
    site = await CountedQueue.open(name, feed, MessageRetentionPeriod=200, DelaySeconds=delay_s)
    for second in range(1, 401):
        await asyncio.gather(site.send(10), pass_ms(1_000))
        if second % 37 == 0:
            delayed = 10 * min(second, delay_s)
            await site.expect(10 * min(second, 200) - delayed, 0, delayed)


@both_kinds
@simulated
async def test_an_expiring_backlog_is_not_read_through(name):
    site = await CountedQueue.open(name, MessageRetentionPeriod=600)
    for second in range(1, 901):
        await asyncio.gather(site.send(10), pass_ms(1_000))
        if second > 600 and second % 70 == 0:
            await site.expect(6_000, 0, 0)
            assert site.cloud.bill.read_units < 50


@both_kinds
@both_feeds
@simulated
async def test_messages_that_expire_in_flight(name, feed):
    site = await CountedQueue.open(name, feed, MessageRetentionPeriod=300)
    await site.send(1_500)
    await site.receive(1_500, 600)
    await pass_ms(200_000)
    await site.send(1_000)
    await site.expect(1_000, 1_500, 0)
    await pass_ms(200_000)
    await site.expect(1_000, 0, 0)
    await pass_ms(210_000)
    await site.send(800)
    await site.expect(800, 0, 0)


@counters_only
@both_feeds
@simulated
async def test_parked_messages_that_expire_after_their_lease_has_ended(feed):
    site = await CountedQueue.open("jobs", feed, MessageRetentionPeriod=600)
    await site.send(2_000)
    await site.receive(2_000, 400)
    await pass_ms(500_000)
    await site.send(1_000)
    await site.expect(3_000, 0, 0)
    await pass_ms(200_000)
    await site.expect(1_000, 0, 0)


@both_feeds
@simulated
async def test_messages_that_expire_before_their_delay_ends(feed):
    site = await CountedQueue.open("jobs", feed, MessageRetentionPeriod=120)
    await site.send(1_000, delay_s=900)
    await pass_ms(100_000)
    await site.send(800, delay_s=900)
    await site.expect(0, 0, 1_800)
    await pass_ms(60_000)
    await site.expect(0, 0, 800)


@counters_only
@simulated
async def test_scheduled_messages_age_from_when_they_fall_due():
    site = await CountedQueue.open(
        "jobs", MessageRetentionPeriod=120, MaximumDelaySeconds=9 * DAY_S
    )
    await site.send(800, delay_s=3_600)
    await site.send(900, delay_s=3 * DAY_S)
    await site.expect(0, 0, 1_700)
    await pass_ms(3_660_000)
    await site.expect(800, 0, 900)
    await pass_ms(120_000)
    await site.expect(0, 0, 900)


@pytest.mark.parametrize(("after_s", "in_flight"), [(0, 1_000), (700, 0)])
@simulated
async def test_a_longer_delay_does_not_hide_what_was_received(after_s, in_flight):
    site = await CountedQueue.open("jobs.fifo")
    await site.send(1_500)
    await site.receive(1_000, 600)
    await site.engine.set_attributes(site.name, {"DelaySeconds": "900"})
    await pass_ms(after_s * 1000)
    await site.expect(1_000 - in_flight, in_flight, 500)


@both_kinds
@simulated
async def test_a_burst_within_the_second_that_the_retention_cuts(name):
    site = await CountedQueue.open(name, MessageRetentionPeriod=60)
    await pass_ms(1_700 - site.engine.clock.now_ms() % 1_000)
    await asyncio.gather(*[site.send(10) for _ in range(100)])
    await pass_ms(59_000)
    await pass_ms(50 + 1_000 - site.engine.clock.now_ms() % 1_000)
    await site.expect(1_000, 0, 0)


@pytest.mark.parametrize("groups", [1, 100])
@simulated
async def test_sequence_numbers_from_a_clock_that_was_ahead_are_not_delayed(groups):
    site = await CountedQueue.open("jobs.fifo", DelaySeconds=60)
    site.engine.clock.skew_ms = DAY_S * 1000
    await site.send(10 * groups)
    site.engine, _ = site.world.instance()
    assert await site.counts() == (10 * groups, 0, 0)


@both_kinds
@simulated
async def test_a_backlog_that_release_0_1_0_stored(name):
    site = await CountedQueue.open(name)
    await site.send(800)
    await site.send(700, group="big")
    await site.forget_what_is_new()
    await pass_ms(120_000)
    await site.expect(1_500, 0, 0)
    await site.send(2_000)
    await site.delete(await site.receive(900, 600))
    await pass_ms(120_000)
    await site.expect(2_600, 0, 0)


@simulated
async def test_delayed_messages_of_release_0_1_0_that_have_expired():
    site = await CountedQueue.open("jobs", MessageRetentionPeriod=600)
    await site.send(1_000, delay_s=500)
    await site.forget_what_is_new()
    await pass_ms(700_000)
    await site.send(300)
    await site.expect(300, 0, 0)


@counters_only
@simulated
async def test_a_fifo_backlog_of_release_0_1_0_that_is_too_long_to_read_is_sampled():
    site = await CountedQueue.open("jobs.fifo")
    await site.send(2_000)
    await site.forget_what_is_new()
    await pass_ms(120_000)
    await site.expect(2_000, 0, 0)


@pytest.mark.parametrize("times_counted", [0, 2])
@simulated
async def test_a_fifo_queue_recovers_from_a_lost_or_repeated_batch(times_counted):
    site = await CountedQueue.open("jobs.fifo")
    await site.send(500)
    await site.catch_up(times_counted)
    await pass_ms(120_000)
    await site.send(1_500)
    await site.delete(await site.receive(500, 600))
    assert await site.counts() == (1_500, 0, 0)


@both_kinds
@simulated
async def test_a_queue_without_counters_is_read_no_further_than_the_budget(name, monkeypatch):
    monkeypatch.setattr(counts_module, "RECOUNT_ROWS", 100)
    site, costs = await CountedQueue.open(name), []
    for _ in range(2):
        await site.send(2_000)
        await site.catch_up(times=0)
        await pass_ms(120_000)
        await site.counts()
        costs.append(site.cloud.bill.read_units)
    assert costs[1] <= costs[0]


async def test_a_long_read_is_made_in_short_pages_and_lets_other_tasks_run():
    class Watched(MeteredStore):
        async def range(self, table, partition, **bounds):
            page = await super().range(table, partition, **bounds)
            if table is Table.VISIBILITY:
                rows_by_turn[-1] += len(page.items)
            return page

    store, clock, rows_by_turn = Watched(SqliteStore(None)), ManualClock(START_MS), [0]
    engine = Engine(store, clock=clock, stream_counts=True)
    await engine.create_queue("jobs", {}, {})
    for _ in range(500):
        await engine.send("jobs", [Outgoing("a"), Outgoing("b")], sender_id="me")
    count = asyncio.ensure_future(engine.counts("jobs"))
    while not count.done():
        rows_by_turn.append(0)
        await asyncio.sleep(0)
    await store.close()
    assert count.result().visible == 1_000
    assert max(rows_by_turn) * store.traits.row_bytes <= 2**20
