"""Promise 10: a publish that succeeds reaches every matching subscription, and a transaction's
publish reaches all or none.

Publishers retry under store faults, stalls and crashes, while an admin changes one subscription and
deletes the queue of another. At the end every queue is drained and compared with the history.
"""

import asyncio
import json
from collections import Counter
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from rowq.engine import Attribute, Outgoing, Publication, Sent
from rowq.store import Absent, Key, Put, Table
from tests.simulation import world as worlds
from tests.simulation.link import Faults
from tests.simulation.virtual_time import pass_ms, true_ms

RUN_MS = 8_000
PUBLISHERS = 2
COLOURS = {"red", "blue"}
FAULTS = Faults(
    throttle=0.03, conflict=0.02, lost_request=0.02, lost_answer=0.03, crash=0.01, stall=0.005
)
CHANGING, DELETED = "changing", "deleted"


@dataclass
class Published:
    """A message, from its first attempt to the end of its last."""

    publisher: int
    colour: str
    in_transaction: bool
    start_ms: float
    end_ms: float = 0
    succeeded: bool = False


class Change(NamedTuple):
    """It took effect at some time between its start and its end."""

    start_ms: float
    end_ms: float
    colours: set[str]


class Run:
    QUEUE_ATTRIBUTES: ClassVar = {}

    def __init__(self, seed):
        self.world = worlds.World(seed, faults=FAULTS, skew_ms=900)
        self.rng = self.world.rng
        self.suffix = ".fifo" * (seed % 2)
        self.topic = "events" + self.suffix
        self.has_groups = bool(self.suffix)
        # The colours that each unchanging subscription takes.
        self.steady = {"all": COLOURS, "red" + self.suffix: {"red"}, "also" + self.suffix: COLOURS}
        self.changes = []
        self.published = []
        self.received = {}

    async def play(self):
        engine = self.world.instance(faults=Faults(), skew_ms=0).engine
        attributes = {"FifoTopic": str(bool(self.suffix))}
        await engine.topics.create(self.topic, attributes, {}, arn="arn")
        for name, colours in {**self.steady, CHANGING: set(), DELETED: COLOURS}.items():
            kind = {"FifoQueue": "true"} if "." in name else {}
            await engine.create_queue(name, kind | self.QUEUE_ATTRIBUTES, {})
            await self.subscribe(engine, name, colours)
        self.changes.append(Change(0, 0, set()))
        self.end_ms = true_ms() + RUN_MS
        await asyncio.gather(self.admin(engine), *map(self.publisher, range(PUBLISHERS)))
        await pass_ms(10_000)
        for name in (*self.steady, CHANGING):
            self.received[name] = await self.drain(engine, name)
        return self

    async def drain(self, engine, queue):
        numbers = []
        while deliveries := await self.receive(engine, queue):
            numbers += [int(each.body) for each in deliveries]
            await engine.delete(queue, [each.receipt_handle for each in deliveries])
        return numbers

    async def receive(self, engine, queue):
        return await engine.receive(queue, limit=10)

    async def subscribe(self, engine, queue, colours):
        if colours:
            policy = json.dumps({"colour": sorted(colours)})
            attributes = {"RawMessageDelivery": "true", "FilterPolicy": policy}
            await engine.topics.subscribe(self.topic, queue, attributes, overwrite=True)
        else:
            current = (await engine.topics.get(self.topic)).subscription_of(queue)
            await engine.topics.unsubscribe(self.topic, current.id if current else "")

    async def admin(self, steady_engine):
        await steady_engine.delete_queue(DELETED)
        while true_ms() < self.end_ms:
            colours, start_ms = self.rng.choice([set(), {"red"}, {"blue"}, COLOURS]), true_ms()
            while True:
                instance = self.world.instance()
                call = self.subscribe(instance.engine, CHANGING, colours)
                if (await self.world.record(instance, "subscribe", CHANGING, call)).succeeded:
                    break
            self.changes.append(Change(start_ms, true_ms(), colours))
            await pass_ms(self.rng.uniform(0, 1_500))

    async def publisher(self, identity):
        instance = self.world.instance()
        while true_ms() < self.end_ms:
            await pass_ms(self.rng.uniform(0, 400))
            in_transaction, first = self.rng.random() < 0.4, len(self.published)
            batch = [
                Published(identity, self.rng.choice(sorted(COLOURS)), in_transaction, true_ms())
                for _ in range(self.rng.choice([1, 1, 3]))
            ]
            self.published += batch
            # A publisher may give up, and may also repeat a publish that has succeeded.
            for _ in range(self.rng.choice([1, 2, 3])):
                if instance.link.crashed.done():
                    instance = self.world.instance()
                call = self.publish(instance.engine, first, batch)
                operation = await self.world.record(instance, "publish", self.topic, call)
                for each in batch:
                    each.end_ms = true_ms()
                    each.succeeded |= operation.succeeded

    async def publish(self, engine, first, batch):
        publications = []
        for number, each in enumerate(batch, first):
            message = Outgoing(str(number), {"colour": Attribute("String", each.colour)})
            # Publishers share a FIFO group, and are each a tenant of a standard queue.
            group_id = "shared" if self.suffix else str(each.publisher)
            message.group_id = group_id if self.has_groups else None
            message.deduplication_id = str(number) if self.suffix else None
            publications.append(Publication(message))
        if batch[0].in_transaction:
            writes = [Put(own_key(first), {"n": len(batch)}, Absent("n"))]
            publishes = {self.topic: publications}
            await engine.transact(
                sends={}, deletes={}, publishes=publishes, writes=writes, sender_id="test"
            )
        else:
            fan_out = await engine.topics.publish(self.topic, publications, sender_id="test")
            assert all(isinstance(each, Sent) for each in fan_out.results)

    def possible_colours(self, queue, message):
        """Each set of colours that the subscription may have had during the publish."""
        if queue in self.steady:
            return [self.steady[queue]]
        ends_ms = [each.end_ms for each in self.changes[1:]] + [float("inf")]
        return [
            change.colours
            for change, replaced_ms in zip(self.changes, ends_ms, strict=True)
            if change.start_ms <= message.end_ms and replaced_ms >= message.start_ms
        ]

    def committed(self):
        """The messages whose transaction made its own write."""
        items = {
            first: self.world.cloud.items.get(own_key(first))
            for first in range(len(self.published))
        }
        return {first + n for first, item in items.items() if item for n in range(item["n"])}


