"""One queue at 100,000 messages a second, and a FIFO one at 10,000. Simulated.

DynamoDB's partition limits apply. Batches of ten 200-byte messages arrive faster than the lanes can
carry them, up to that rate. A send that is throttled to the end is dropped, as by a client that
gives up. In the FIFO queue each batch is for one of many groups.
"""

import asyncio
import gc
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from benchmarks.cost import QUEUE, SENDER
from benchmarks.figures import Figure
from benchmarks.load import BODY, CALL_MS
from rowq.engine import Engine, Outgoing
from rowq.engine.base.errors import TryAgain
from rowq.store import StoreError
from rowq_cli.cost.billing import Bill
from tests.simulation import world as worlds
from tests.simulation.virtual_time import pass_ms, true_ms

BATCH = 10
GROUPS = 5_000
TICK_MS = 10
STEADY_S = 2
MEASURED_S = 3
# Offered beyond the target, so that chance in a short sample cannot decide whether it is met.
HEADROOM = 1.03
# Until its lanes have grown, a queue is offered this much more than they can carry. Offering all
# from the start would only add refusals, which are slow to simulate.
OVERLOAD = 1.3


class Shape(NamedTuple):
    queue: str
    attributes: dict[str, str]
    lane_messages_per_s: int
    # A little under what one can take in its round of calls, so that they keep up.
    consumer_messages_per_s: int


STANDARD = Shape(QUEUE, {}, 3_333, 180)
FIFO = Shape(f"{QUEUE}.fifo", {"FifoQueue": "true"}, 2_000, 130)


class Flood:
    def __init__(self, shape: Shape, rate: int) -> None:
        self.shape = shape
        self.rate = rate
        self.world = worlds.World()
        self.engine = self.world.instance().engine
        self.refused = self.finished = 0
        self._numbers = count()
        self._senders = [self.world.instance().engine for _ in range(1 + rate // 1_000)]
        self._consumers: list[asyncio.Task[None]] = []
        self._sends: set[asyncio.Task[None]] = set()
        self._stopping = False

    async def open(self) -> None:
        await self.engine.create_queue(self.shape.queue, self.shape.attributes, {})

    async def second(self) -> int:
        """Offer a second's messages. Returns the rate offered."""
        lanes = (await self.engine.queue(self.shape.queue)).lanes.sending
        offered = min(self.rate, int(lanes * self.shape.lane_messages_per_s * OVERLOAD))
        while len(self._consumers) * self.shape.consumer_messages_per_s < offered:
            self._consumers.append(asyncio.create_task(self._consume()))
        batches = -(-offered // BATCH)
        for tick in range(ticks := 1000 // TICK_MS):
            for _ in range(tick, batches, ticks):
                send = asyncio.create_task(self.send(self.world.rng.choice(self._senders)))
                self._sends.add(send)
                send.add_done_callback(self._sends.discard)
            await pass_ms(TICK_MS)
        return offered

    async def stop(self) -> None:
        self._stopping = True
        await asyncio.gather(*self._consumers)

    async def send(self, engine: Engine) -> None:
        batch = [Outgoing(BODY) for _ in range(BATCH)]
        if self.shape is FIFO:
            group = str(self.world.rng.randrange(GROUPS))
            for message in batch:
                message.group_id, message.deduplication_id = group, str(next(self._numbers))
        try:
            await engine.send(self.shape.queue, batch, sender_id=SENDER)
        except (StoreError, TryAgain):
            self.refused += BATCH

    async def take(self, engine: Engine, *, wait_s: int = 0) -> int:
        received = await engine.receive(self.shape.queue, limit=BATCH, wait_s=wait_s)
        await pass_ms(self.world.rng.uniform(*CALL_MS))
        await engine.delete(self.shape.queue, [each.receipt_handle for each in received])
        self.finished += len(received)
        return len(received)

    async def _consume(self) -> None:
        engine = self.world.instance().engine
        while True:
            await pass_ms(self.world.rng.uniform(*CALL_MS))
            with suppress(StoreError, TryAgain):
                if not await self.take(engine, wait_s=1) and self._stopping:
                    return


async def _basic_cost(shape: Shape) -> float:

    flood = Flood(shape, 0)
    await flood.open()
    for _ in range(300):
        await flood.send(flood.engine)
        await flood.take(flood.engine)
    return flood.world.cloud.bill.total / flood.finished


async def _reads_when_quiet(flood: Flood) -> int:
    # For a quarter of an hour, a poll takes what is left and the tick closes lanes.
    for _ in range(15):
        while await flood.take(flood.engine):
            pass
        await pass_ms(60_000)
        await flood.engine.maintenance.inspect_queues(true_ms() + 45_000)
    await flood.engine.queue(flood.shape.queue)
    flood.world.cloud.bill = Bill()
    await flood.engine.receive(flood.shape.queue)
    return flood.world.cloud.bill.read_units


async def figures(shape: Shape, rate: int) -> list[Figure]:
    basic, flood = await _basic_cost(shape), Flood(shape, int(rate * HEADROOM))
    started_ms = true_ms()
    await flood.open()
    stream = asyncio.create_task(flood.world.feed_counters(every_ms=1_000))
    steady_s = 0
    while steady_s < STEADY_S and true_ms() < started_ms + 120_000:
        flood.finished = flood.refused = 0
        offered = await flood.second()
        carried_all = offered == flood.rate and not flood.refused and flood.finished >= rate
        steady_s = steady_s + 1 if carried_all else 0
    ramp_s = (true_ms() - started_ms) / 1000
    flood.world.cloud.bill, flood.finished, flood.refused = Bill(), 0, 0
    for _ in range(MEASURED_S):
        await flood.second()
    cost, carried = flood.world.cloud.bill.total / flood.finished, flood.finished / MEASURED_S
    refused, lanes = flood.refused, (await flood.engine.queue(shape.queue)).lanes.open
    await flood.stop()
    stream.cancel()
    note = f"on {lanes} lanes, {ramp_s:.0f} s after the start"
    return [
        Figure(f"{shape.queue}: messages a second", carried, at_least=rate, note=note),
        Figure("messages refused meanwhile", refused, at_most=0),
        Figure("cost, as a ratio to the basic cost", cost / basic, at_most=1.5),
        Figure("reads for an empty receive afterwards", await _reads_when_quiet(flood), at_most=1),
    ]


def run() -> Iterator[Figure]:
    # The cloud holds millions of objects, which the collector would go through again and again.
    gc.set_threshold(200_000, 50, 1_000)
    yield from worlds.run(figures(FIFO, 10_000))
    yield from worlds.run(figures(STANDARD, 100_000))
