"""Lambda, on virtual time: the stream trigger, the tick, pumps, and consumers' functions."""

import asyncio
import json
import traceback
from collections import defaultdict
from random import Random
from typing import NamedTuple

from rowq import Defer, Reject
from rowq.engine import Engine, Outgoing
from rowq.engine.base.errors import TryAgain
from rowq.pump.consumers import Consumer, Consumers
from rowq.pump.failures import FunctionFailed, from_error_payload
from rowq.pump.interfaces import NotInvoked, OutcomeUnknown, Response
from rowq.pump.run import PumpRun
from rowq.pump.settings import Settings
from rowq.pump.starter import PumpStarter
from rowq.store import StoreError
from tests.simulation.link import Faults, Link
from tests.simulation.virtual_time import SkewedClock, pass_ms, true_ms
from tests.simulation.world import World

STREAM_MS = 250
START_MS = 50
PUMP_MS = 900_000


def arn(queue):
    return f"arn:aws:sqs:eu-west-1:123456789012:{queue}"


class Call(NamedTuple):
    at_ms: float
    event: dict
    size_bytes: int

    @property
    def bodies(self):
        return [record["body"] for record in self.event["Records"]]

    @property
    def receives(self):
        records = self.event["Records"]
        return [int(record["attributes"]["ApproximateReceiveCount"]) for record in records]


class Function:
    """`handle` is given each call as it ends, and returns the answer: bytes, or a value."""

    def __init__(self, handle, takes_ms):
        self.handle = handle or (lambda call: None)
        self.takes_ms = takes_ms
        self.reserved = None
        self.missing = self.loses_answers = False
        self.calls = []
        self.refusals = self.running = self.most_running = 0

    @property
    def bodies(self):
        return [body for call in self.calls for body in call.bodies]

    def start(self, event):
        if self.missing or (self.reserved is not None and self.running >= self.reserved):
            self.refusals += 1
            raise NotInvoked("Not now.", permanent=self.missing)
        self.calls.append(Call(true_ms(), json.loads(event), len(event)))
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        return asyncio.create_task(self._run(self.calls[-1]))

    async def _run(self, call):
        await pass_ms(self.takes_ms(call) if callable(self.takes_ms) else self.takes_ms)
        self.running -= 1
        try:
            answer = self.handle(call)
        except (RuntimeError, Defer, Reject) as error:
            # This is the form in which Lambda's Python runtime reports an exception.
            return {
                "errorType": type(error).__name__,
                "errorMessage": str(error),
                "stackTrace": traceback.format_tb(error.__traceback__),
            }
        return answer if isinstance(answer, bytes) else json.dumps(answer).encode()


