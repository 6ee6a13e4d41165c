"""Consumers that drain a backlog under a limit, on the simulation's cloud and its virtual time."""

import asyncio
import json
from contextlib import suppress
from typing import NamedTuple

from rowq.engine import Outgoing, TryAgain
from rowq.store import StoreError
from rowq_cli.cost.billing import Bill
from tests.simulation import world as worlds
from tests.simulation.link import DYNAMODB
from tests.simulation.virtual_time import pass_ms, true_ms

BODY = "x" * 200
WARM_UP_MS = 1_000


class Load(NamedTuple):
    consumers: int
    seconds: float
    backlog: int
    # The messages in each send, and the most in each receive.
    sent_together: int = 10
    received_together: int = 10
    work_ms: float = 0
    # A queue with groups is FIFO, unless it limits them.
    groups: int = 0
    traits: object = DYNAMODB
    skew_ms: int = 0
    # If false, DynamoDB lets a partition take any load.
    is_throttled: bool = True


class Drained(NamedTuple):
    per_second: float
    # In write units, for each message that was delivered. It leaves out the sends.
    cost: float
    errors: int
    most_in_flight: int


def rate_limit(limit, period_s=1, **burst):
    return {"RateLimit": json.dumps({"limit": limit, "periodSeconds": period_s, **burst})}


def drain(attributes, load):
    return worlds.run(_drain(attributes, load))


async def _drain(attributes, load):
    world = worlds.World(1, traits=load.traits, skew_ms=load.skew_ms)
    if not load.is_throttled:
        world.cloud.lift_limits()
    is_fifo = load.groups and not any(name.startswith("Group") for name in attributes)
    name, sender = "jobs.fifo" if is_fifo else "jobs", world.instance().engine
    await sender.create_queue(name, attributes | ({"FifoQueue": "true"} if is_fifo else {}), {})
    await _fill(sender, name, load)
    delivered = errors = in_flight = most_in_flight = 0
    end_ms = true_ms() + WARM_UP_MS + load.seconds * 1000

    async def consume(engine):
        nonlocal delivered, errors, in_flight, most_in_flight
        while true_ms() < end_ms:
            try:
                deliveries = await engine.receive(name, limit=load.received_together, wait_s=2)
                delivered += len(deliveries)
                in_flight += len(deliveries)
                most_in_flight = max(most_in_flight, in_flight)
                await pass_ms(load.work_ms * world.rng.uniform(0.5, 1.5))
                in_flight -= len(deliveries)
                await engine.delete(name, [each.receipt_handle for each in deliveries])
            except (StoreError, TryAgain):
                errors += 1

    shared = load.traits.shared
    engines = [world.instance().engine if shared else sender for _ in range(load.consumers)]
    consuming = asyncio.gather(*map(consume, engines))
    await pass_ms(WARM_UP_MS)
    delivered, world.cloud.bill = 0, Bill()
    await pass_ms(load.seconds * 1000)
    cost = world.cloud.bill.total / max(1, delivered)
    result = Drained(delivered / load.seconds, cost, errors, most_in_flight)
    await consuming
    return result


async def _fill(engine, name, load):
    """Senders go as fast as they can, so the queue opens the lanes that such a load needs."""
    is_fifo = name.endswith(".fifo")
    starts = iter(range(0, load.backlog, load.sent_together))

    async def send():
        for start in starts:
            group = f"g{start // load.sent_together % load.groups}" if load.groups else None
            numbers = range(start, start + load.sent_together)
            messages = [
                Outgoing(BODY, group_id=group, deduplication_id=str(number) if is_fifo else None)
                for number in numbers
            ]
            with suppress(StoreError, TryAgain):
                await engine.send(name, messages, sender_id="load")

    await asyncio.gather(*(send() for _ in range(8)))
    await pass_ms(2_000)
