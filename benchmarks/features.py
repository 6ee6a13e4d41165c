"""What a 200-byte message's whole life costs with each feature, in write units. Simulated.

One sender and one consumer, on the simulation's cloud. Upkeep is on the bill.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count

from benchmarks.cost import FIFO_ATTRIBUTES, GROUP, QUEUE, SENDER
from benchmarks.figures import Figure
from rowq.engine import Attribute, Engine, Order, Outgoing
from rowq_cli.cost.billing import Bill
from tests.simulation import world as worlds
from tests.simulation.virtual_time import pass_ms

DEAD_LETTERS = f"{QUEUE}-dlq"
REDRIVE = {
    "RedrivePolicy": json.dumps(
        {"deadLetterTargetArn": f"arn:aws:sqs:::{DEAD_LETTERS}", "maxReceiveCount": 1}
    )
}
BACKOFF = {"RetryBackoff": '{"initialSeconds": 1, "multiplier": 2, "maximumSeconds": 60}'}


class Session:
    def __init__(self, engine: Engine, case: "Case") -> None:
        self.engine = engine
        self.case = case
        self.queue = QUEUE + ".fifo" * ("FifoQueue" in case.attributes)
        self._numbers = count()

    def messages(self) -> list[Outgoing]:
        return [self.case.message(next(self._numbers)) for _ in range(self.case.sent_by)]

    async def send(self) -> list[str]:
        sent = await self.engine.send(self.queue, self.messages(), sender_id=SENDER)
        return [each.message_id for each in sent]

    async def receive(self, visibility_s: int = 30) -> list[str]:
        limit = self.case.received_by
        received = await self.engine.receive(self.queue, limit=limit, visibility_s=visibility_s)
        return [each.receipt_handle for each in received]

    async def consume(self, messages: int) -> None:
        while messages > 0:
            handles = await self.receive()
            if not handles or any(await self.engine.delete(self.queue, handles)):
                raise RuntimeError("A message that was sent was not received and deleted.")
            messages -= len(handles)


async def plain(session: Session) -> None:
    """Each of these takes ten messages through their lives."""
    for _ in range(10 // max(session.case.sent_by, session.case.received_by)):
        for _ in range(max(1, session.case.received_by // session.case.sent_by)):
            await session.send()
        await session.consume(max(session.case.sent_by, session.case.received_by))


async def scheduled(session: Session) -> None:
    for _ in range(10):
        await session.send()
    await pass_ms(1_000)
    await session.consume(10)


async def retried(session: Session) -> None:
    for _ in range(10):
        await session.send()
        await session.receive(visibility_s=0)
    await pass_ms(1_200)
    await session.consume(10)


async def replaced(session: Session) -> None:
    for _ in range(10):
        await session.send()


async def cancelled(session: Session) -> None:
    for _ in range(10):
        await session.engine.cancel_message(session.queue, *await session.send())


async def transactional(session: Session) -> None:
    engine, queue = session.engine, session.queue
    for _ in range(10):
        sends = {queue: session.messages()}
        await engine.transact(sends=sends, deletes={}, writes=[], sender_id=SENDER)
        deletes = {queue: await session.receive()}
        await engine.transact(sends={}, deletes=deletes, writes=[], sender_id=SENDER)


async def redriven(session: Session) -> None:
    for _ in range(10):
        await session.send()
        await session.receive(visibility_s=0)
    await session.receive()
    task = await session.engine.moves.start(DEAD_LETTERS, Order())
    await session.engine.moves.advance(DEAD_LETTERS, task.id, for_ms=60_000)
    await session.consume(10)


def _body(number: int) -> str:
    return str(number).ljust(200)


def _in_group(number: int) -> Outgoing:
    return Outgoing(_body(number), group_id=GROUP)


@dataclass(frozen=True)
class Case:
    name: str
    attributes: Mapping[str, str] = field(default_factory=dict)
    message: Callable[[int], Outgoing] = lambda number: Outgoing(_body(number))
    lives: Callable[[Session], Awaitable[None]] = plain
    sent_by: int = 1
    received_by: int = 1
    backlog: int = 0
    budget: float | None = None


def cases(backlog: int) -> list[Case]:
    fifo = {"attributes": FIFO_ATTRIBUTES, "message": _in_group}
    tens = {"sent_by": 10, "received_by": 10}
    return [
        Case("no feature", budget=3.5),
        Case("sent in tens, received singly", sent_by=10),
        Case("sent singly, received in tens", received_by=10),
        Case(f"FIFO, {backlog:,} waiting in the group", **fifo, backlog=backlog, budget=15),
        Case(
            f"FIFO in tens, {backlog:,} waiting in the group",
            **fifo,
            **tens,
            backlog=backlog,
            budget=4,
        ),
        Case(
            f"FIFO, {backlog:,} groups waiting",
            FIFO_ATTRIBUTES,
            lambda number: Outgoing(_body(number), group_id=f"{GROUP}{number}"),
            backlog=backlog,
            budget=15,
        ),
        Case("a redrive policy that is not used", REDRIVE, budget=3.5),
        Case("dead-lettered and redriven", REDRIVE, lives=redriven),
        Case("tenants, only one of them busy", message=_in_group, budget=4.5),
        Case(
            "three levels of priority, the lowest busy",
            {"PriorityLevels": "3"},
            lambda number: Outgoing(_body(number), {"rowq.priority": Attribute("Number", "0")}),
        ),
        Case(
            "scheduled",
            {"MaximumDelaySeconds": "31536000"},
            lambda number: Outgoing(_body(number), delay_s=1),
            scheduled,
        ),
        Case("retried once, with backoff", BACKOFF, lives=retried),
        Case(
            "deduplicated, on a standard queue",
            {"DeduplicationWindowSeconds": "300"},
            lambda number: Outgoing(_body(number), deduplication_id=str(number)),
        ),
        Case(
            "sent and replaced",
            {"DeduplicationMode": "replace"},
            lambda number: Outgoing(_body(number), deduplication_id="one"),
            replaced,
            budget=7,
        ),
        Case("sent and cancelled", lives=cancelled),
        Case("sent and deleted in transactions", lives=transactional),
        Case("a temporary queue", {"IdleExpirySeconds": "60"}, budget=3.5),
    ]


async def cost(case: Case, messages: int) -> float:
    world = worlds.World()
    world.cloud.lift_limits()
    session = Session(world.instance().engine, case)
    await session.engine.create_queue(DEAD_LETTERS, {}, {})
    await session.engine.create_queue(session.queue, case.attributes, {})
    for _ in range(case.backlog // case.sent_by):
        await session.send()
    await case.lives(session)
    world.cloud.bill, world.cloud.stream = Bill(), []
    stream = asyncio.create_task(world.feed_counters())
    for _ in range(messages // 10):
        await case.lives(session)
    stream.cancel()
    return world.cloud.bill.total / messages


def figures(messages: int, *, backlog: int) -> Iterator[Figure]:
    for case in cases(backlog):
        yield Figure(case.name, worlds.run(cost(case, messages)), at_most=case.budget)


def run() -> Iterator[Figure]:
    yield from figures(2_000, backlog=20_000)
