"""A queue on the simulation's cloud, whose counters catch up when a test says so."""

import asyncio
from random import Random

import pytest

from rowq.engine import Engine, Outgoing
from rowq.store import Delete
from rowq_cli.cost.billing import Bill
from tests.simulation.virtual_time import SkewedClock
from tests.simulation.world import World


class CountedQueue:
    def __init__(self, name, feed):
        self.name, self.sent = name, 0
        self.world = World()
        self.cloud = self.world.cloud
        self.cloud.lift_limits()
        self.engine, link = self.world.instance()
        self._is_stream_fed = feed == "stream"
        if not self._is_stream_fed:
            self.engine = Engine(link, clock=SkewedClock(), rng=Random(0))

    @classmethod
    async def open(cls, name, feed="stream", **attributes):
        site = cls(name, feed)
        if name.endswith(".fifo"):
            attributes |= {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
        await site.engine.create_queue(name, {k: str(v) for k, v in attributes.items()}, {})
        return site

    async def send(self, messages, *, group=None, **options):
        """In tens. In a FIFO queue each ten is a group of its own, unless `group` names one."""
        ids = []
        for start in range(0, messages, 10):
            group_id = (group or f"g{self.sent}") if self.name.endswith(".fifo") else None
            numbers = range(self.sent, self.sent + min(10, messages - start))
            self.sent = numbers.stop
            batch = [Outgoing(str(n), group_id=group_id, **options) for n in numbers]
            ids += [
                each.message_id for each in await self.engine.send(self.name, batch, sender_id="me")
            ]
        return ids

    async def receive(self, messages, visibility_s):
        handles = []
        while len(handles) < messages:
            received = await self.engine.receive(self.name, limit=10, visibility_s=visibility_s)
            assert received
            handles += [each.receipt_handle for each in received]
        return handles

    async def extend(self, handles, seconds):
        changes = [(handle, seconds) for handle in handles]
        await asyncio.gather(
            *[self.engine.change_visibility(self.name, changes[n : n + 10]) for n in tens(handles)]
        )

    async def delete(self, handles):
        for start in tens(handles):
            await self.engine.delete(self.name, handles[start : start + 10])

    async def catch_up(self, times=1):
        batch, self.cloud.stream = self.cloud.stream, []
        await (
            self.engine.count_changes(batch * times)
            if self._is_stream_fed
            else self.engine.run_maintenance()
        )

    async def forget_what_is_new(self):
        """Leave only the counters that release 0.1.0 kept."""
        await self.catch_up()
        for key in list(self.cloud.items):
            if key.partition.endswith(("#leased", "#shifts", "#notes", "#seconds")):
                await self.engine.store.write(Delete(key))

    async def counts(self):
        await self.catch_up()
        self.cloud.bill = Bill()
        return tuple((await self.engine.counts(self.name))[:3])

    async def expect(self, *true):
        assert await self.counts() == pytest.approx(true, abs=max(100, 0.05 * sum(true)))


def tens(entries):
    return range(0, len(entries), 10)
