"""A message's whole life on a busy queue, in write units, metered on the wire."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from random import Random
from statistics import mean, median
from typing import NamedTuple

from benchmarks import erasure
from benchmarks.bodies import random_body
from benchmarks.figures import Figure
from benchmarks.wire import WireMeter
from rowq.engine import Engine, Outgoing
from rowq.engine.base.clock import ManualClock, SystemClock
from rowq.store.dynamodb import DynamoStore
from rowq.store.resources import Resources, create_resources
from rowq_cli.cost.billing import Bill, MeteredStore
from tests.rig import loopback, ministack

MESSAGES_PER_SECOND = 100
UPKEEP_INTERVAL_S = 5
# One whole period, so that everything periodic is paid for in proportion.
MESSAGES = MESSAGES_PER_SECOND * UPKEEP_INTERVAL_S
ROUND_TRIP_BUDGET = 5

# Names count toward an item's size. These are as long as a real deployment's.
QUEUE = "order-confirmations"
SENDER = "AKIAIOSFODNN7EXAMPLE"
GROUP = "customer-1234567890"
FIFO_ATTRIBUTES = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}


class Traffic(NamedTuple):
    name: str
    body_bytes: int
    batch: int
    budget: float
    fifo: bool = False


BASIC = [
    Traffic("200 B, one at a time", 200, 1, 3.5),
    Traffic("1 KiB, one at a time", 1024, 1, 5.5),
    Traffic("200 B, batches of 10", 200, 10, 0.8),
    Traffic("1 KiB, batches of 10", 1024, 10, 1.6),
    Traffic("64 KiB, one at a time", 65536, 1, 13),
]
FIFO = [
    Traffic("FIFO, 200 B, one at a time", 200, 1, 15, fifo=True),
    Traffic("FIFO, 200 B, batches of 10 in one group", 200, 10, 4, fifo=True),
]


class BusyQueue:
    """The real engine on a metered store, with a clock that moves as messages pass."""

    def __init__(self, store: MeteredStore) -> None:
        self._store = store
        self._clock = ManualClock(SystemClock().now_ms())
        self._rng = Random(0)
        self._engine = Engine(store, clock=self._clock)

    async def open(self, traffic: Traffic) -> None:
        """Create the queue, and get past what only its first messages pay."""
        self._name = QUEUE + ".fifo" * traffic.fifo
        await self._engine.create_queue(self._name, FIFO_ATTRIBUTES if traffic.fifo else {}, {})
        await self.carry(traffic, traffic.batch)

    async def carry(self, traffic: Traffic, messages: int) -> list[int]:
        """Pass messages through, then do upkeep. Returns each batch's round trips in sequence."""
        round_trips = []
        for _ in range(messages // traffic.batch):
            self._store.round_trips = 0
            await self._carry_batch(traffic)
            round_trips.append(self._store.round_trips)
            self._clock.advance(traffic.batch * 1000 // MESSAGES_PER_SECOND)
        await self._engine.run_maintenance()
        return round_trips

    async def _carry_batch(self, traffic: Traffic) -> None:
        bodies = [random_body(traffic.body_bytes, self._rng) for _ in range(traffic.batch)]
        messages = [Outgoing(body, group_id=GROUP if traffic.fifo else None) for body in bodies]
        await self._engine.send(self._name, messages, sender_id=SENDER)
        received = await self._engine.receive(self._name, limit=traffic.batch)
        refusals = await self._engine.delete(self._name, [each.receipt_handle for each in received])
        if sorted(each.body for each in received) != sorted(bodies) or any(refusals):
            raise RuntimeError("The messages that were sent were not all received and deleted.")


class Metered(NamedTuple):
    on_the_wire: Bill
    at_the_interface: Bill
    round_trips: list[int]


@asynccontextmanager
async def both_meters(endpoint: str) -> AsyncIterator[tuple[MeteredStore, WireMeter]]:
    """A store on new tables, metered at its interface and on the wire."""
    session = loopback.Session(endpoint)
    resources = Resources.named(f"cost-{uuid.uuid4().hex}")
    create_resources(resources, session)
    side_door = DynamoStore(resources, session)
    wire = WireMeter(session)
    store = MeteredStore(DynamoStore(resources, session), side_door=side_door)
    try:
        yield store, wire
    finally:
        await store.close()
        await side_door.close()


async def meter(endpoint: str, traffic: Traffic, messages: int) -> Metered:
    async with both_meters(endpoint) as (store, wire):
        queue = BusyQueue(store)
        await queue.open(traffic)
        wire.bill, store.bill = Bill(), Bill()
        round_trips = await queue.carry(traffic, messages)
        return Metered(wire.bill, store.bill, round_trips)


def per_message(traffic: Traffic, bill: Bill) -> Bill:
    """One message's part of the bill, and of erasing the objects that were put in S3."""
    if bill.s3_puts:
        bill += erasure.of_an_object(fifo=traffic.fifo) * bill.s3_puts
    return bill * (1 / MESSAGES)


def run() -> Iterator[Figure]:
    with ministack.running() as emulator:
        results = {
            each: asyncio.run(meter(emulator.endpoint, each, MESSAGES)) for each in BASIC + FIFO
        }
    for traffic, (bill, _, _) in results.items():
        each = per_message(traffic, bill)
        yield Figure(traffic.name, each.total, at_most=traffic.budget, note=str(each))
    for traffic, (_, _, round_trips) in results.items():
        if traffic.batch == 10 and not traffic.fifo:
            yield Figure(
                f"round trips in sequence, {traffic.name}",
                median(round_trips),
                at_most=ROUND_TRIP_BUDGET,
                note=f"median; {mean(round_trips):.2f} on average, with reads of the settings",
            )
    yield Figure(
        "bills on which MeteredStore and the wire differ",
        sum(each.on_the_wire != each.at_the_interface for each in results.values()),
        at_most=0,
    )
