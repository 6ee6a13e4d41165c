"""The basic cost budgets. They are counts, so they hold on any machine."""

import asyncio
from statistics import median

import pytest

from benchmarks import cost
from rowq.store.dynamodb import DynamoStore
from rowq.store.sqlite import SqliteStore
from rowq_cli.cost.billing import Bill, MeteredStore

every_traffic = pytest.mark.parametrize(
    "traffic", cost.BASIC + cost.FIFO, ids=lambda traffic: traffic.name
)


@every_traffic
def test_a_message_costs_no_more_than_its_budget(traffic):
    bill = asyncio.run(bill_for(traffic))
    assert 0 < cost.per_message(traffic, bill).total <= traffic.budget


def test_a_body_in_s3_bears_its_share_of_erasure():
    bill = Bill(s3_puts=cost.MESSAGES)
    each = cost.per_message(cost.BASIC[-1], bill)
    assert each.read_units >= 1
    assert each.s3_lists == pytest.approx(1 / 1_000)


async def bill_for(traffic):
    store = MeteredStore(SqliteStore(None), DynamoStore.traits)
    queue = cost.BusyQueue(store)
    await queue.open(traffic)
    store.bill = Bill()
    await queue.carry(traffic, cost.MESSAGES)
    await store.close()
    return store.bill


@every_traffic
async def test_the_wire_shows_the_same_bill_and_few_round_trips(ministack, traffic):
    metered = await cost.meter(ministack, traffic, 3 * traffic.batch)
    assert metered.on_the_wire == metered.at_the_interface
    assert traffic.fifo or 3 <= median(metered.round_trips) <= cost.ROUND_TRIP_BUDGET
