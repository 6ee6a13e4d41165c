"""What a 200-byte message costs under load, as a ratio to the basic cost. Simulated.

The real engine runs on the simulation's cloud, which bills by the rules that `cost` checks against
the wire. Partition limits are lifted, so that everything meets in one lane. Settings reads, parking
and the stream's counters are all on the bill, which starts once the load is steady.
"""

import asyncio
from collections import deque
from collections.abc import Iterator

from benchmarks.cost import QUEUE, SENDER
from benchmarks.figures import Figure
from rowq.engine import Outgoing
from rowq_cli.cost.billing import Bill
from tests.simulation import world as worlds
from tests.simulation.link import Faults
from tests.simulation.virtual_time import pass_ms

BODY = "x" * 200
# From a client to the function and back.
CALL_MS = (5, 25)
BACKLOG = 500


class Traffic:
    """Each consumer has an instance of its own, as in Lambda, and replaces what it takes."""

    def __init__(self, seed: int = 0) -> None:
        self.world = worlds.World(seed)
        self.world.cloud.lift_limits()
        self.engine = self.world.instance().engine
        self._in_flight: deque[str] = deque()
        self._finished = 0

    async def fill(self, messages: int, delay_s: int = 0) -> None:
        self.world.faults.latency_ms = (0, 0)
        for _ in range(messages):
            await self.engine.send(QUEUE, [Outgoing(BODY, delay_s=delay_s)], sender_id=SENDER)
        self.world.faults.latency_ms = Faults().latency_ms
        self.world.cloud.stream.clear()

    async def cost(self, messages: int, *, consumers: int = 1, in_flight: int = 0) -> float:
        tasks = [asyncio.create_task(self._consume(in_flight)) for _ in range(consumers)]
        tasks.append(asyncio.create_task(self.world.feed_counters()))
        await self._finish(in_flight + messages // 4, tasks)
        self.world.cloud.bill, before = Bill(), self._finished
        await self._finish(before + messages, tasks)
        return self.world.cloud.bill.total / (self._finished - before)

    async def _finish(self, messages: int, tasks: list[asyncio.Task[None]]) -> None:
        while self._finished < messages:
            ended, _ = await asyncio.wait(tasks, timeout=0.1)
            for task in ended:
                task.result()

    async def _consume(self, in_flight: int) -> None:
        engine, rng = self.world.instance().engine, self.world.rng
        while True:
            await engine.send(QUEUE, [Outgoing(BODY)], sender_id=SENDER)
            await pass_ms(rng.uniform(*CALL_MS))
            (delivery,) = await engine.receive(QUEUE, visibility_s=3_600, wait_s=20)
            self._in_flight.append(delivery.receipt_handle)
            await pass_ms(rng.uniform(*CALL_MS))
            if len(self._in_flight) > in_flight:
                await engine.delete(QUEUE, [self._in_flight.popleft()])
                self._finished += 1


def cost(messages: int, *, behind: tuple[str, int] = ("waiting", 0), **load: int) -> float:
    """`behind` is a state, and how many messages the queue holds in it besides the traffic."""

    async def measure() -> float:
        traffic, (state, count) = Traffic(), behind
        retention_s = 3_600 if state == "expired" else 86_400
        await traffic.engine.create_queue(QUEUE, {"MessageRetentionPeriod": str(retention_s)}, {})
        await traffic.fill(count, delay_s=900 if state == "delayed" else 0)
        if state == "expired":
            await pass_ms(retention_s * 1000)
        if state == "purged":
            await traffic.engine.purge(QUEUE)
        return await traffic.cost(messages, **load)

    return worlds.run(measure())


def figures(messages: int, *, backlog: int, in_flight: int) -> Iterator[Figure]:
    basic = cost(messages)
    yield Figure("basic cost, in write units", basic, at_most=3.5)
    for consumers, budget in ((16, 1.5), (64, 2.5)):
        for name, waiting in (("with a backlog", BACKLOG), ("keeping up", 0)):
            ratio = cost(messages, behind=("waiting", waiting), consumers=consumers) / basic
            yield Figure(f"{consumers} consumers, {name}", ratio, at_most=budget)
    for state in ("waiting", "delayed", "expired", "purged"):
        ratio = cost(messages, behind=(state, backlog)) / basic
        yield Figure(f"{backlog:,} {state}", ratio, at_most=1.1)
    for consumers in (1, 16):
        for name, waiting in (("with a backlog", BACKLOG), ("keeping up", 0)):
            load = {"consumers": consumers, "in_flight": in_flight}
            ratio = cost(messages, behind=("waiting", waiting), **load) / basic
            yield Figure(
                f"{in_flight:,} in flight, {consumers} receiving, {name}", ratio, at_most=3.5
            )


def run() -> Iterator[Figure]:
    return figures(5_000, backlog=100_000, in_flight=5_000)
