"""Calls that must end, and end cheaply, whatever has been left lying about."""

import asyncio

import pytest

from rowq.engine.base.errors import MessageNotFound, TryAgain
from tests.simulation import world as worlds
from tests.simulation.link import DYNAMODB
from tests.simulation.script import cast, range_read, simulated
from tests.simulation.virtual_time import pass_ms

FIFO = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}


@simulated
async def test_looking_for_a_message_ends_if_its_log_is_trimmed_meanwhile():
    world = worlds.World(traits=DYNAMODB._replace(deletes_are_cheap=True))
    _, looker, worker = await cast(2, world=world, queue="jobs.fifo", **FIFO)
    (first,) = await worker.send("a", group_id="g")
    await worker.send("b", group_id="g")
    looking = asyncio.wait_for(looker.engine.get_message(looker.queue, first.message_id), 5)
    async with looker.stopped(looking, range_read) as looked:
        await worker.delete(*await worker.receive(limit=1))
    assert isinstance(looked.exception(), MessageNotFound | TryAgain)


@simulated
async def test_listing_queues_passes_expired_ones_in_few_reads():
    _, actor = await cast(1, queue="z")
    for number in range(100):
        await actor.engine.create_queue(f"reply-{number}", {"IdleExpirySeconds": "60"}, {})
    await pass_ms(120_000)
    calls = actor.link.calls
    assert await actor.engine.list_queues("", after="", limit=1) == ["z"]
    assert actor.link.calls - calls <= 5


@pytest.mark.parametrize(
    ("queue", "attributes"), [("jobs", {"DeduplicationWindowSeconds": 60}), ("jobs.fifo", FIFO)]
)
@simulated
async def test_a_large_duplicate_leaves_no_body_behind(queue, attributes):
    _, actor = await cast(1, queue=queue, **attributes)
    blobs = []
    actor.link.gate(lambda call: call.kind == "put_blob" and blobs.append(call))
    for _ in range(3):
        await actor.send("x" * 100_000, group_id="g", deduplication_id="once")
    assert len(blobs) == 1
