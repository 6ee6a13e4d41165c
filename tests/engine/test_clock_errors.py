"""Once a wrong clock has been corrected, a queue works again."""

import pytest

from rowq.engine.clock import ManualClock
from tests.engine.site import DAY, HOUR, MINUTE, SECOND, Site, both_kinds

errors = pytest.mark.parametrize("error_ms", [HOUR, 30 * DAY], ids=["hour", "month"])


@both_kinds
async def test_settings_changed_by_a_clock_that_was_ahead_lose_no_later_send(store, kind):
    site = await Site(store, kind).create()
    site.clock.advance(30 * DAY)
    await site.engine.set_attributes(site.name, {"MessageRetentionPeriod": str(14 * 86_400)})
    site.clock.advance(-30 * DAY)
    site.restart()
    await site.send(*"abcde")
    assert await site.drain() == list("abcde")
    # The wrong floor must not come into force when real time reaches it.
    site.clock.advance(20 * DAY)
    await site.send("later")
    site.clock.advance(11 * DAY)
    assert await site.drain() == ["later"]


@both_kinds
@errors
async def test_what_was_sent_before_a_step_back_is_available_at_once(store, kind, error_ms):
    site = await Site(store, kind).create()
    site.clock.advance(error_ms)
    await site.send("before")
    site.clock.advance(-error_ms)
    await site.send("after")
    assert sorted(await site.drain()) == ["after", "before"]
    site.clock.advance(MINUTE)
    await site.send("again")
    [delivery] = await site.receive()
    assert abs(int(delivery.system_attributes["SentTimestamp"]) - site.clock.now_ms()) < 2 * SECOND
    await site.delete([delivery])
    site.clock.advance(error_ms)
    assert await site.drain() == []


@both_kinds
async def test_a_step_back_while_the_server_was_stopped_is_found(store, kind):
    site = await Site(store, kind).create()
    # More than a receive corrects in one step, where that is quick to set up.
    count = 5 if store.traits.shared else 70
    for number in range(count):
        await site.send(f"m{number}", group=str(number))
    site.clock.advance(-HOUR)
    site.restart()
    if store.traits.shared:
        await site.run_jobs()
    assert len(await site.drain()) == count


@both_kinds
@errors
async def test_a_lease_and_a_delay_start_again_after_a_step_back(memory, kind, error_ms):
    site = await Site(memory, kind).create(DelaySeconds=100)
    await site.send("leased", group="a")
    site.clock.advance(100 * SECOND)
    await site.receive(visibility_s=50)
    await site.send("delayed", group="b")
    site.clock.advance(-error_ms)
    assert await site.drain() == []
    await site.send("new", group="b")
    arrivals = {}
    for second in range(1, 121):
        site.clock.advance(SECOND)
        await site.run_jobs()
        arrivals |= dict.fromkeys(await site.drain(), second)
    assert arrivals == {"leased": 50, "delayed": 100, "new": 100}


@both_kinds
async def test_a_clock_that_was_far_behind_loses_nothing_that_was_waiting(memory, kind):
    site = await Site(memory, kind).create()
    await site.send("waiting")
    site.clock.advance(-400 * DAY)
    assert await site.bodies(visibility_s=30) == ["waiting"]
    await site.run_jobs()
    site.clock.advance(400 * DAY + MINUTE)
    site.restart()
    assert (await site.engine.counts(site.name)).visible == 1
    assert [each.body for each in (await site.engine.peek(site.name)).messages] == ["waiting"]
    assert await site.drain() == ["waiting"]


async def test_a_long_schedule_keeps_its_date_while_the_clock_is_behind(memory):
    site = await Site(memory).create(MaximumDelaySeconds=86_400)
    await site.send("tomorrow", delay_s=86_400)
    site.clock.advance(-400 * DAY)
    assert await site.drain() == []
    await site.run_jobs()
    site.clock.advance(401 * DAY - SECOND)
    assert await site.drain() == []
    site.clock.advance(SECOND)
    assert await site.drain() == ["tomorrow"]


async def test_a_wrong_clock_blocks_no_deduplication_id_and_no_purge(store):
    site = await Site(store, ".fifo").create()
    site.clock.advance(30 * DAY)
    await site.engine.purge(site.name)
    await site.send("same")
    await site.drain()
    site.clock.advance(-30 * DAY)
    await site.send("same")
    assert await site.drain() == ["same"]
    await site.engine.purge(site.name)


@both_kinds
async def test_an_extension_by_a_clock_that_was_ahead_starts_again(memory, kind):
    site = await Site(memory, kind).create()
    await site.send("extended")
    held = await site.receive()
    site.clock.advance(HOUR)
    await site.change(held, 60)
    site.clock.advance(-HOUR)
    assert await site.drain() == []
    site.clock.advance(59 * SECOND)
    await site.run_jobs()
    assert await site.drain() == []
    site.clock.advance(SECOND)
    assert await site.drain() == ["extended"]


async def test_the_job_that_runs_each_second_notices_a_step_back(memory):
    site = await Site(memory).create()
    await site.send("waiting")
    await site.run_jobs()
    site.clock.advance(-HOUR)
    await site.engine.maintenance.run_requested(site.clock.now_ms() + MINUTE)
    assert (await site.engine.counts(site.name))[:3] == (1, 0, 0)


@both_kinds
async def test_a_client_whose_clock_was_corrected_has_the_job_find_what_it_sent(store, kind):
    service = await Site(store, kind).create()
    backlog = [f"m{number}" for number in range(6)]
    for body in backlog:
        await service.send(body, group=body)
    await service.run_jobs()
    client = Site(store, kind, ManualClock(service.clock.now_ms() + HOUR))
    await client.send("ahead", group="ahead")
    client.clock.advance(-HOUR)
    await client.send("after", group="after")
    await service.run_jobs()
    assert sorted(await service.drain()) == ["after", "ahead", *backlog]
