"""A cloud, the instances of the engine that share it, and the history of what they answered."""

import asyncio
from contextlib import asynccontextmanager, suppress
from functools import partial
from random import Random
from typing import NamedTuple

from rowq.engine import Engine
from rowq.engine.base.errors import QueueError, TryAgain
from rowq.store import StoreError
from tests.simulation.cloud import Cloud
from tests.simulation.history import History, Operation
from tests.simulation.link import DYNAMODB, Faults, Link, current_operation, note
from tests.simulation.virtual_time import SkewedClock, VirtualLoop, pass_ms, true_ms


class Instance(NamedTuple):
    engine: Engine
    link: Link


def run(coroutine):
    """Run on virtual time, and drop whatever a crash has left hanging."""
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        # `runner.run` would format the result, a whole history, as it restores its signal handler.
        return runner.get_loop().run_until_complete(coroutine)


class World:
    def __init__(self, seed=0, *, cloud=None, faults=None, skew_ms=0, traits=DYNAMODB):
        self.rng = Random(seed)
        self.cloud = cloud or Cloud()
        self.faults = faults or Faults()
        self.history = History(skew_ms)
        self._traits = traits
        # Keeps the tasks of crashed instances from the garbage collector, which would warn.
        self._links = []
        self._feeding = asyncio.Lock()

    def instance(self, *, skew_ms=None, faults=None):
        if skew_ms is None:
            skew_ms = self.rng.choice([0, self.rng.random(), 1]) * self.history.skew_ms
        link = Link(self.cloud, faults or self.faults, Random(self.rng.random()), self._traits)
        self._links.append(link)
        clock, rng = SkewedClock(skew_ms), Random(self.rng.random())
        report = partial(note, "reports")
        engine = Engine(link, clock=clock, rng=rng, stream_counts=True, on_background_error=report)
        return Instance(engine, link)

    async def record(self, instance, kind, queue, call, **asked):
        """Await an engine call, until it ends or its instance crashes."""
        operation = Operation(kind, queue, asked, true_ms())
        self.history.operations.append(operation)
        token = current_operation.set(operation)
        task = asyncio.ensure_future(call)
        current_operation.reset(token)
        await asyncio.wait([task, instance.link.crashed], return_when=asyncio.FIRST_COMPLETED)
        operation.end = true_ms()
        if task.done():
            try:
                operation.answer, operation.succeeded = task.result(), True
            except (QueueError, StoreError, TryAgain) as error:
                operation.error = error
        return operation

    async def feed_counters(self, *, every_ms=5_000, repeats=0.0, late=0.0):
        """The stream's function, for ever. A batch may come twice, or wait for the next turn."""
        engine = self._stream_engine()
        while True:
            await pass_ms(every_ms)
            if self.cloud.stream and self.rng.random() >= late:
                batch, self.cloud.stream = self.cloud.stream, []
                async with self._feeding:
                    for _ in range(2 if self.rng.random() < repeats else 1):
                        with suppress(StoreError):
                            await engine.count_changes(batch)

    @asynccontextmanager
    async def streaming(self, **options):
        """Feed the counters beside the block. A batch that has been taken is fed to its end."""
        stream = asyncio.create_task(self.feed_counters(**options))
        yield
        async with self._feeding:
            stream.cancel()

    async def catch_up_stream(self):
        batch, self.cloud.stream = self.cloud.stream, []
        await self._stream_engine().count_changes(batch)

    def _stream_engine(self):
        return Engine(Link(self.cloud, Faults(), Random(0)), clock=SkewedClock(), rng=Random(0))
