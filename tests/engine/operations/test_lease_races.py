"""Each test stops one instance at a store call, and lets another get in first."""

from rowq.engine.base.errors import InvalidParameterValue
from rowq.store import Uncertain
from tests.simulation.script import Actor, cast, row_put, row_update, simulated
from tests.simulation.virtual_time import pass_ms

LOST = Uncertain("The answer was lost.")


@simulated
async def test_the_loser_of_a_race_takes_the_next_message():
    _, slow, fast = await cast(2)
    await fast.send("first")
    await fast.send("second")
    async with slow.stopped(slow.bodies(limit=1), row_update) as losing:
        assert await fast.bodies(limit=1) == ["first"]
    assert losing.result() == ["second"]


@simulated
async def test_the_loser_of_a_race_takes_what_is_left_of_the_row():
    _, slow, fast = await cast(2)
    await fast.send("a", "b", "c")
    async with slow.stopped(slow.bodies(), row_update) as losing:
        assert await fast.bodies(limit=1) == ["a"]
    assert losing.result() == ["b", "c"]


@simulated
async def test_a_message_deleted_since_the_read_is_not_leased():
    _, slow, fast = await cast(2)
    await fast.send("a", "b")
    async with slow.stopped(slow.bodies(limit=1), row_update) as late:
        await fast.delete(*await fast.receive(limit=1))
    assert late.result() == ["b"]


@simulated
async def test_a_lease_extended_since_the_read_is_not_taken():
    _, slow, holder = await cast(2)
    await holder.send("a")
    (held,) = await holder.receive(visibility_s=1)
    await pass_ms(1_500)
    async with slow.stopped(slow.bodies(), row_update) as late:
        assert await holder.change(held, 60) is None
    assert late.result() == []


@simulated
async def test_a_delivery_made_and_released_since_the_read_is_counted():
    _, slow, fast = await cast(2)
    await fast.send("a")
    await fast.receive(visibility_s=0)
    async with slow.stopped(slow.receive(), row_update) as late:
        await fast.receive(visibility_s=0)
    assert late.result()[0].system_attributes["ApproximateReceiveCount"] == "3"


@simulated
async def test_a_superseded_handle_deletes_but_cannot_change_the_newer_lease():
    _, old, new = await cast(2)
    await old.send("a")
    (superseded,) = await old.receive(visibility_s=0)
    await new.receive(visibility_s=60)
    assert isinstance(await old.change(superseded, 0), InvalidParameterValue)
    assert await new.counts() == (0, 1, 0)
    assert await old.delete(superseded) == [None]
    assert await new.counts() == (0, 0, 0)


@simulated
async def test_a_repeated_lease_recognises_its_own_token():
    _, receiver = await cast(1)
    await receiver.send("a")
    async with receiver.stopped(receiver.receive(), row_update, applied=True, error=LOST) as call:
        pass
    assert [each.system_attributes["ApproximateReceiveCount"] for each in call.result()] == ["1"]


@simulated
async def test_a_put_whose_answer_is_lost_does_not_bring_back_a_deleted_message():
    _, sender, receiver = await cast(2)
    async with sender.stopped(sender.send("a"), row_put, applied=True, error=LOST) as send:
        (first,) = await receiver.receive()
        await receiver.delete(first)
    (second,) = await receiver.receive()
    assert second.message_id == send.result()[0].message_id != first.message_id


@simulated
async def test_what_a_fast_clock_sends_or_releases_is_available_at_once_to_a_slow_one():
    world, slow = await cast(1)
    fast = Actor(world, skew_ms=990)
    await fast.send("a")
    (held,) = await slow.receive()
    await fast.change(held, 0)
    assert await slow.bodies() == ["a"]


@simulated
async def test_a_receive_leases_no_more_than_one_answer_can_carry():
    _, actor = await cast(1)
    for letter in "abc":
        await actor.send(letter * 500_000)
    assert [body[0] for body in await actor.bodies()] == ["a", "b"]
    assert await actor.counts() == (1, 2, 0)
