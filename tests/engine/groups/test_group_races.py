"""Races and crashes around a limited group's head and pointer, each forced in one order."""

import asyncio

import pytest

from rowq.engine import Outgoing
from rowq.store import Put, Table
from tests.simulation import world as worlds
from tests.simulation.virtual_time import pass_ms

NAME = "jobs"


async def send(engine, *bodies):
    await engine.send(NAME, [Outgoing(each, group_id="a") for each in bodies], sender_id="test")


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
