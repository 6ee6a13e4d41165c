"""The gauges and the totals that the tick publishes."""

import asyncio
import json
from collections import Counter

import pytest

from rowq.engine import Engine, Outgoing
from rowq.jobs import queue_gauges
from rowq.jobs.queue_gauges import QueueGauges
from rowq.store import StoreError
from rowq.store.dynamodb import DynamoStore
from rowq.store.sqlite import SqliteStore
from rowq_cli.cost.billing import Bill, MeteredStore
from tests.rig.emf import by_queue

MINUTE_MS = 60_000
VISIBLE = "ApproximateNumberOfMessagesVisible"


class Site:
    def __init__(self, store, clock, capsys):
        self.store, self.clock, self._capsys = store, clock, capsys
        self.engine = Engine(store, clock=clock)
        self.gauges = QueueGauges(self.engine)

    async def create(self, name, *, messages=0, dead_letters_to=None, **attributes):
        if dead_letters_to:
            arn = f"arn:aws:sqs:us-east-1:123456789012:{dead_letters_to}"
            policy = {"deadLetterTargetArn": arn, "maxReceiveCount": 1}
            attributes["RedrivePolicy"] = json.dumps(policy)
        await self.engine.create_queue(name, attributes, {})
        for number in range(messages):
            group = "g" if name.endswith(".fifo") else None
            await self.engine.send(name, [Outgoing(str(number), group_id=group)], sender_id="test")

    async def tick(self, after_ms=MINUTE_MS):
        self.clock.advance(after_ms)
        await self.gauges.run()
        return by_queue(self._capsys)

    def before_each_count(self, hook):
        counts = self.engine.counts

        async def hooked(name):
            await hook(name)
            return await counts(name)

        self.engine.counts = hooked


@pytest.fixture
async def site(clock, capsys, monkeypatch):
    monkeypatch.setenv("ROWQ_DEPLOYMENT", "staging")
    store = MeteredStore(SqliteStore(None), DynamoStore.traits)
    yield Site(store, clock, capsys)
    await store.close()


def totals(dead_letters=0, near_expiry=0):
    return {"DeadLetters": [dead_letters], "QueuesNearExpiry": [near_expiry]}


async def test_gauges_give_each_state_and_the_oldest_age(site):
    await site.create("jobs", messages=5)
    await site.engine.send("jobs", [Outgoing("later", delay_s=900)], sender_id="test")
    await site.engine.receive("jobs", limit=2, visibility_s=600)
    assert (await site.tick())["jobs"] == {
        VISIBLE: [3],
        "ApproximateNumberOfMessagesNotVisible": [2],
        "ApproximateNumberOfMessagesDelayed": [1],
        "ApproximateAgeOfOldestMessage": [60],
    }


async def test_an_emptied_queue_reports_zeros_for_half_an_hour_and_then_nothing(site):
    await site.create("idle")
    await site.create("jobs", messages=1)
    assert set(await site.tick()) == {None, "jobs"}
    await site.engine.purge("jobs")
    assert list((await site.tick(29 * MINUTE_MS))["jobs"].values()) == 4 * [[0]]
    assert await site.tick() == {None: totals()}


async def test_a_temporary_queue_has_gauges_only_after_its_first_hour(site):
    await site.create("replies", messages=1, IdleExpirySeconds="86400")
    assert "replies" not in await site.tick(59 * MINUTE_MS)
    assert "replies" in await site.tick()


async def test_dead_letters_are_the_messages_of_queues_that_a_policy_names(site):
    fifo = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
    await site.create("dead", messages=2)
    await site.create("dead.fifo", messages=1, **fifo)
    await site.create("jobs", messages=4, dead_letters_to="dead")
    await site.create("jobs.fifo", dead_letters_to="dead.fifo", **fifo)
    await site.engine.receive("dead", visibility_s=600)
    assert (await site.tick())[None] == totals(dead_letters=3)
    await site.engine.purge("dead")
    assert (await site.tick())[None] == totals(dead_letters=1)


