"""A group's limits hold nothing back from a receiver just because its clock is the slower one."""

import pytest

from tests.simulation.script import Actor, cast, simulated
from tests.simulation.virtual_time import pass_ms


@pytest.mark.parametrize("is_fifo", [False, True])
@simulated
async def test_a_slower_clock_gets_the_rest_of_a_burst_and_no_more(is_fifo):
    fifo = {"FifoQueue": "true", "ContentBasedDeduplication": "true"} if is_fifo else {}
    name, rate = "jobs" + ".fifo" * is_fifo, '{"limit": 1, "periodSeconds": 60, "burst": 2}'
    world, slow = await cast(1, queue=name, GroupRateLimit=rate, **fifo)
    fast = Actor(world, name, skew_ms=900)
    await slow.send("first", "second", "third", group_id="a")

    await fast.delete(*await fast.receive(1))
    deliveries = await slow.receive()
    await slow.delete(*deliveries)

    assert [each.body for each in deliveries] == ["second"]
    assert await slow.bodies() == await fast.bodies() == []


@simulated
async def test_a_slower_clock_gets_the_permit_that_a_delete_has_freed():
    world, slow = await cast(1, GroupMaxInFlight=2)
    fast = Actor(world, skew_ms=900)
    await slow.send("abandoned", "deleted", "waiting", group_id="a")
    await slow.receive(1, visibility_s=1)
    [held] = await slow.receive(1, visibility_s=60)
    # The first permit has now ended by the fast clock, but not by the slow one.
    await pass_ms(1_300)

    await fast.delete(held)

    assert await slow.bodies() == ["abandoned", "waiting"]
