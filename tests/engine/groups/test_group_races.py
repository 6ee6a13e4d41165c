"""Races and crashes around a limited group's head and pointer, each forced in one order."""

import asyncio

import pytest

from rowq.engine import Outgoing
from rowq.store import Put, Table
from tests.simulation import world as worlds
from tests.simulation.virtual_time import pass_ms

NAME = "jobs"


async def send(engine, *bodies, group="a"):
    await engine.send(NAME, [Outgoing(each, group_id=group) for each in bodies], sender_id="test")


async def drain(engine):
    bodies = []
    while deliveries := await engine.receive(NAME, limit=10):
        bodies += [each.body for each in deliveries]
        await engine.delete(NAME, [each.receipt_handle for each in deliveries])
    return sorted(bodies)


def stores_a_row(call):
    writes = {"write": [call.subject], "transact": call.subject}.get(call.kind, ())
    return any(isinstance(each, Put) and "m0" in each.item for each in writes)


def test_a_send_that_races_with_the_first_limit_is_delivered():
    async def play():
        world = worlds.World()
        stale, admin = world.instance(), world.instance().engine
        await admin.create_queue(NAME, {}, {})
        gate = stale.link.gate(stores_a_row)
        sending = asyncio.ensure_future(send(stale.engine, "stale"))
        await gate.reached.wait()
        await admin.set_attributes(NAME, {"GroupMaxInFlight": "1"})
        await send(admin, "limited")
        gate.open()
        await sending
        return await drain(admin)

    assert worlds.run(play()) == ["limited", "stale"]


def test_a_receiver_from_before_the_first_limit_leaves_a_pointer_alone():
    async def play():
        world = worlds.World()
        stale, admin = world.instance(), world.instance().engine
        await admin.create_queue(NAME, {}, {})
        stale.engine.clock.error_ms = 900
        gate = stale.link.gate(lambda call: call.kind == "range")
        receiving = asyncio.ensure_future(stale.engine.receive(NAME))
        await gate.reached.wait()
        await admin.set_attributes(NAME, {"GroupMaxInFlight": "1"})
        await send(admin, "limited")
        gate.open()
        assert await receiving == []
        return await drain(admin)

    assert worlds.run(play()) == ["limited"]


async def _racing(*bodies, group="a", **attributes):
    """A queue whose limit holds nothing back, a receiver to be stopped, and another process."""
    world = worlds.World()
    slow, other = world.instance(), world.instance()
    limit = '{"limit": 1000, "periodSeconds": 1, "burst": 1000}'
    await other.engine.create_queue(NAME, {"GroupRateLimit": limit, **attributes}, {})
    await send(other.engine, *bodies, group=group)
    return slow, other


async def _stopped(instance, matches, *, applied=False, **options):
    """Start a receive, and stop it at a call. Returns a function that lets it finish."""
    gate = instance.link.gate(matches, applied=applied)
    receiving = asyncio.ensure_future(instance.engine.receive(NAME, **options))
    await gate.reached.wait()

    async def finish():
        gate.open()
        return [each.body for each in await receiving]

    return finish


def test_a_slow_receiver_finds_a_group_that_has_gone_to_the_back():
    async def play():
        slow, other = await _racing("first", "second")
        finish = await _stopped(slow, lambda call: call.kind == "range")
        await pass_ms(3_000)
        await _consume_one(other.engine)
        return await finish()

    assert worlds.run(play()) == ["second"]


def test_a_receiver_finds_a_group_that_has_a_turn_after_the_lanes_have_grown():
    async def play():
        # With two lanes, this group belongs in the second.
        slow, other = await _racing(*map(str, range(10)), group="d")
        await other.engine._context.lanes.double(NAME, 1)
        await pass_ms(10_000)
        slow.engine._context.rng.shuffle = lambda lanes: lanes.sort(reverse=True)
        finish = await _stopped(slow, lambda call: call.kind == "range", applied=True)
        await _consume_one(other.engine)
        return await finish()

    assert worlds.run(play()) == ["1"]


@pytest.mark.parametrize("attributes", [{}, {"MaxInFlight": "5"}])
def test_a_receiver_with_a_permit_leases_a_message_that_was_received_meanwhile(attributes):
    def leases_a_row(call):
        return call.kind == "write" and "l0" in getattr(call.subject, "assign", ())

    async def play():
        slow, other = await _racing("only", **attributes)
        finish_other = await _stopped(other, leases_a_row, visibility_s=0)
        await pass_ms(100)
        finish = await _stopped(slow, leases_a_row)
        await finish_other()
        # If it gave the permit back, it would have hidden the message for nothing.
        slow.link.gate(lambda call: call.kind == "write" and "#h" in call.subject.key.partition)
        return await asyncio.wait_for(finish(), 10)

    assert worlds.run(play()) == ["only"]


async def _send_a_third(engine):
    await send(engine, "third")


async def _consume_one(engine):
    (delivery,) = await engine.receive(NAME)
    await engine.delete(NAME, [delivery.receipt_handle])


@pytest.mark.parametrize("waiting", [[], ["first"], ["first", "second"]])
def test_a_crash_at_any_call_strands_nothing_and_leaves_nothing_behind(waiting):
    async def play(calls):
        world = worlds.World()
        doomed, survivor = world.instance(), world.instance().engine
        await survivor.create_queue(NAME, {"GroupMaxInFlight": "1"}, {})
        await send(survivor, *waiting)
        doomed.link.gate(lambda _: doomed.link.calls > calls)
        work = asyncio.ensure_future((_consume_one if waiting else _send_a_third)(doomed.engine))
        await pass_ms(32_000)
        await send(survivor, "later")
        assert {"later", *waiting[1:]} <= {*await drain(survivor)}
        await pass_ms(32_000)
        await drain(survivor)
        assert not [key for key in world.cloud.items if key.table is Table.VISIBILITY]
        return work.done()

    calls = 0
    while not worlds.run(play(calls)):
        calls += 1
    assert calls >= 4


def test_a_slow_receive_pays_for_every_token_that_came_while_it_was_reading():
    """Under a limit of the whole queue, a receive dates its leases before it reads a group."""

    async def play():
        limit = '{"limit": 1, "periodSeconds": 2, "burst": 2}'
        slow, other = await _racing(*"abcdef", GroupRateLimit=limit, MaxInFlight="100")
        assert len(await other.engine.receive(NAME, limit=10)) == 2
        await pass_ms(2_050)
        gate = slow.link.gate(lambda call: call.kind == "get" and "#h" in call.subject.partition)
        receiving = asyncio.ensure_future(slow.engine.receive(NAME, limit=10))
        await gate.reached.wait()
        await pass_ms(2_050)
        gate.open()
        return len(await receiving), len(await other.engine.receive(NAME, limit=10))

    assert worlds.run(play()) == (2, 0)