async def test_a_scratch_queues_dead_letter_raises_no_alarm_in_its_first_hour(site):
    await site.create("dead", messages=1, IdleExpirySeconds="86400")
    await site.create("jobs", dead_letters_to="dead")
    assert (await site.tick(59 * MINUTE_MS))[None] == totals()
    assert (await site.tick())[None] == totals(dead_letters=1)


async def test_expiry_is_near_by_each_queues_own_retention(site):
    await site.create("brief", messages=1, MessageRetentionPeriod="1000")
    await site.create("long", messages=1)
    assert (await site.tick(799_000))[None] == totals()
    assert (await site.tick(1_000))[None] == totals(near_expiry=1)
    assert (await site.tick(201_000))[None] == totals()


async def test_a_thousand_idle_queues_cost_three_reads_each_and_no_metric(site):
    for number in range(1_000):
        await site.create(f"queue-{number}")
    site.store.bill = Bill()
    assert await site.tick() == {None: totals()}
    # And the list, and the round's place.
    assert site.store.bill == Bill(requests=3_002, read_units=3_007)


@pytest.mark.parametrize("limit", ["time", "queues"])
async def test_a_long_round_goes_on_from_a_cold_start_and_holds_its_totals(
    site, limit, monkeypatch
):
    await site.create("a-dead", messages=1)
    for number in range(11):
        await site.create(f"jobs-{number}", messages=1, dead_letters_to="a-dead")
    if limit == "time":
        site.before_each_count(lambda _: site.clock.sleep(queue_gauges.RUN_MS // 4))
    else:
        monkeypatch.setattr(queue_gauges, "QUEUES_PER_RUN", 4)

    async def one_round():
        counted, dead_letters = Counter(), []
        while len(counted) < 11:
            site.gauges = QueueGauges(site.engine)
            published = await site.tick()
            dead_letters += published.pop(None)["DeadLetters"]
            counted.update(name for name in published if name != "a-dead")
        assert set(counted.values()) == {1}
        return dead_letters

    first = await one_round()
    assert len(first) > 1
    assert set(first) == {1}
    await site.engine.purge("a-dead")
    *under_way, at_the_end = await one_round()
    assert (set(under_way), at_the_end) == ({1}, 0)


@pytest.mark.parametrize("trouble", ["fails", "hangs"])
async def test_a_queue_that_cannot_be_counted_hides_no_other_and_clears_no_alarm(
    site, trouble, capsys, monkeypatch
):
    await site.create("dead", messages=2)
    await site.create("jobs", messages=1, dead_letters_to="dead")
    await site.tick()

    async def spoil(name):
        if name == "dead":
            if trouble == "hangs":
                await asyncio.Event().wait()
            raise StoreError("denied")

    site.before_each_count(spoil)
    monkeypatch.setattr(queue_gauges, "COUNT_TIMEOUT_S", 0.3)
    with pytest.raises(RuntimeError, match="dead among them"):
        await site.tick()
    published = by_queue(capsys)
    assert (published[None], published["jobs"][VISIBLE]) == (totals(dead_letters=2), [1])


async def test_a_queue_that_is_deleted_during_the_round_is_no_failure(site):
    await site.create("jobs", messages=1)
    site.before_each_count(site.engine.delete_queue)
    assert await site.tick() == {None: totals()}


async def test_messages_that_a_limit_holds_back_have_a_gauge(site):
    await site.engine.create_queue("jobs", {"MaxInFlight": "2"}, {})
    await site.engine.send("jobs", [Outgoing("job")] * 5, sender_id="test")
    assert "NumberOfMessagesHeldBack" not in (await site.tick())["jobs"]
    await site.engine.receive("jobs", limit=10, visibility_s=600)
    assert (await site.tick())["jobs"]["NumberOfMessagesHeldBack"] == [3]
