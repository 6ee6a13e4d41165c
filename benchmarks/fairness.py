"""How many receives a quiet tenant's message takes behind floods, and what tenants cost. Simulated.

Every engine is a process of its own, on the simulation's cloud.
"""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, cycle

from benchmarks.cost import QUEUE, SENDER
from benchmarks.figures import Figure
from rowq.engine import Delivery, Engine, Outgoing
from rowq_cli.cost.billing import Bill
from tests.simulation import world as worlds
from tests.simulation.link import DYNAMODB, Call, Faults
from tests.simulation.virtual_time import pass_ms, true_ms

RECEIVES_BUDGET = 20
COST_BUDGET = 4.5
FLOOD_MS = 2_000
MOST_RECEIVES = 100


def as_direct_client(call: Call) -> bool:
    """Whether a direct client's role is denied the call. Only the queue's record is transacted."""
    return call.kind == "transact"


def as_direct_sender(call: Call) -> bool:
    return call.kind in ("transact", "range")


@dataclass(frozen=True)
class Flood:
    name: str
    tenants: tuple[str | None, ...] = ("noisy",)
    sent_by: int = 10
    received_by: int = 1
    senders: int = 4
    receivers: int = 1
    # Every call is made by a new process.
    is_short_lived: bool = False
    # The senders are direct clients that may only send, and the receivers are direct clients.
    is_direct: bool = False
    # The flood goes on while the quiet tenants send.
    goes_on: bool = False
    attributes: Mapping[str, str] = field(default_factory=dict)


THREE = ("noisy", "noisier", "noisiest")
FLOODS = [
    Flood("one flood"),
    Flood("one flood, sent singly", sent_by=1, goes_on=True),
    Flood("three floods, 8 receivers", THREE, receivers=8, goes_on=True),
    Flood("three floods, received in tens", THREE, received_by=10, receivers=8),
    Flood("three floods, a new process for each call", THREE, is_short_lived=True, goes_on=True),
    Flood("three floods, direct clients", THREE, is_short_lived=True, is_direct=True),
]


class Site:
    def __init__(self, flood: Flood, seed: int = 0, traits: object = DYNAMODB) -> None:
        self.flood = flood
        self.world = worlds.World(seed, traits=traits)
        self.world.cloud.lift_limits()
        self.queue = QUEUE + ".fifo" * ("FifoQueue" in flood.attributes)
        self.service: Engine = self.world.instance().engine
        self._senders = self._processes(flood.senders, as_direct_sender)
        self._receivers = self._processes(flood.receivers, as_direct_client)
        self._numbers = count()

    def _processes(self, number: int, is_denied: object) -> Iterator[Engine]:
        faults = Faults(is_denied=is_denied) if self.flood.is_direct else None
        if not self.service.store.traits.shared:
            return cycle([self.service])
        engines = (self.world.instance(faults=faults).engine for _ in count())
        return (
            engines if self.flood.is_short_lived else cycle([next(engines) for _ in range(number)])
        )

    async def open(self) -> "Site":
        await self.service.create_queue(self.queue, self.flood.attributes, {})
        await self.service.send(self.queue, [Outgoing("first", group_id="first")], sender_id=SENDER)
        return self

    async def send(self, tenant: str | None, messages: int = 1, delay_s: int = 0) -> str:
        bodies = [f"{tenant} {next(self._numbers)}".ljust(200) for _ in range(messages)]
        batch = [Outgoing(body, group_id=tenant, delay_s=delay_s) for body in bodies]
        await next(self._senders).send(self.queue, batch, sender_id=SENDER)
        return bodies[-1]

    async def consume(self) -> list[Delivery]:
        engine = next(self._receivers)
        received = await engine.receive(self.queue, limit=self.flood.received_by)
        await engine.delete(self.queue, [each.receipt_handle for each in received])
        return received

    async def send_floods(self, messages: int) -> None:
        """Each flood sends that many messages, over at least two seconds."""
        calls = messages // self.flood.sent_by

        async def send_flood(tenant: str | None) -> None:
            started_ms = true_ms()
            for number in range(1, calls + 1):
                await self.send(tenant, self.flood.sent_by)
                await pass_ms(max(0, started_ms + FLOOD_MS * number / calls - true_ms()))

        await asyncio.gather(*map(send_flood, self.flood.tenants))

    async def receives_until(self, body: str) -> int:
        for receives in range(1, MOST_RECEIVES):
            if body in [each.body for each in await self.consume()]:
                return receives
        return MOST_RECEIVES

    async def most_receives(self, tenants: int) -> int:
        """That many quiet tenants each send a message. Returns the longest that one waited."""
        most = 0
        for number in range(tenants):
            body = await self.send(f"quiet-{number}")
            for tenant in self.flood.tenants * self.flood.goes_on:
                await self.send(tenant, self.flood.sent_by)
            most = max(most, await self.receives_until(body))
        return most


async def most_receives(flood: Flood, backlog: int, tenants: int) -> int:
    site = await Site(flood).open()
    await site.send_floods(backlog // len(flood.tenants))
    return await site.most_receives(tenants)


async def cost(messages: int, *, flood_backlog: int = 0, small_backlog: int = 0) -> float:
    """Behind a flood's backlog the flood sends the messages. Otherwise each has its own tenant."""
    site = await Site(Flood("", senders=1)).open()
    await site.send_floods(flood_backlog)
    for number in range(small_backlog):
        await site.send(f"earlier-{number}")
    cloud = site.world.cloud
    cloud.bill, cloud.stream = Bill(), []
    stream = asyncio.create_task(site.world.feed_counters())
    for number in range(messages):
        await site.send("noisy" if flood_backlog else f"small-{number}")
        if not await site.consume():
            raise RuntimeError("A message that was sent was not received.")
    stream.cancel()
    return float(cloud.bill.total / messages)


def cost_figures(messages: int) -> Iterator[Figure]:
    for name, backlogs in {
        "a tenant for each message": {},
        "a tenant for each message, with a backlog": {"small_backlog": 200},
        "a flood, with a backlog": {"flood_backlog": 200},
    }.items():
        yield Figure(name, worlds.run(cost(messages, **backlogs)), at_most=COST_BUDGET)


def run() -> Iterator[Figure]:
    yield from cost_figures(2_000)
    for flood in FLOODS:
        receives = worlds.run(most_receives(flood, 100_000, tenants=200))
        yield Figure(f"receives behind 100,000: {flood.name}", receives, at_most=RECEIVES_BUDGET)
