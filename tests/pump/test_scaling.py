"""When pumps start, multiply and end."""

import pytest

from rowq.pump.concurrency import LEASES_PREFIX
from rowq.pump.run import COOLDOWN_MS
from tests.pump.lambdas import Platform
from tests.simulation.script import simulated
from tests.simulation.virtual_time import pass_ms, true_ms


@simulated
async def test_a_queue_that_has_been_drained_runs_nothing_but_the_tick():
    platform = Platform()
    function = await platform.consumer()
    sent_ms = true_ms()
    await platform.send("a")
    await pass_ms(2_000)
    assert function.calls[0].at_ms - sent_ms < 1_000
    assert not platform.pumps["jobs"]

    triggers, bill = platform.triggers, platform.world.cloud.bill
    written = bill.write_units
    await pass_ms(300_000)
    assert (len(platform.starts), platform.triggers, bill.write_units) == (1, triggers, written)


@simulated
async def test_a_slow_tick_starts_no_pump_for_an_idle_queue():
    platform = Platform()
    await platform.consumer()
    await pass_ms(1_000)
    platform.world.faults.latency_ms = (900, 900)
    await pass_ms(70_000)
    assert not platform.starts


@pytest.mark.parametrize("delay_s", [5, 400])
@simulated
async def test_a_delayed_message_arrives_as_it_falls_due(delay_s):
    platform = Platform()
    function = await platform.consumer()
    due_ms = true_ms() + delay_s * 1000
    await platform.send("a", delay_s=delay_s)
    await pass_ms(max(0, delay_s - 121) * 1000)
    assert not platform.starts

    await pass_ms(due_ms + 3_000 - true_ms())
    assert 0 <= function.calls[0].at_ms - due_ms < 300
    assert (len(platform.starts), platform.pumps["jobs"]) == (1, set())


@simulated
async def test_a_lease_that_another_receiver_lets_end_is_waited_for():
    platform = Platform()
    function = await platform.consumer()
    await platform.send("a")
    await platform.engine.receive("jobs", visibility_s=7)
    await pass_ms(7_300)
    assert function.bodies == ["a"]


@simulated
async def test_a_message_that_comes_as_a_pump_leaves_does_not_wait_for_the_tick():
    platform = Platform()
    function = await platform.consumer()
    await platform.send("a")
    await pass_ms(500)
    [link] = platform.pumps["jobs"]
    leaving = link.gate(
        lambda call: call.kind == "write" and call.subject.key.partition.startswith(LEASES_PREFIX)
    )
    await leaving.reached.wait()
    await platform.send("b")
    await pass_ms(1_000)
    assert function.bodies == ["a"]

    leaving.open()
    await pass_ms(500)
    assert function.bodies == ["a", "b"]


@simulated
async def test_a_start_that_lambda_delivers_twice_makes_one_pump():
    platform = Platform()
    function = await platform.consumer(takes_ms=5_000, batch_size=1, max_concurrency=2)
    await platform.send(*"abcd")
    await pass_ms(500)
    await platform.start(platform.starts[0])
    await pass_ms(1_000)
    assert (len(platform.starts), len(platform.pumps["jobs"]), function.running) == (2, 1, 2)


@simulated
async def test_the_tick_covers_a_lost_ring():
    platform = Platform()
    function = await platform.consumer()
    platform.mishaps = 1
    await platform.send("a")
    await pass_ms(1_000)
    platform.mishaps = 0
    assert not function.calls
    await pass_ms(60_000)
    assert function.bodies == ["a"]


@pytest.mark.parametrize("cap", [1, 5, 200])
@simulated
async def test_a_backlog_reaches_the_cap_within_seconds_and_a_trickle_needs_one_pump(cap):
    platform = Platform()
    function = await platform.consumer(takes_ms=6_000, batch_size=1, max_concurrency=cap)
    await platform.send(*range(2 * cap))
    await pass_ms(5_000)
    assert function.running == cap

    function.takes_ms = 20
    for _ in range(40):
        await platform.send("trickle")
        await pass_ms(400)
    assert len(platform.pumps["jobs"]) == 1
    await pass_ms(4_000)
    assert (function.most_running, platform.pumps["jobs"]) == (cap, set())
    assert await platform.left() == 0


