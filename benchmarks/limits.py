"""What a queue's limits cost in write units, and how near to them consumers get. Simulated."""

from collections.abc import Iterator
from random import Random

from benchmarks import features
from benchmarks.bodies import random_body
from benchmarks.cost import FIFO_ATTRIBUTES, GROUP, QUEUE, SENDER
from benchmarks.figures import Figure
from benchmarks.limited_load import Load, drain, rate_limit
from rowq.engine import Outgoing
from rowq_cli.cost.billing import Bill
from tests.simulation import world as worlds
from tests.simulation.virtual_time import pass_ms

FLOOR = 0.95
RATE, SMALL_CAP, LARGE_CAP = rate_limit(5_000), {"MaxInFlight": "20"}, {"MaxInFlight": "1000"}
# Each with its budgets, singly and in tens.
LIMITS = {
    "a rate limit": (RATE, 4.7, 0.95),
    "a cap of 20": (SMALL_CAP, 5.8, 1.1),
    "a cap of 1,000": (LARGE_CAP, 5.8, 1.1),
    "both": (RATE | SMALL_CAP, None, None),
    "a rate limit, FIFO": (RATE | FIFO_ATTRIBUTES, None, None),
    "a cap of 20, FIFO": (SMALL_CAP | FIFO_ATTRIBUTES, None, None),
}
RATES = {
    "14 a second, 1 consumer": (14, Load(1, seconds=20, backlog=500)),
    "14 a second, 64 consumers": (14, Load(64, seconds=20, backlog=500)),
    "5 a second, clocks 0.9 s apart": (5, Load(16, 60, 500, work_ms=1_000, skew_ms=900)),
    "500 a second singly, 32 consumers": (500, Load(32, 3, 3_000, 1, 1)),
    "5,000 a second in tens, 64 consumers": (5_000, Load(64, seconds=3, backlog=30_000)),
}
CAPS = {
    "a full cap of 20, singly, 64 consumers": (20, Load(64, 5, 3_000, 1, 1, work_ms=100)),
    "a full cap of 1,000, in tens, 128 consumers": (1_000, Load(128, 5, 9_000, work_ms=1_000)),
    "a cap of 1,000, singly, 24 consumers": (1_000, Load(24, 5, 6_000, 1, 1)),
}


def costs(messages: int) -> Iterator[Figure]:
    for name, (attributes, *budgets) in LIMITS.items():
        group = GROUP if "FifoQueue" in attributes else None

        def message(number: int, group: str | None = group) -> Outgoing:
            return Outgoing(random_body(200, Random(number)), group_id=group)

        for batch, budget in zip((1, 10), budgets, strict=True):
            case = features.Case(name, attributes, message, sent_by=batch, received_by=batch)
            cost = worlds.run(features.cost(case, messages))
            yield Figure(f"{name}, {'singly' if batch == 1 else 'in tens'}", cost, at_most=budget)


async def held_back_receive(attributes: dict[str, str], backlog: int) -> Bill:
    """The bill for one receive that finds the limit used up."""
    world = worlds.World()
    world.cloud.lift_limits()
    engine = world.instance().engine
    await engine.create_queue(QUEUE, attributes, {})
    for _ in range(backlog // 10):
        await engine.send(QUEUE, [Outgoing("waiting")] * 10, sender_id=SENDER)
    while await engine.receive(QUEUE, limit=10, visibility_s=3_600):
        pass
    await pass_ms(1_000)
    await engine.queue(QUEUE)
    world.cloud.bill = Bill()
    if await engine.receive(QUEUE, limit=10):
        raise RuntimeError("The receive was not held back.")
    return world.cloud.bill


def share_of_rate(name: str, per_second: int, load: Load) -> Figure:
    drained = drain(rate_limit(per_second), load)
    note = f"{drained.cost:.2f} to receive and delete each; {drained.errors} errors"
    return Figure(name, drained.per_second / per_second, at_least=FLOOR, note=note)


def run() -> Iterator[Figure]:
    yield from costs(2_000)
    for name, attributes in [
        ("a rate limit", rate_limit(1, 3_600)),
        ("a cap of 20", SMALL_CAP),
        ("a cap of 1,000", LARGE_CAP),
    ]:
        for backlog in (2_000, 100_000):
            bill = worlds.run(held_back_receive(attributes, backlog))
            yield Figure(f"held back by {name}, {backlog:,} waiting", bill.total, note=str(bill))
    for name, (attributes, *budgets) in list(LIMITS.items())[:3]:
        case = features.Case(name, attributes, backlog=100_000)
        cost = worlds.run(features.cost(case, 2_000))
        yield Figure(f"{name}, singly, 100,000 waiting", cost, at_most=budgets[0])
    for name, (per_second, load) in RATES.items():
        yield share_of_rate(f"share of {name}", per_second, load)
    for name, (cap, load) in CAPS.items():
        drained = drain({"MaxInFlight": str(cap)}, load)
        note = f"{drained.cost:.2f} to receive and delete each; {drained.errors} errors"
        yield Figure(f"a second, {name}", drained.per_second, note=note)
