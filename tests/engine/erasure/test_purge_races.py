"""A receive that began before its queue was purged or deleted, and finds the bodies erased."""

import pytest

from tests.simulation.script import cast, simulated

FIFO = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}


@pytest.mark.parametrize("action", ["purge", "delete_queue"])
@pytest.mark.parametrize(("name", "attributes"), [("jobs", {}), ("jobs.fifo", FIFO)])
@simulated
async def test_it_returns_nothing_instead_of_failing(name, attributes, action):
    world, receiver, admin = await cast(2, queue=name, **attributes)
    await admin.send("x" * 500_000, group_id="a" if attributes else None)

    async with receiver.stopped(receiver.bodies(), lambda call: call.kind == "get_blob") as task:
        await getattr(admin.engine, action)(name)
        [blob] = world.cloud.blobs
        world.cloud.delete_blob(blob)

    assert task.result() == []
