"""Races and faults around a queue's limits that need one particular order of store calls."""

import asyncio

import pytest

from benchmarks.limited_load import rate_limit
from rowq.store import Table, Uncertain, Update
from tests.simulation.link import DYNAMODB, LOCAL
from tests.simulation.script import QUEUE, Actor, cast, row_update, simulated
from tests.simulation.virtual_time import pass_ms
from tests.simulation.world import World

BACKOFF = '{"initialSeconds": 60, "multiplier": 1, "maximumSeconds": 60}'


def limit_write(call):
    return isinstance(call.subject, Update) and call.subject.key.table is Table.DEDUP


async def send_apart(actor, bodies):
    for body in bodies:
        await actor.send(body)


@simulated
async def test_a_token_taken_for_a_lost_race_is_put_back():
    _, loser, winner = await cast(2, **rate_limit(1, 3_600, burst=2))
    await winner.send("a")
    async with loser.stopped(loser.bodies(), row_update) as lost:
        assert await winner.bodies() == ["a"]
    assert lost.result() == []
    await pass_ms(1_000)
    await send_apart(winner, "bc")
    assert await winner.bodies() == ["b"]


@simulated
async def test_a_late_refund_does_not_add_to_a_bucket_that_has_filled_up_meanwhile():
    _, slow, other = await cast(2, **rate_limit(1, burst=2))
    (sent,) = await other.send("a")
    async with slow.stopped(slow.receive(), row_update):
        await other.engine.cancel_message(QUEUE, sent.message_id)
        await pass_ms(5_000)
        await other.send("b", "c")
        assert await other.bodies() == ["b", "c"]
    await other.send("d")
    assert await other.bodies() == []


@simulated
async def test_a_take_is_not_charged_to_the_past_after_a_refund():
    _, refunder, taker = await cast(2, **rate_limit(1, 10, burst=2))
    (sent,) = await taker.send("a")
    async with refunder.stopped(refunder.receive(), row_update) as refunding:
        await taker.engine.cancel_message(QUEUE, sent.message_id)
        await pass_ms(9_000)
        await send_apart(taker, "bcd")
        gate = taker.link.gate(limit_write)
        taking = asyncio.ensure_future(taker.bodies(limit=1))
        await gate.reached.wait()
    gate.open()
    assert (refunding.result(), await taking, await taker.bodies()) == ([], ["b"], ["c"])
    await pass_ms(5_000)
    assert await taker.bodies() == []


@pytest.mark.parametrize("limit", [rate_limit(1, 3_600), {"MaxInFlight": 1}])
@simulated
async def test_a_take_whose_response_was_lost_is_recognised(limit):
    _, actor = await cast(1, **limit)
    await actor.send("a")
    async with actor.stopped(actor.bodies(), limit_write, applied=True, error=Uncertain("")) as got:
        pass
    assert got.result() == ["a"]


@simulated
async def test_a_permit_outlasts_its_lease_on_a_clock_that_is_ahead():
    world, holder = await cast(1, MaxInFlight=1)
    ahead = Actor(world, skew_ms=990)
    await send_apart(holder, "ab")
    await holder.receive(visibility_s=5)
    await pass_ms(4_500)
    assert await ahead.receive() == []
    await pass_ms(600)
    assert len(await ahead.receive()) == 1


@simulated
async def test_a_lease_that_is_written_late_still_ends_before_its_permit():
    _, slow = await cast(1, MaxInFlight=1)
    await send_apart(slow, "ab")
    async with slow.stopped(slow.receive(visibility_s=5), limit_write, applied=True):
        await pass_ms(10_000)
    await slow.receive()
    assert await slow.counts() == (1, 1, 0)


@simulated
async def test_a_slow_release_does_not_free_the_permit_of_a_later_extension():
    _, releaser, extender = await cast(2, MaxInFlight=1)
    await send_apart(releaser, "ab")
    (held,) = await releaser.receive()
    async with releaser.stopped(releaser.change(held, 0), row_update, applied=True):
        assert await extender.change(held, 10) is None
    assert await extender.receive() == []


@simulated
async def test_an_extension_is_undone_if_a_release_has_given_its_permit_away():
    _, releaser, extender = await cast(2, MaxInFlight=1, RetryBackoff=BACKOFF)
    await send_apart(releaser, "ab")
    (held,) = await releaser.receive()
    async with extender.stopped(extender.change(held, 60), row_update) as extension:
        await releaser.change(held, 0)
        assert await releaser.bodies() == ["b"]
    assert "not available" in str(extension.result())
    assert (await releaser.engine.get_message(QUEUE, held.message_id)).state == "BACKING_OFF"


@simulated
async def test_an_acknowledgement_in_a_transaction_frees_the_permit():
    _, actor = await cast(1, MaxInFlight=1)
    await send_apart(actor, "ab")
    deletes = {QUEUE: [each.receipt_handle for each in await actor.receive()]}
    await actor.engine.transact(sends={}, deletes=deletes, writes=[], sender_id="")
    assert await actor.bodies() == ["b"]


@simulated
async def test_all_of_the_highest_cap_can_be_used_with_its_rows_parked():
    world, actor = await cast(1, MaxInFlight=1_000)
    for _ in range(110):
        await actor.send(*"0123456789")
    held = []
    while deliveries := await actor.receive(visibility_s=600):
        held += deliveries
    assert len(held) == 1_000
    assert any("." in key.sort for key in world.cloud.rows())
    await actor.delete(*held[-3:])
    await actor.change(held[-4], 0)
    assert len(await actor.receive()) == 4


@simulated
async def test_raising_a_cap_that_earlier_leases_had_filled_counts_all_of_them():
    _, actor = await cast(1)
    await send_apart(actor, "abcdefgh")
    await actor.receive(4)
    for cap, deliveries in [(2, 0), (5, 1)]:
        await actor.engine.set_attributes(QUEUE, {"MaxInFlight": str(cap)})
        assert sum([len(await actor.receive(1)) for _ in range(3)]) == deliveries


@simulated
async def test_an_earlier_lease_cannot_start_again_once_it_has_ended():
    _, actor = await cast(1, RetryBackoff=BACKOFF)
    await send_apart(actor, "ab")
    (ended,) = await actor.receive(1, visibility_s=1)
    await actor.engine.set_attributes(QUEUE, {"MaxInFlight": "1"})
    await pass_ms(2_000)
    assert await actor.bodies() == ["b"]
    assert "not available" in str(await actor.change(ended, 30))


@pytest.mark.parametrize("limit", [rate_limit(1, 60), {"MaxInFlight": 1}], ids=["rate", "cap"])
@simulated
async def test_a_limit_that_a_wrong_clock_used_up_does_not_stop_the_queue(limit):
    world, actor = await cast(1, **limit)
    await send_apart(actor, "ab")
    await Actor(world, skew_ms=3_600_000).receive(1)
    assert await actor.bodies() == ["b"]


@pytest.mark.parametrize("limit", [rate_limit(1, 60), {"MaxInFlight": 1}], ids=["rate", "cap"])
@pytest.mark.parametrize(("traits", "most_calls"), [(LOCAL, 8), (DYNAMODB, 3 * 26)])
@simulated
async def test_a_held_back_long_poll_does_not_spin(limit, traits, most_calls):
    """On a shared store it polls as often as on an empty queue, with one more read each time."""
    _, actor = await cast(1, world=World(traits=traits), **limit)
    await send_apart(actor, "ab")
    await actor.receive()
    calls = actor.link.calls
    assert await actor.receive(wait_s=20) == []
    assert actor.link.calls - calls <= most_calls
