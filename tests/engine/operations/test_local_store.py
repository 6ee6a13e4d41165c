"""What an operation asks of a local store, where each sync and each lost race costs time."""

import asyncio
from unittest import mock

import pytest

from tests.engine.site import Site, both_kinds


def counting_writes(store):
    """Each call waits for one sync, on a store that has a disk."""
    return mock.patch.object(store, "_write_all", wraps=store._write_all)


@both_kinds
async def test_a_send_a_receive_and_a_delete_each_wait_for_one_sync(memory, kind):
    site = await Site(memory, kind).create()
    await site.send("first")
    await site.drain()
    with counting_writes(memory) as writes:
        await site.send("second")
        assert await site.drain() == ["second"]
    assert writes.call_count == 3


@both_kinds
@pytest.mark.parametrize("size", [200, 65536])
async def test_concurrent_receivers_lose_no_races(memory, kind, size):
    site = await Site(memory, kind).create()
    for number in range(8):
        await site.send(str(number) * size, group=str(number))
    with counting_writes(memory) as writes:
        received = await asyncio.gather(*(site.bodies(1) for _ in range(8)))
    assert sorted(received) == [[str(number) * size] for number in range(8)]
    assert writes.call_count == 8
