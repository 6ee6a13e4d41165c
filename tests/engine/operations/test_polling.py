import asyncio

import pytest

from rowq.engine import Order
from tests.simulation import world as worlds
from tests.simulation.link import DYNAMODB
from tests.simulation.script import cast, range_read, simulated
from tests.simulation.virtual_time import pass_ms, true_ms


def alone():
    return worlds.World(traits=DYNAMODB._replace(shared=False))


@simulated
async def test_an_empty_poll_of_twenty_seconds_reads_the_timeline_at_most_25_times():
    _, actor = await cast(1)
    reads = []
    actor.link.gate(lambda call: range_read(call) and reads.append(call))
    started_ms = true_ms()
    assert await actor.receive(wait_s=20) == []
    assert len(reads) <= 25
    assert 19_999 <= true_ms() - started_ms < 20_100


@pytest.mark.parametrize("after_ms", [10, 3_333, 12_345])
@simulated
async def test_a_poll_sees_within_a_second_what_another_instance_sends(after_ms):
    _, poller, sender = await cast(2)
    poll = asyncio.create_task(poller.bodies(wait_s=20))
    await pass_ms(after_ms)
    await sender.send("a")
    assert await asyncio.wait_for(poll, 1) == ["a"]


@simulated
async def test_one_send_to_many_polls_wakes_few_of_them():
    _, actor = await cast(1, world=alone())
    polls = [asyncio.create_task(actor.bodies(wait_s=20)) for _ in range(100)]
    await pass_ms(500)
    calls = actor.link.calls
    await actor.send("a")
    await pass_ms(100)
    assert [poll.result() for poll in polls if poll.done()] == [["a"]]
    assert actor.link.calls - calls == 4


@simulated
async def test_a_poll_that_gives_up_passes_on_what_is_about_to_fall_due():
    _, actor = await cast(1, world=alone())
    short, long = (asyncio.create_task(actor.bodies(wait_s=wait_s)) for wait_s in (2, 20))
    await pass_ms(500)
    await actor.send("a", delay_s=5)
    assert await short == []
    assert await asyncio.wait_for(long, 3.6) == ["a"]


@simulated
async def test_a_poll_ends_on_time_although_the_clock_is_set_back():
    _, actor = await cast(1, world=alone())
    poll = asyncio.create_task(actor.bodies(wait_s=20))
    await pass_ms(500)
    actor.engine.clock.skew_ms -= 3_600_000
    assert await asyncio.wait_for(poll, 20) == []


@pytest.mark.parametrize("way", ["delete", "cancel", "dead letter", "redrive", "resume"])
@simulated
async def test_a_lone_servers_poll_is_woken_by_whatever_frees_a_message(way):
    fifo = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
    policy = '{"deadLetterTargetArn": "arn:aws:sqs:::dead.fifo", "maxReceiveCount": 1}'
    _, actor = await cast(1, world=alone(), queue="dead.fifo", **fifo)
    engine, actor.queue = actor.engine, "jobs.fifo"
    backoff = '{"initialSeconds": 60, "multiplier": 1, "maximumSeconds": 60}'
    extra = {"RetryBackoff": backoff} if way == "cancel" else {"RedrivePolicy": policy}
    await engine.create_queue(actor.queue, fifo | extra, {})
    await actor.send(*("a" if way == "redrive" else "ab"), group_id="g")
    (first,) = await actor.receive(limit=1, visibility_s=60 if way == "delete" else 0)
    if way == "redrive":
        await actor.receive()
    elif way == "resume":
        await engine.set_attributes(actor.queue, {"Paused": "true"})
    watched = "dead.fifo" if way == "dead letter" else actor.queue
    poll = asyncio.create_task(engine.receive(watched, wait_s=20))
    await pass_ms(500)
    assert not poll.done()
    if way == "delete":
        await actor.delete(first)
    elif way == "cancel":
        await engine.cancel_message(actor.queue, first.message_id)
    elif way == "dead letter":
        await actor.receive()
    elif way == "redrive":
        task = await engine.moves.start("dead.fifo", Order())
        await engine.moves.advance("dead.fifo", task.id, for_ms=1_000)
    else:
        await engine.set_attributes(actor.queue, {"Paused": "false"})
    assert len(await asyncio.wait_for(poll, 0.5)) == 1


@simulated
async def test_a_poll_whose_caller_has_gone_leaves_the_message_to_the_next():
    _, actor = await cast(1, world=alone())
    gone = asyncio.Event()
    first = asyncio.create_task(actor.bodies(wait_s=20, on_disconnect=gone.wait))
    second = asyncio.create_task(actor.bodies(wait_s=20))
    await pass_ms(500)
    gone.set()
    await actor.send("a")
    assert await asyncio.wait_for(asyncio.gather(first, second), 1) == [[], ["a"]]
