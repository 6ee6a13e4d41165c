"""Push consumers keep to their queue's limits, reach them, and rest while they are held back."""

import pytest

from benchmarks.limited_load import rate_limit
from tests.pump.lambdas import Platform
from tests.simulation.script import simulated
from tests.simulation.virtual_time import pass_ms


@pytest.mark.parametrize("settings", [{}, {"batch_size": 50, "window_s": 2}])
@simulated
async def test_a_consumer_gets_the_rate_and_no_more(settings):
    platform = Platform()
    function = await platform.consumer(attributes=rate_limit(14), takes_ms=300, **settings)
    await platform.send(*range(280))
    await pass_ms(25_000)
    assert sorted(map(int, function.bodies)) == list(range(280))
    assert {count for call in function.calls for count in call.receives} == {1}
    took_s = (function.calls[-1].at_ms - function.calls[0].at_ms) / 1000
    window_s = settings.get("window_s", 0)
    assert (280 - 2) / 14 - 0.05 - window_s <= took_s <= 280 / 14 / 0.95 + window_s


@simulated
async def test_a_consumer_runs_as_many_calls_as_the_cap_allows():
    platform = Platform()
    function = await platform.consumer(attributes={"MaxInFlight": 3}, takes_ms=1_000, batch_size=1)
    await platform.send(*range(30))
    await pass_ms(12_000)
    assert (function.most_running, await platform.left()) == (3, 0)


@simulated
async def test_no_pump_runs_while_the_next_delivery_is_far_off():
    platform = Platform()
    function = await platform.consumer(attributes=rate_limit(1, 600))
    await platform.send("a", "b")
    await pass_ms(10_000)
    written = platform.world.cloud.bill.write_units
    await pass_ms(400_000)
    assert (len(platform.starts), platform.pumps["jobs"]) == (1, set())
    assert platform.world.cloud.bill.write_units == written
    await pass_ms(200_000)
    first, second = function.calls
    assert second.at_ms - first.at_ms == pytest.approx(600_000, abs=100)


@pytest.mark.parametrize("cap", ["MaxInFlight", "GroupMaxInFlight"])
@pytest.mark.parametrize("places", [2, 10, 75])
@simulated
async def test_a_batch_at_a_cap_does_not_wait_for_its_window(cap, places):
    platform = Platform()
    settings = {"batch_size": 50, "window_s": 300}
    function = await platform.consumer(attributes={cap: places}, takes_ms=300, **settings)
    await platform.send(*range(6 * places), group_id="acme")
    await pass_ms(20_000)
    # Only the last batches, which no cap holds back, wait for more.
    assert len(function.bodies) >= 5 * places


@pytest.mark.parametrize("attributes", [{"MaxInFlight": 10}, {"GroupMaxInFlight": 1}])
@simulated
async def test_a_cap_that_holds_nothing_back_leaves_the_window_open(attributes):
    platform = Platform()
    function = await platform.consumer(attributes=attributes, batch_size=50, window_s=20)
    for tenant in "abc":
        await platform.send(tenant, group_id=tenant)
        await pass_ms(3_000)
    await pass_ms(20_000)
    assert (len(function.calls), sorted(function.bodies)) == (1, ["a", "b", "c"])