class Platform:
    """`mishaps` is the chance that a trigger, a start or an answer is lost, or a start doubled."""

    def __init__(self, world=None, *, mishaps=0):
        self.world = world or World()
        self.mishaps = mishaps
        self.rng = Random(self.world.rng.random())
        # The test's own, which meets no faults.
        link = Link(self.world.cloud, Faults(), Random(0))
        self.engine = Engine(link, clock=SkewedClock(), rng=Random(0), stream_counts=True)
        self.consumers = Consumers(self.engine, self.rng)
        self.functions = {}
        self.triggers = 0
        self.starts = []
        self.pumped_ms = 0  # by the pumps that have ended
        self.pumps = defaultdict(set)  # the links of those that are running, by queue
        self.errors = []
        self._tasks = []
        self._spawn(self._stream())
        self._spawn(self._ticks())

    async def create_queue(self, queue, attributes=None):
        attributes = {name: str(value) for name, value in (attributes or {}).items()}
        if queue.endswith(".fifo"):
            attributes |= {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
        await self.engine.create_queue(queue, attributes, {})

    async def consumer(self, queue="jobs", handle=None, *, takes_ms=20, attributes=None, **more):
        await self.create_queue(queue, attributes)
        self.functions[queue] = Function(handle, takes_ms)
        await self.configure(queue, **more)
        return self.functions[queue]

    async def configure(self, queue="jobs", **settings):
        settings = Settings(**{"timeout_s": 10} | settings)
        await self.consumers.put(
            Consumer(queue_arn=arn(queue), function_arn=queue, settings=settings)
        )

    async def send(self, *bodies, queue="jobs", **options):
        ids = []
        step = 10 if max(map(len, map(str, bodies))) < 10_000 else 1
        for start in range(0, len(bodies), step):
            messages = [Outgoing(str(body), **options) for body in bodies[start : start + step]]
            results = await self.engine.send(queue, messages, sender_id="sender")
            assert not any(isinstance(result, Exception) for result in results), results
            ids += [result.message_id for result in results]
        return ids

    async def left(self, queue="jobs"):
        assert not self.errors
        return sum((await self.engine.counts(queue))[:3])

    def _spawn(self, coroutine):
        self._tasks.append(asyncio.ensure_future(coroutine))
        self._tasks[-1].add_done_callback(self._note_error)
        return self._tasks[-1]

    def _note_error(self, task):
        if not task.cancelled() and not isinstance(task.exception(), StoreError | TryAgain | None):
            self.errors.append(task.exception())

    async def _until_crash(self, link, coroutine):
        ends = [self._spawn(coroutine), link.crashed]
        done, _ = await asyncio.wait(ends, timeout=PUMP_MS / 1000, return_when="FIRST_COMPLETED")
        if not done:
            link.crashed.set_result(None)

    def _happens(self):
        return self.rng.random() < self.mishaps

    async def _stream(self):
        while True:
            engine, link = self.world.instance()
            starter = PumpStarter(engine, self.start, self.rng)
            while not link.crashed.done():
                await pass_ms(STREAM_MS)
                changes, self.world.cloud.stream = self.world.cloud.stream, []
                partitions = [change.key.partition for change in changes if change.after]
                if partitions and not self._happens():
                    self.triggers += 1
                    await self._until_crash(link, starter.start_for_partitions(partitions))

    async def _ticks(self):
        while True:
            await pass_ms(60_000)
            engine, link = self.world.instance()
            self._spawn(
                self._until_crash(link, PumpStarter(engine, self.start, self.rng).start_for_all())
            )

    async def start(self, start):
        for _ in range(0 if self._happens() else 1 + self._happens()):
            self._spawn(self._pump(start))
        if self._happens():
            raise OutcomeUnknown("The answer was lost.")

    async def _pump(self, start):
        await pass_ms(START_MS)
        engine, link = self.world.instance()
        self.starts.append(start)
        self.pumps[start.queue].add(link)
        began_ms = true_ms()
        await self._until_crash(link, self._handle(start, engine, link))
        self.pumped_ms += true_ms() - began_ms
        self.pumps[start.queue].remove(link)

    async def _handle(self, start, engine, link):
        async def call(event):
            if link.crashed.done():
                await asyncio.Future()
            function = self.functions[start.function_arn]
            running = function.start(event)
            self._tasks.append(running)
            request_id = f"request-{len(function.calls)}"
            if self._happens() or function.loses_answers:
                raise OutcomeUnknown("The connection broke.")
            if isinstance(answer := await asyncio.shield(running), dict):
                raise FunctionFailed(from_error_payload(json.dumps(answer).encode()), request_id)
            return Response(answer, request_id)

        if consumer := await Consumers(engine, self.rng).find(start.queue, start.function_arn):
            await PumpRun(engine, consumer, call, start.ticket, self.rng).run(for_ms=PUMP_MS)


def throw(call):
    raise RuntimeError


def report(call, *bodies):
    """The answer that fails the messages with these bodies."""
    failed = [record for record in call.event["Records"] if record["body"] in bodies]
    return {"batchItemFailures": [{"itemIdentifier": record["messageId"]} for record in failed]}