def own_key(number):
    return Key(Table.MESSAGES, "the user's own", str(number))


def lost_copy(run):
    for number, message in enumerate(run.published):
        for queue, numbers in run.received.items():
            matches = all(message.colour in each for each in run.possible_colours(queue, message))
            if message.succeeded and matches and number not in numbers:
                yield f"{number} in {queue}"


def unwanted_copy(run):
    for queue, numbers in run.received.items():
        for number in numbers:
            message = run.published[number]
            if not any(message.colour in each for each in run.possible_colours(queue, message)):
                yield f"{number} in {queue}"


def torn_transaction(run):
    """Each matching queue has exactly one copy if the user's write was made, and else none."""
    committed = run.committed()
    for number, message in enumerate(run.published):
        for queue, colours in run.steady.items() if message.in_transaction else ():
            expected = number in committed and message.colour in colours
            if run.received[queue].count(number) != expected:
                yield f"{number} in {queue}"


def fifo_disorder(run):
    """A FIFO queue has each message once, and a publisher's successful ones in order."""
    for queue, numbers in run.received.items():
        if queue.endswith(".fifo"):
            yield from (
                f"{n} twice in {queue}" for n, count in Counter(numbers).items() if count > 1
            )
            for publisher in range(PUBLISHERS):
                messages = ((number, run.published[number]) for number in numbers)
                own = [n for n, each in messages if each.publisher == publisher and each.succeeded]
                if own != sorted(own):
                    yield f"{own} in {queue}"


def different_orders(run):
    """FIFO queues have their common messages in one order, even those whose publish failed."""
    if run.suffix:
        red, every = run.received["red.fifo"], run.received["also.fifo"]
        if red != [number for number in every if run.published[number].colour == "red"]:
            yield f"{red} and {every}"


CHECKS = [lost_copy, unwanted_copy, torn_transaction, fifo_disorder, different_orders]


def simulate(seed):
    async def play():
        return await Run(seed).play()

    return worlds.run(play())


def breaches(run):
    return [(check.__name__, found) for check in CHECKS for found in check(run)]
