"""Purge, re-creation and retention, with caches that are stale."""

import asyncio

import pytest

from rowq.engine.base.errors import TryAgain
from rowq.store import Table
from tests.simulation.cloud import DAY_S
from tests.simulation.script import QUEUE, Actor, cast, simulated, transaction
from tests.simulation.virtual_time import pass_ms


def retain(actor, seconds):
    return actor.engine.set_attributes(QUEUE, {"MessageRetentionPeriod": str(seconds)})


@simulated
async def test_a_purge_answers_only_once_every_cache_knows_it():
    world, purger = await cast(1)
    fast, slow = Actor(world, skew_ms=990), Actor(world)
    await fast.send("before")
    await slow.send("delayed", delay_s=2)
    await purger.engine.purge(QUEUE)
    await slow.send("after")
    await pass_ms(2_000)
    assert await fast.bodies() == ["after"]


@simulated
async def test_what_is_sent_during_a_purge_is_not_hidden_from_a_stale_cache():
    _, purger, sender, stale = await cast(3)
    await stale.receive()
    async with purger.stopped(purger.engine.purge(QUEUE), transaction, applied=True):
        await sender.send("during")
        assert await stale.bodies() == ["during"]


@simulated
async def test_a_delete_during_a_purge_holds_for_a_stale_cache():
    _, purger, deleter, stale = await cast(3)
    await stale.send("a")
    (held,) = await stale.receive(visibility_s=0)
    async with purger.stopped(purger.engine.purge(QUEUE), transaction, applied=True):
        await deleter.delete(held)
        assert await stale.receive() == []


@simulated
async def test_a_change_of_settings_does_not_undo_a_purge_made_since_its_read():
    _, configurer, purger = await cast(2)
    await purger.send("a")
    async with configurer.stopped(retain(configurer, 600), transaction):
        await purger.engine.purge(QUEUE)
    assert (await configurer.engine.queue(QUEUE)).retention_s == 600
    assert await configurer.receive() == []


@simulated
async def test_a_queue_made_again_has_nothing_of_the_old_one():
    world, actor = await cast(1)
    await actor.send("old", delay_s=90)
    await actor.engine.delete_queue(QUEUE)
    await pass_ms(100_000)
    await cast(1, world=world)
    assert await actor.counts() == (0, 0, 0)


@simulated
async def test_a_longer_retention_does_not_bring_back_what_has_expired():
    _, actor = await cast(1, MessageRetentionPeriod=60)
    await actor.send("expired")
    await pass_ms(40_000)
    await actor.send("kept")
    await pass_ms(40_000)
    await retain(actor, 3_600)
    await pass_ms(600_000)
    assert await actor.bodies() == ["kept"]


@simulated
async def test_a_slow_receiver_does_not_clear_what_a_longer_retention_has_saved():
    _, slow, configurer = await cast(2, MessageRetentionPeriod=60)
    await slow.send("saved", delay_s=30)
    await pass_ms(50_000)
    async with slow.stopped(slow.bodies(), lambda call: call.kind == "get", applied=True) as late:
        await retain(configurer, 3_600)
        await pass_ms(20_000)
    assert late.result() == ["saved"]


@pytest.mark.parametrize("size", [10, 5_000, 50_000])
@simulated
async def test_ttl_leaves_what_the_longest_retention_would_keep_and_then_takes_all(size):
    world, actor = await cast(1, MessageRetentionPeriod=60)
    await actor.send("x" * size)
    await retain(actor, 14 * DAY_S)
    await pass_ms(14 * DAY_S * 1000 - 5_000)
    world.cloud.expire(lambda: 0)
    assert await actor.bodies() == ["x" * size]
    await pass_ms(2 * DAY_S * 1000)
    world.cloud.expire(lambda: 0)
    assert ({key.table for key in world.cloud.items}, world.cloud.blobs) == ({Table.QUEUES}, {})


@simulated
async def test_a_receive_that_runs_out_of_time_among_dead_rows_does_not_answer_empty(monkeypatch):
    monkeypatch.setattr("rowq.engine.operations.receive.TIMEOUT_MS", 0)
    monkeypatch.setattr("rowq.engine.operations.receive.ROWS_BETWEEN_CHECKS", 100)
    monkeypatch.setattr("rowq.engine.operations.row_selection.PILE_ROWS", 100)
    _, actor = await cast(1, MessageRetentionPeriod=60)
    for _ in range(300):
        await actor.send("expires before it is due", delay_s=70)
    await pass_ms(75_000)
    await actor.send("alive")
    answers = []
    while ["alive"] not in answers and len(answers) < 10:
        answers += await asyncio.gather(actor.bodies(), return_exceptions=True)
    assert {type(answer) for answer in answers[:-1]} == {TryAgain}
    assert answers[-1] == ["alive"]
