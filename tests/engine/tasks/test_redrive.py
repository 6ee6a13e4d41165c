"""Dead-lettering and redrive, with a crash at every store call in turn."""

import asyncio
import json
from itertools import count

import pytest

from rowq.engine import Order, Status
from rowq.engine.core.iteration import CHUNK_ENTRIES
from tests.simulation.script import Actor, cast, simulated, transaction

BODIES = ["small", "item" * 1_000, "blob" * 10_000]
both_kinds = pytest.mark.parametrize("suffix", ["", ".fifo"])


async def spent(suffix):
    """A world in which the next receive will find that each body has had its one delivery."""
    kind = {"FifoQueue": "true", "ContentBasedDeduplication": "true"} if suffix else {}
    world, dead = await cast(1, queue=f"dead{suffix}", **kind)
    policy = json.dumps(
        {"deadLetterTargetArn": f"arn:aws:sqs:::{dead.queue}", "maxReceiveCount": 1}
    )
    _, source = await cast(1, world=world, queue=f"jobs{suffix}", RedrivePolicy=policy, **kind)
    for body in BODIES:
        await source.send(body, group_id="g" if suffix else None)
    assert await source.bodies(visibility_s=0) == BODIES
    return world, source, dead


async def held(actor):
    return [each.body for each in (await actor.engine.peek(actor.queue)).messages]


async def crashes(actor, call, after_calls):
    """Whether the call got as far as the crash."""
    calls = count(1)
    gate = actor.link.gate(lambda _: next(calls) == after_calls, applied=True)
    ends = [asyncio.ensure_future(each) for each in (call, gate.reached.wait())]
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    actor.link.crashed.set_result(None)
    for end in ends:
        end.cancel()
    return gate.reached.is_set()


@both_kinds
@simulated
async def test_a_crash_leaves_a_dead_letter_in_exactly_one_queue(suffix):
    for calls in count(1):
        world, source, dead = await spent(suffix)
        crashing = Actor(world, source.queue)
        crashed = await crashes(crashing, crashing.receive(), calls)
        assert sorted(await held(source) + await held(dead)) == sorted(BODIES)
        if not crashed:
            break
    assert calls > 8
    assert await held(source) == []


@both_kinds
@simulated
async def test_a_task_that_is_taken_up_after_a_crash_moves_each_message_once_and_in_order(suffix):
    for calls in count(1):
        world, source, dead = await spent(suffix)
        await source.receive()
        arrived = await held(dead)
        task = await dead.engine.moves.start(dead.queue, Order(per_second=2))
        crashing = Actor(world, dead.queue)
        advance = crashing.engine.moves.advance(dead.queue, task.id, for_ms=60_000)
        crashed = await crashes(crashing, advance, calls)
        task = await dead.engine.moves.advance(dead.queue, task.id, for_ms=60_000)
        assert (task.status, task.moved) == (Status.COMPLETED, len(BODIES))
        assert (await held(source), await held(dead)) == (arrived, [])
        if not crashed:
            break
    assert calls > 8
    assert arrived == BODIES or not suffix


@both_kinds
@simulated
async def test_a_batch_is_not_moved_once_its_task_has_been_cancelled(suffix):
    world, source, dead = await spent(suffix)
    await source.receive()
    task = await dead.engine.moves.start(dead.queue, Order())
    runner = Actor(world, dead.queue)
    advance = runner.engine.moves.advance(dead.queue, task.id, for_ms=60_000)
    async with runner.stopped(advance, transaction) as running:
        await dead.engine.moves.cancel(dead.queue, task.id)
    assert (running.result().status, await held(source)) == (Status.CANCELLED, [])


@both_kinds
@simulated
async def test_a_message_stays_if_the_target_is_deleted_while_its_body_is_read(suffix):
    _, source, dead = await spent(suffix)
    async with source.stopped(source.receive(), lambda call: call.kind == "get_blob"):
        await dead.engine.delete_queue(dead.queue)
    assert BODIES[-1] in await held(source)


@simulated
async def test_a_group_is_not_overtaken_when_the_lease_that_blocks_it_ends_during_the_task():
    _, source, dead = await spent(".fifo")
    for batch in range(CHUNK_ENTRIES // 5):
        await dead.send(*(f"{batch}.{number}" for number in range(10)), group_id="g")
    (first,) = await dead.receive(limit=1)
    task = await dead.engine.moves.start(dead.queue, Order(destination=source.queue))
    await dead.engine.moves.advance(dead.queue, task.id, for_ms=0)
    await dead.change(first, 0)
    task = await dead.engine.moves.advance(dead.queue, task.id, for_ms=60_000)
    assert (task.status, task.moved) == (Status.COMPLETED, 0)


@both_kinds
@simulated
async def test_a_queue_that_is_its_own_dead_letter_queue_delivers_as_usual(suffix):
    kind = {"FifoQueue": "true", "ContentBasedDeduplication": "true"} if suffix else {}
    _, actor = await cast(1, queue=f"jobs{suffix}", **kind)
    policy = {"deadLetterTargetArn": f"arn:aws:sqs:::{actor.queue}", "maxReceiveCount": 1}
    await actor.engine.set_attributes(actor.queue, {"RedrivePolicy": json.dumps(policy)})
    await actor.send("a", "b", "c", group_id="g" if suffix else None)
    for _ in range(4):
        assert await actor.bodies(visibility_s=0) == ["a", "b", "c"]


@both_kinds
@simulated
async def test_a_message_keeps_its_id_and_its_count_down_a_chain_of_dead_letter_queues(suffix):
    world, source, dead = await spent(suffix)
    sent = {each.message_id for each in (await source.engine.peek(source.queue)).messages}
    kind = {"FifoQueue": "true"} if suffix else {}
    _, last = await cast(1, world=world, queue=f"last{suffix}", **kind)
    policy = {"deadLetterTargetArn": f"arn:aws:sqs:::{last.queue}", "maxReceiveCount": 1}
    await dead.engine.set_attributes(dead.queue, {"RedrivePolicy": json.dumps(policy)})
    assert await source.receive() == []
    assert len(await dead.receive(visibility_s=0)) == len(BODIES)
    assert await dead.receive() == []
    arrived = [await last.engine.get_message(last.queue, message_id) for message_id in sent]
    assert sorted((each.body, each.receives) for each in arrived) == [
        (b, 2) for b in sorted(BODIES)
    ]
