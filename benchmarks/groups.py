"""What limits for each group cost in write units, and how near to them consumers get. Simulated."""

import asyncio
import gc
from collections.abc import Iterator
from itertools import count
from random import Random
from typing import NamedTuple

from benchmarks.bodies import random_body
from benchmarks.cost import GROUP, QUEUE, SENDER
from benchmarks.figures import Figure
from benchmarks.limited_load import Load, drain, rate_limit
from rowq.engine import Engine, Outgoing
from rowq_cli.cost.billing import Bill
from tests.simulation import world as worlds
from tests.simulation.virtual_time import pass_ms

BUDGETS = {1: 14, 10: 4}
FLOOR = 0.95
SENDS_AT_ONCE = 100


def group_rate(limit: int, period_s: int = 1, **burst: int) -> dict[str, str]:
    return {"GroupRateLimit": rate_limit(limit, period_s, **burst)["RateLimit"]}


class Case(NamedTuple):
    name: str
    # What waits throughout: this many messages, in this many groups.
    backlog: int = 0
    groups: int = 1
    # If set, the backlog is in a paused group, and each batch is for a new group.
    is_beside: bool = False


def cases(size: int) -> list[Case]:
    return [
        Case("a new group each time", is_beside=True),
        Case(f"behind {size:,} in its group", backlog=size),
        Case(f"beside {size:,} held back", backlog=size, is_beside=True),
        Case(f"{size:,} groups waiting", backlog=size, groups=size),
    ]


def _batch(group: str, size: int, rng: Random) -> list[Outgoing]:
    return [Outgoing(random_body(200, rng), group_id=group) for _ in range(size)]


async def _filled(case: Case, attributes: dict[str, str]) -> tuple[worlds.World, Engine]:
    world = worlds.World()
    world.cloud.lift_limits()
    engine = world.instance().engine
    await engine.create_queue(QUEUE, attributes, {})
    if case.is_beside and case.backlog:
        await engine.set_group_limits(QUEUE, f"{GROUP}-0", paused=True)
    size = 10 if case.groups == 1 else 1
    for start in range(0, case.backlog // size, SENDS_AT_ONCE):
        numbers = range(start, min(start + SENDS_AT_ONCE, case.backlog // size))
        batches = [_batch(f"{GROUP}-{n % case.groups}", size, world.rng) for n in numbers]
        # The first send to a group goes alone, as the others would race it for the head.
        for some in batches[:1], batches[1:]:
            await asyncio.gather(*(engine.send(QUEUE, each, sender_id=SENDER) for each in some))
        world.cloud.stream.clear()
    return world, engine


async def life_costs(case: Case, messages: int) -> dict[int, float]:
    """By batch size, a message's cost with both limits set, and with the counters' share.

    Each batch uses up its group's tokens and permits, so each pointer is moved as far as it can be.
    """
    world, sender = await _filled(case, {"GroupMaxInFlight": "1"})
    receiver, numbers, costs = world.instance().engine, count(1), {}
    for size in BUDGETS:
        limits = group_rate(20 * size, burst=size) | {"GroupMaxInFlight": str(size)}
        await sender.set_attributes(QUEUE, limits)
        await world.catch_up_stream()
        world.cloud.bill, finished = Bill(), 0
        async with world.streaming():
            while finished < messages:
                number = next(numbers) if case.is_beside else next(numbers) % case.groups
                await sender.send(
                    QUEUE, _batch(f"{GROUP}-{number}", size, world.rng), sender_id=SENDER
                )
                for _ in range(size if case.groups > 1 else 1):
                    limit = 1 if case.groups > 1 else size
                    handles = [
                        each.receipt_handle for each in await receiver.receive(QUEUE, limit=limit)
                    ]
                    if not handles or any(await receiver.delete(QUEUE, handles)):
                        raise RuntimeError(
                            "A message that was allowed was not received and deleted."
                        )
                    finished += len(handles)
                await pass_ms(50)
        await world.catch_up_stream()
        costs[size] = world.cloud.bill.total / finished
        if case.groups > 1:
            break
    return costs


def costs(size: int, messages: int) -> Iterator[Figure]:
    for case in cases(size):
        for batch, cost in worlds.run(life_costs(case, messages)).items():
            name = f"{case.name}, {'singly' if batch == 1 else 'in tens'}"
            yield Figure(name, cost, at_most=BUDGETS[batch])


async def held_back_receive(attributes: dict[str, str], backlog: int, groups: int) -> Bill:
    """The bill for one receive that finds every group held back."""
    world, engine = await _filled(Case("", backlog, groups), attributes)
    if groups > 1:
        await asyncio.gather(
            *(
                engine.send(QUEUE, _batch(f"{GROUP}-{n}", 1, world.rng), sender_id=SENDER)
                for n in range(groups)
            )
        )
    while await engine.receive(QUEUE, limit=10, visibility_s=43_200):
        world.cloud.stream.clear()
    await engine.queue(QUEUE)
    world.cloud.bill = Bill()
    if await engine.receive(QUEUE, limit=10):
        raise RuntimeError("The receive was not held back.")
    return world.cloud.bill


# Each with the rate of one group.
RATES = {
    "14 a second, one group, 1 consumer": (14, Load(1, 20, backlog=500, groups=1)),
    "14 a second, one group, 64 consumers": (14, Load(64, 20, backlog=500, groups=1)),
    "2 a second, 100 groups, 64 consumers": (2, Load(64, 10, backlog=3_000, groups=100)),
    "200 a second, one group, 8 consumers": (200, Load(8, 5, backlog=2_000, groups=1)),
}
CAPS = {
    "a cap of 2, 100 groups, 64 consumers": (2, Load(64, 5, 6_000, 1, 1, work_ms=100, groups=100)),
    "a cap of 2, one group, 64 consumers": (2, Load(64, 10, 500, 1, 1, work_ms=100, groups=1)),
    "a cap of 100, one group, 128 consumers": (100, Load(128, 10, 2_000, 1, 1, 2_000, groups=1)),
    "a cap of 100, one group, 16 consumers in tens": (
        100,
        Load(16, 5, 6_000, work_ms=100, groups=1),
    ),
}


def share_of_rate(name: str, per_second: int, load: Load) -> Figure:
    drained = drain(group_rate(per_second), load)
    note = f"{drained.cost:.2f} to receive and delete each; {drained.errors} errors"
    return Figure(name, drained.per_second / per_second / load.groups, at_least=FLOOR, note=note)


def contended() -> Iterator[Figure]:
    for name, (per_second, load) in RATES.items():
        yield share_of_rate(f"share of {name}", per_second, load)
    for name, (cap, load) in CAPS.items():
        drained = drain({"GroupMaxInFlight": str(cap)}, load)
        note = f"{drained.cost:.2f} to receive and delete each; {drained.errors} errors"
        yield Figure(f"a second, {name}", drained.per_second, note=note)


def run() -> Iterator[Figure]:
    # The cloud holds a million objects, which the collector would go through again and again.
    gc.set_threshold(200_000, 50, 1_000)
    yield from costs(100_000, 2_000)
    for name, groups in ("100,000 in one group", 1), ("100,000 groups", 100_000):
        bill = worlds.run(held_back_receive({"GroupMaxInFlight": "1"}, 100_000, groups))
        yield Figure(
            f"a receive that finds {name} held back", bill.total, at_most=0.2, note=str(bill)
        )
    yield from contended()
