"""The archive: its cost, and a lookup by id as it grows. Costs are simulated, and times measured.

Times are CPU time on SQLite in memory. The archives are filled by real sends, in batches of ten.
"""

import asyncio
import time
from collections.abc import Iterator
from random import Random
from statistics import median

from benchmarks.cost import FIFO_ATTRIBUTES, GROUP, QUEUE, SENDER
from benchmarks.features import Case, Session, cost, plain
from benchmarks.figures import Figure
from rowq.engine import Engine, Kind, ManualClock, Order, Outgoing, Period, Sent
from rowq.store.sqlite import SqliteStore
from rowq_cli.cost.billing import Bill, MeteredStore
from tests.simulation import world as worlds

ARCHIVE = {"ArchiveSeconds": "31536000"}
TENS = {"sent_by": 10, "received_by": 10}
FIFO = {
    "attributes": FIFO_ATTRIBUTES | ARCHIVE,
    "message": lambda number: Outgoing(str(number).ljust(200), group_id=GROUP),
}
CASES = [
    Case("with an archive", ARCHIVE, budget=5.5),
    Case("with an archive, in tens", ARCHIVE, **TENS, budget=1.5),
    Case("FIFO with an archive", **FIFO, budget=18.5),
    Case("FIFO with an archive, in tens", **FIFO, **TENS, budget=5),
]
LOOKUPS = 300
ROUNDS = 7


async def replay_cost(messages: int) -> float:
    """For each message, until its copy is in the same queue and in its archive."""
    world = worlds.World()
    world.cloud.lift_limits()
    session = Session(world.instance().engine, CASES[0])
    await session.engine.create_queue(QUEUE, ARCHIVE, {})
    for _ in range(messages // 10):
        await plain(session)
    world.cloud.bill = Bill()
    task = await session.engine.moves.start(QUEUE, Order(kind=Kind.REPLAY, end_ms=Period().end_ms))
    task = await session.engine.moves.advance(QUEUE, task.id, for_ms=3_600_000)
    return world.cloud.bill.total / task.moved


class FullArchive:
    """A queue that has been sent that many messages over a week, and has then been purged."""

    def __init__(self, messages: int, *, fifo: bool) -> None:
        self._messages, self._fifo = messages, fifo
        self._name = QUEUE + ".fifo" * fifo
        self.store = SqliteStore(None)
        self._clock = ManualClock(1_800_000_000_000)
        self._engine = Engine(self.store, clock=self._clock, rng=Random(0))
        self._ids: list[str] = []

    async def fill(self) -> "FullArchive":
        await self._engine.create_queue(
            self._name, (FIFO_ATTRIBUTES if self._fifo else {}) | ARCHIVE, {}
        )
        for start in range(0, self._messages, 10):
            group_id = f"{GROUP}{start % 1_000}" if self._fifo else None
            batch = [
                Outgoing(str(start + each).ljust(200), group_id=group_id) for each in range(10)
            ]
            sent = await self._engine.send(self._name, batch, sender_id=SENDER)
            self._ids += [each.message_id for each in sent if isinstance(each, Sent)]
            self._clock.advance(10 * 7 * 86_400_000 // self._messages)
        await self._engine.purge(self._name)
        return self

    async def time_lookups(self, rng: Random) -> float:
        """The CPU seconds for one history."""
        ids, started_s = rng.choices(self._ids, k=LOOKUPS), time.process_time()
        for message_id in ids:
            await self._engine.history(self._name, message_id)
        return (time.process_time() - started_s) / LOOKUPS

    async def bill_lookup(self) -> Bill:
        metered = MeteredStore(self.store)
        await Engine(metered, clock=self._clock).history(self._name, self._ids[self._messages // 2])
        return metered.bill


async def lookups(*, fifo: bool) -> Figure:
    small, large = [await FullArchive(size, fifo=fifo).fill() for size in (1_000, 1_000_000)]
    rng = Random(0)
    pairs = [(await small.time_lookups(rng), await large.time_lookups(rng)) for _ in range(ROUNDS)]
    small_us, large_us = (1e6 * median(times) for times in zip(*pairs, strict=True))
    reads = [(await each.bill_lookup()).requests for each in (small, large)]
    for each in (small, large):
        await each.store.close()
    return Figure(
        f"{'FIFO ' * fifo}history among a million, over a thousand",
        median(large_s / small_s for small_s, large_s in pairs),
        at_most=1.25,
        note=f"{large_us:.0f} and {small_us:.0f} µs; {reads[1]:.0f} and {reads[0]:.0f} reads",
    )


def run() -> Iterator[Figure]:
    for case in CASES:
        yield Figure(case.name, worlds.run(cost(case, 2_000)), at_most=case.budget)
    yield Figure("replaying a message into its own queue", worlds.run(replay_cost(2_000)))
    for fifo in (False, True):
        yield asyncio.run(lookups(fifo=fifo))
