"""One engine on a real store, with a clock that a test moves."""

import json
from random import Random

import pytest

from rowq.engine import Engine, Outgoing
from rowq.engine.base.clock import ManualClock

SECOND, MINUTE, HOUR, DAY = 1_000, 60_000, 3_600_000, 86_400_000

both_kinds = pytest.mark.parametrize("kind", ["", ".fifo"], ids=["standard", "fifo"])


class Site:
    def __init__(self, store, kind="", clock=None):
        self.store, self.kind, self.name = store, kind, f"jobs{kind}"
        self.clock = clock or ManualClock(1_800_000_000_000)
        self._starts = 0
        self.restart()

    def restart(self):
        self._starts += 1
        self.engine = Engine(self.store, clock=self.clock, rng=Random(self._starts))

    async def create(self, name=None, *, max_receives=None, **attributes):
        if self.kind:
            attributes |= {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
        if max_receives:
            await self.create(f"dead{self.kind}")
            arn = f"arn:aws:sqs:us-east-1:000000000000:dead{self.kind}"
            policy = {"deadLetterTargetArn": arn, "maxReceiveCount": max_receives}
            attributes["RedrivePolicy"] = json.dumps(policy)
        settings = {key: str(value) for key, value in attributes.items()}
        await self.engine.create_queue(name or self.name, settings, {})
        return self

    async def send(self, *bodies, group="g", **options):
        group_id = group if self.kind else None
        messages = [Outgoing(body, group_id=group_id, **options) for body in bodies]
        return await self.engine.send(self.name, messages, sender_id="test")

    async def receive(self, limit=10, name=None, **options):
        return await self.engine.receive(name or self.name, limit=limit, **options)

    async def bodies(self, limit=10, **options):
        return [each.body for each in await self.receive(limit, **options)]

    async def delete(self, deliveries, name=None, **options):
        handles = [each.receipt_handle for each in deliveries]
        return await self.engine.delete(name or self.name, handles, **options)

    async def change(self, deliveries, seconds):
        changes = [(each.receipt_handle, seconds) for each in deliveries]
        assert not any(await self.engine.change_visibility(self.name, changes))

    async def drain(self, name=None):
        bodies = []
        while deliveries := await self.receive(name=name):
            bodies += [each.body for each in deliveries]
            await self.delete(deliveries, name)
        return bodies

    async def run_jobs(self):
        await self.engine.maintenance.inspect_queues(self.clock.now_ms() + MINUTE)
        await self.engine.maintenance.run_requested(self.clock.now_ms() + MINUTE)
