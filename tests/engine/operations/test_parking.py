import asyncio

import pytest

from rowq.engine import Outgoing
from rowq.engine.operations.receive_cleanup import MAX_LEASED_IN_PLACE, PASSES_PER_MOVE
from rowq.store import Uncertain
from rowq_cli.cost.billing import Bill, item_bytes
from tests.simulation.script import cast, row_delete, row_update, simulated, transaction
from tests.simulation.virtual_time import pass_ms

HOUR_S = 3_600


async def hold(actor, rows, visibility_s=12 * HOUR_S):
    for _ in range(rows):
        await actor.send("held")
        await actor.receive(visibility_s=visibility_s)


async def crowded(actors):
    """Whatever is received next is parked."""
    world, *actors = await cast(actors)
    await hold(actors[0], MAX_LEASED_IN_PLACE)
    return world, *actors


async def read_units_of_a_receive(world, actor):
    await actor.engine.queue(actor.queue)
    world.cloud.bill = Bill()
    assert await actor.receive() == []
    return world.cloud.bill.read_units


@simulated
async def test_what_an_empty_receive_reads_does_not_grow_with_the_messages_in_flight():
    world, actor = await crowded(1)
    few = await read_units_of_a_receive(world, actor)
    await hold(actor, 300)
    assert await read_units_of_a_receive(world, actor) == few
    assert await actor.counts() == (0, MAX_LEASED_IN_PLACE + 300, 0)


@simulated
async def test_rows_are_parked_once_passing_them_has_cost_as_much():
    world, actor = await cast(1)
    await hold(actor, 60)
    assert await read_units_of_a_receive(world, actor) > 1
    for _ in range(PASSES_PER_MOVE):
        await actor.receive()
    assert await read_units_of_a_receive(world, actor) == 1


@simulated
async def test_a_parked_message_comes_back_on_time_with_its_id_and_count():
    _, actor = await crowded(1)
    await actor.send("a")
    (first,) = await actor.receive(visibility_s=60)
    await pass_ms(59_000)
    assert await actor.receive() == []
    await pass_ms(1_000)
    (second,) = await actor.receive()
    assert second.message_id == first.message_id
    assert second.system_attributes["ApproximateReceiveCount"] == "2"


@pytest.mark.parametrize("seconds", [0, 5])
@simulated
async def test_shortening_a_parked_lease_moves_the_row_back(seconds):
    _, actor = await crowded(1)
    await actor.send("a", "b")
    a, _ = await actor.receive(visibility_s=HOUR_S)
    assert await actor.change(a, seconds) is None
    await pass_ms(seconds * 1000)
    assert await actor.bodies() == ["a"]


@simulated
async def test_a_move_does_not_undo_a_delete_made_since_the_read():
    _, mover, other = await crowded(2)
    await mover.send("a", "b")
    a, b = await mover.receive(visibility_s=HOUR_S)
    async with mover.stopped(mover.change(a, 0), transaction) as change:
        await other.delete(b)
    assert change.result() is None
    await pass_ms(HOUR_S * 1000)
    assert await other.bodies() == ["a"]


@simulated
async def test_a_delete_follows_a_row_that_moves_again_while_it_is_looking():
    _, deleter, mover = await crowded(2)
    await mover.send("a")
    (held,) = await mover.receive(visibility_s=HOUR_S)
    await mover.change(held, 1_800)
    misses = iter([False, True])
    second_try = lambda call: row_delete(call) and next(misses)  # noqa: E731
    async with deleter.stopped(deleter.delete(held), second_try):
        await mover.change(held, 900)
    assert await mover.counts() == (0, MAX_LEASED_IN_PLACE, 0)


@simulated
async def test_a_move_whose_answer_is_lost_is_not_made_again():
    _, mover, other = await crowded(2)
    await mover.send("a")
    (held,) = await mover.receive(visibility_s=HOUR_S)
    lost = Uncertain("The answer was lost.")
    async with mover.stopped(
        mover.change(held, 0), transaction, applied=True, error=lost
    ) as change:
        await other.delete(*await other.receive())
    assert change.result() is None
    assert await other.counts() == (0, MAX_LEASED_IN_PLACE, 0)


@simulated
async def test_a_receiver_finds_a_row_that_a_slow_move_took_from_under_it():
    _, parker, receiver = await crowded(2)
    await parker.send("a")
    move = parker.link.gate(transaction)
    parking = asyncio.ensure_future(parker.receive(visibility_s=2))
    await move.reached.wait()
    await pass_ms(3_000)
    async with receiver.stopped(receiver.bodies(), row_update) as late:
        move.open()
        await parking
    assert late.result() == ["a"]


@pytest.mark.parametrize("batch", [1, 2, 5, 10])
@simulated
async def test_a_row_stays_within_one_write_unit_with_its_leases_and_after_a_move(batch):
    world, actor = await cast(1, queue="q" * 80)
    await hold(actor, MAX_LEASED_IN_PLACE)
    largest = 0
    for size in range(1, 1_100 // batch, 3):
        await actor.engine.send(actor.queue, [Outgoing("x" * size)] * batch, sender_id="k" * 128)
        await actor.receive(visibility_s=0)
        await pass_ms(20_000)
        received = await actor.receive(visibility_s=HOUR_S)
        largest = max(largest, *(item_bytes(*row) for row in world.cloud.rows().items()))
        await actor.delete(*received)
    assert 800 < largest <= 1024
