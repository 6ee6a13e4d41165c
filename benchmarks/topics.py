"""What each copy that a topic delivers costs, in write units, and its round trips. Simulated."""

from collections.abc import Iterator
from itertools import product
from random import Random

from benchmarks.bodies import random_body
from benchmarks.cost import FIFO_ATTRIBUTES, GROUP, MESSAGES_PER_SECOND, QUEUE, SENDER
from benchmarks.figures import Figure
from rowq.engine import Engine, Outgoing, Publication
from tests.simulation import world as worlds
from tests.simulation.link import Faults
from tests.simulation.virtual_time import pass_ms, true_ms

BUDGETS = {1: 3.5, 10: 0.8}
MESSAGES = 200
BODY_BYTES = 200
ROUND_TRIP_MS = 10
# Like the queue's name, this is as long as a real deployment's.
TOPIC = "order-events"
ARN = f"arn:aws:sns:us-east-1:123456789012:{TOPIC}"


class Fan:
    """A topic and its queues."""

    def __init__(self, queues: int, *, fifo: bool) -> None:
        self.world = worlds.World(faults=Faults(latency_ms=(ROUND_TRIP_MS, ROUND_TRIP_MS)))
        self.topic, self._fifo, self._rng = TOPIC + ".fifo" * fifo, fifo, Random(0)
        self.queues = [f"{QUEUE}{number}{'.fifo' * fifo}" for number in range(queues)]

    async def create(self, *, raw: bool = True) -> Engine:
        engine: Engine = self.world.instance().engine
        fifo = {"FifoTopic": "true", "ContentBasedDeduplication": "true"} if self._fifo else {}
        await engine.topics.create(self.topic, fifo, {}, arn=ARN)
        for name in self.queues:
            await engine.create_queue(name, FIFO_ATTRIBUTES if self._fifo else {}, {})
            await engine.topics.subscribe(self.topic, name, {"RawMessageDelivery": str(raw)})
        return engine

    def batch(self, size: int) -> list[Publication]:
        group_id = GROUP if self._fifo else None
        bodies = (random_body(BODY_BYTES, self._rng) for _ in range(size))
        return [Publication(Outgoing(body, group_id=group_id)) for body in bodies]


async def cost_of_a_copy(queues: int, batch: int, *, raw: bool, fifo: bool = False) -> float:
    """Its whole life: its share of the publish, its receive and its deletion."""
    fan = Fan(queues, fifo=fifo)
    fan.world.faults = Faults(latency_ms=(0, 0))
    engine = await fan.create(raw=raw)
    before, copies = fan.world.cloud.bill.total, 0
    for _ in range(MESSAGES // batch):
        await engine.topics.publish(fan.topic, fan.batch(batch), sender_id=SENDER)
        for name in fan.queues:
            handles = [each.receipt_handle for each in await engine.receive(name, limit=batch)]
            copies += (await engine.delete(name, handles)).count(None)
        await pass_ms(batch * 1000 / MESSAGES_PER_SECOND)
    if copies != MESSAGES * queues:
        raise RuntimeError("The copies were not all received and deleted.")
    return float(fan.world.cloud.bill.total - before) / copies


async def round_trips(queues: int, *, fifo: bool, in_transaction: bool) -> list[int]:
    """The round trips in sequence of a process's first publish, and of its second."""
    fan, counts = Fan(queues, fifo=fifo), []
    await fan.create()
    engine = fan.world.instance().engine
    for _ in range(2):
        started_ms = true_ms()
        if in_transaction:
            publishes = {fan.topic: fan.batch(1)}
            await engine.transact(
                sends={}, deletes={}, writes=[], publishes=publishes, sender_id=SENDER
            )
        else:
            await engine.topics.publish(fan.topic, fan.batch(1), sender_id=SENDER)
        counts.append(round((true_ms() - started_ms) / ROUND_TRIP_MS))
    return counts


def run() -> Iterator[Figure]:
    for raw, queues, (batch, budget) in product((True, False), (1, 10), BUDGETS.items()):
        name = f"a copy, {'raw' if raw else 'in an envelope'}, {queues} queues, batches of {batch}"
        yield Figure(name, worlds.run(cost_of_a_copy(queues, batch, raw=raw)), at_most=budget)
    for batch in BUDGETS:
        cost = worlds.run(cost_of_a_copy(10, batch, raw=True, fifo=True))
        yield Figure(f"a copy, FIFO, 10 queues, batches of {batch}", cost)
    for fifo in (False, True):
        one, ten = (worlds.run(round_trips(n, fifo=fifo, in_transaction=False)) for n in (1, 10))
        yield Figure(f"round trips to ten queues{', FIFO' * fifo}", ten[1], at_most=one[1])
