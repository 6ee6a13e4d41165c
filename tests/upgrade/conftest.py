"""The last release and today's code, on the same tables and the same clock."""

from random import Random
from types import SimpleNamespace

import pytest

from rowq.jobs import Host, background_jobs
from rowq.store.payloads.s3 import S3Payloads
from rowq.store.resources import Resources, create_resources
from tests.upgrade.release import import_modules, load_release

PREFIX = "upgrade"


class Version:
    """One version's engine. Its errors and values are that version's own classes."""

    def __init__(self, modules, session, clock, seed):
        self.modules = modules
        self.store = modules.dynamodb.DynamoStore(
            modules.resources.Resources.named(PREFIX), session
        )
        self.session = session
        self.payloads = S3Payloads(Resources.named(PREFIX).bucket, session)
        self.engine = modules.engine.Engine(self.store, clock=clock, rng=Random(seed))

    async def create(self, name, **attributes):
        if name.endswith(".fifo"):
            attributes |= {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
        await self.engine.create_queue(name, {k: str(v) for k, v in attributes.items()}, {})

    async def send(self, name, *bodies, **options):
        """Returns the ids. In a FIFO queue the bodies share one group, unless another is named."""
        if name.endswith(".fifo"):
            options.setdefault("group_id", "group")
        messages = [self.modules.engine.Outgoing(body, **options) for body in bodies]
        return [each.message_id for each in await self.engine.send(name, messages, sender_id="me")]

    async def delete(self, name, deliveries):
        refusals = await self.engine.delete(name, [each.receipt_handle for each in deliveries])
        assert refusals == [None] * len(deliveries)

    async def run_jobs(self):
        """Only today's code has them."""
        until_ms = self.engine.clock.now_ms() + 50_000
        for job in background_jobs(self.engine, Host(watch_task=None, payloads=self.payloads)):
            if job.name != "moves":
                await job.run(until_ms)
        assert self.engine.errors.total == 0

    async def drain(self, name):
        bodies = []
        while deliveries := await self.engine.receive(name, limit=10):
            await self.delete(name, deliveries)
            bodies += [each.body for each in deliveries]
        return bodies


@pytest.fixture(scope="session")
def released_modules(tmp_path_factory):
    return load_release(tmp_path_factory.mktemp("release"))


@pytest.fixture
async def versions(released_modules, moto_session, clock):
    create_resources(Resources.named(PREFIX), moto_session)
    old = Version(released_modules, moto_session, clock, seed=1)
    new = Version(import_modules(), moto_session, clock, seed=2)
    yield SimpleNamespace(old=old, new=new)
    await old.store.close()
    await new.store.close()


@pytest.fixture(params=["old then new", "new then old"])
def pair(request, versions):
    """Both orders: an upgrade, and a rollback or a client that is not yet upgraded."""
    return [getattr(versions, name) for name in request.param.split(" then ")]


@pytest.fixture(params=["jobs", "jobs.fifo"])
def name(request):
    return request.param
