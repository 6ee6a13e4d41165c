"""Every queue of a FIFO topic gets one order, however many queues and publishers there are."""

import asyncio
import json
from unittest import mock

import pytest

from rowq.engine import Outgoing, Publication
from rowq.engine.base.errors import TryAgain
from rowq.engine.core.transaction import Transaction
from rowq.engine.timeline.lanes import LaneOpener
from rowq.engine.topics.numbering import HOLD_MS
from rowq.store import Uncertain
from tests.simulation import world as worlds
from tests.simulation.link import Faults
from tests.simulation.virtual_time import pass_ms

TOPIC = "events.fifo"
# This many queues need two transactions.
MANY = 36


class Scene:
    def __init__(self):
        self.world = worlds.World(faults=Faults(latency_ms=(1, 15)))
        self.engine = self.world.instance().engine

    async def subscribe(self, count, **attributes):
        self.queues = [f"q{number}.fifo" for number in range(count)]
        await self.engine.topics.create(TOPIC, {"FifoTopic": "true"}, {}, arn="arn")
        for name in self.queues:
            await self.engine.create_queue(name, {"FifoQueue": "true", **attributes}, {})
            await self.engine.topics.subscribe(TOPIC, name, {})
        return self

    async def publish(self, *bodies):
        """Each publish has a process of its own, as it may on Lambda."""
        batch = [Publication(Outgoing(b, group_id="g", deduplication_id=b)) for b in bodies]
        return await self.world.instance().engine.topics.publish(TOPIC, batch, sender_id="test")

    async def fail_after_one_transaction(self, body):
        async def commit_and_fail(*arguments, commit=Transaction.commit, **options):
            await commit(*arguments, **options)
            raise Uncertain("The process has crashed.")

        with mock.patch.object(Transaction, "commit", commit_and_fail), pytest.raises(Uncertain):
            await self.publish(body)

    async def envelopes(self):
        received = [await self.engine.receive(name, limit=10) for name in self.queues]
        return [[json.loads(each.body) for each in deliveries] for deliveries in received]

    async def orders(self):
        return {"".join(each["Message"] for each in queue) for queue in await self.envelopes()}


@pytest.mark.parametrize("queues", [3, MANY])
def test_overlapping_publishes_have_one_order_and_rising_numbers(queues):
    async def play():
        scene = await Scene().subscribe(queues)
        await asyncio.gather(*(scene.publish(*batch) for batch in ["a", "bc", "d", "e", "a"]))
        return await scene.envelopes()

    first, *others = [
        [(each["SequenceNumber"], each["MessageId"], each["Message"]) for each in queue]
        for queue in worlds.run(play())
    ]
    assert others == [first] * (queues - 1)
    assert first == sorted(first)
    assert sorted(body for *_, body in first) == [*"abcde"]


def test_a_group_waits_for_the_retry_of_an_unfinished_publish():
    async def play():
        scene = await Scene().subscribe(MANY)
        await scene.fail_after_one_transaction("a")
        with pytest.raises(TryAgain):
            await scene.publish("b")
        await scene.publish("b", "a")
        await scene.publish("c")
        return await scene.orders()

    assert worlds.run(play()) == {"abc"}


def test_a_group_does_not_wait_for_ever_and_a_late_retry_reaches_each_queue_once():
    async def play():
        scene = await Scene().subscribe(MANY)
        await scene.fail_after_one_transaction("a")
        await pass_ms(HOLD_MS)
        await scene.publish("b")
        await scene.publish("a")
        return await scene.orders()

    assert worlds.run(play()) == {"ab", "ba"}


def test_a_publish_that_needs_more_writes_than_it_expects_is_split_again():
    async def play():
        scene = await Scene().subscribe(MANY)
        with mock.patch("rowq.engine.topics.publish.Publisher._likely_writes", return_value=1):
            await scene.publish("a")
        return await scene.orders()

    assert worlds.run(play()) == {"a"}


def test_a_duplicate_checks_that_the_lanes_of_its_original_are_open():
    async def play():
        scene = await Scene().subscribe(1)
        with (
            mock.patch.object(LaneOpener, "pick", return_value=3),
            mock.patch.object(LaneOpener, "confirm", side_effect=Uncertain("It has crashed.")),
            pytest.raises(Uncertain),
        ):
            await scene.publish("a")
        before = await scene.orders()
        await scene.publish("a")
        return before, await scene.orders()

    assert worlds.run(play()) == ({""}, {"a"})