@simulated
async def test_a_pump_near_its_end_hands_over_without_waiting_for_its_slow_call():
    platform = Platform()
    function = await platform.consumer(
        takes_ms=lambda call: 100_000 if call.bodies == ["slow"] else 20,
        timeout_s=900,
        max_concurrency=2,
    )
    await platform.send("slow")
    await platform.send("later", delay_s=45)
    await pass_ms(45_300)
    assert (function.bodies, len(platform.starts)) == (["slow", "later"], 2)
    await pass_ms(60_000)
    assert await platform.left() == 0


@simulated
async def test_the_calls_of_a_dead_pump_count_toward_the_cap_until_they_must_have_ended():
    platform = Platform()
    function = await platform.consumer(
        takes_ms=99_000, timeout_s=100, batch_size=1, max_concurrency=2
    )
    await platform.send(*"abcd")
    await pass_ms(2_000)
    [link] = platform.pumps["jobs"]
    link.crashed.set_result(None)
    function.takes_ms = 20
    await pass_ms(185_000)
    assert (function.most_running, await platform.left()) == (2, 0)


@pytest.mark.parametrize("reserved", [0, 2])
@simulated
async def test_throttling_uses_up_no_receive_and_slows_no_other_queue(reserved):
    platform = Platform()
    throttled, other = await platform.consumer(takes_ms=1_000), await platform.consumer("other")
    throttled.reserved = reserved
    await platform.send(*range(300))
    await pass_ms(5_000)
    await platform.send("a", queue="other")
    await pass_ms(500)
    assert other.bodies == ["a"]

    await pass_ms(40_000)
    assert 0 < throttled.refusals < 40
    assert not platform.pumps["jobs"]
    throttled.reserved = None
    await pass_ms(COOLDOWN_MS + 62_000)
    assert {count for call in throttled.calls for count in call.receives} == {1}
    assert (len(throttled.bodies), await platform.left()) == (300, 0)


@simulated
async def test_a_missing_function_is_tried_once_a_tick_and_loses_nothing():
    platform = Platform()
    function = await platform.consumer()
    function.missing = True
    await platform.send("a")
    await pass_ms(185_000)
    assert len(platform.starts) == 4

    function.missing = False
    await pass_ms(60_000)
    assert [call.receives for call in function.calls] == [[1]]


@simulated
async def test_a_paused_queue_keeps_no_pump():
    platform = Platform()
    function = await platform.consumer()
    await platform.send("a", delay_s=10)
    await pass_ms(1_000)
    await platform.engine.set_attributes("jobs", {"Paused": "true"})
    await pass_ms(100_000)
    assert (function.calls, len(platform.starts), platform.pumps["jobs"]) == ([], 1, set())

    await platform.engine.set_attributes("jobs", {"Paused": "false"})
    await pass_ms(60_000)
    assert function.bodies == ["a"]


@simulated
async def test_a_consumer_outlives_its_queue_and_serves_the_next_of_that_name():
    platform = Platform()
    function = await platform.consumer(takes_ms=3_000)
    await platform.send("old")
    await pass_ms(1_000)
    await platform.engine.delete_queue("jobs")
    await pass_ms(70_000)
    assert (len(platform.starts), platform.pumps["jobs"]) == (1, set())

    await platform.engine.create_queue("jobs", {}, {})
    await platform.send("new")
    await pass_ms(4_000)
    assert (function.bodies, await platform.left()) == (["old", "new"], 0)


@simulated
async def test_a_running_consumer_follows_a_change_of_its_settings_and_its_removal():
    platform = Platform()
    function = await platform.consumer(takes_ms=500, max_concurrency=10, batch_size=1)
    await platform.send(*range(300))
    await platform.configure(max_concurrency=2, batch_size=3)
    await pass_ms(4_000)
    assert (function.running, len(function.calls[-1].bodies)) == (2, 3)

    await platform.consumers.remove("jobs", "jobs")
    await pass_ms(4_000)
    assert not platform.pumps["jobs"]
    assert await platform.left() == 300 - len(function.bodies) > 0
