"""Tasks that move or cancel messages while consumers and senders go on."""

import asyncio
import json

from rowq.engine import Order, Status
from rowq.engine.tasks.task import Kind
from tests.simulation.script import QUEUE, cast, simulated
from tests.simulation.virtual_time import pass_ms

FLOOD = Order(pattern=json.dumps({"body": ["flood"]}), kind=Kind.CANCEL)


async def flooded(actors, messages):
    world, *others = await cast(actors)
    world.cloud.lift_limits()
    for _ in range(messages // 10):
        await others[0].send(*["flood"] * 10)
    await pass_ms(2_000)
    return world, *others


@simulated
async def test_a_cancel_task_gets_ahead_of_consumers_that_take_the_same_messages():
    _, runner, *consumers = await flooded(5, 3_000)
    consumed = []

    async def consume(actor):
        while deliveries := await actor.receive(2):
            consumed.extend(deliveries)
            await actor.delete(*deliveries)

    task = await runner.engine.moves.start(QUEUE, FLOOD)
    advancing = runner.engine.moves.advance(QUEUE, task.id, for_ms=600_000)
    task, *_ = await asyncio.gather(advancing, *map(consume, consumers))
    assert (task.status, task.moved + len(consumed)) == (Status.COMPLETED, 3_000)
    assert task.moved > len(consumed)


@simulated
async def test_a_cancel_task_ends_although_the_flood_goes_on():
    _, runner, sender = await flooded(2, 500)
    task = await runner.engine.moves.start(QUEUE, FLOOD)
    await pass_ms(10)
    advancing = asyncio.ensure_future(runner.engine.moves.advance(QUEUE, task.id, for_ms=60_000))
    while not advancing.done():
        await sender.send(*["flood"] * 10)
    assert (advancing.result().status, advancing.result().moved) == (Status.COMPLETED, 500)


@simulated
async def test_the_cost_of_cancelling_a_message_does_not_grow_with_the_flood():
    costs = []
    for messages in (400, 4_000):
        world, runner = await flooded(1, messages)
        task = await runner.engine.moves.start(QUEUE, FLOOD)
        before = world.cloud.bill.total
        await runner.engine.moves.advance(QUEUE, task.id, for_ms=600_000)
        costs.append((world.cloud.bill.total - before) / messages)
    assert 0 < costs[1] <= 1.2 * costs[0] < 1
