"""The docs on FIFO queues, dead letters and the extensions say what is so."""

import re
import runpy
from collections import Counter

import pytest

from benchmarks.cost import BusyQueue, Traffic
from rowq import Worker
from rowq.engine.model import attributes
from rowq.protocol.model import rowq_model
from rowq.store.dynamodb import DynamoStore
from rowq.store.sqlite import SqliteStore
from rowq_cli.cost.billing import TRANSACTION_FACTOR, MeteredStore, units_to_write
from tests.behaviour.harness import wait_until
from tests.rig import docs
from tests.rig.sqs_shapes import botocore_model

EXAMPLE = docs.DOCS.parent / "examples" / "request_reply"
PARTITION_UNITS_PER_S = 1_000


@pytest.mark.parametrize(
    "name",
    [
        "guides/failures.md#retry-backoff",
        "guides/failures.md#dead-letters-and-redrive",
        "guides/fifo.md#deduplication",
        "guides/delivery.md#fair-queues",
        "guides/fifo.md#fifo-queues",
        "guides/delivery.md#pausing-a-queue",
        "guides/failures.md#peek-and-cancel",
        "guides/failures.md#move-or-cancel-many-messages",
        "guides/history.md",
        "guides/limits.md",
        "guides/delivery.md#priority",
        "guides/delivery.md#schedules",
        "guides/delivery.md#temporary-queues",
    ],
)
def test_the_page_runs_and_prints_what_it_says(rowq_server, name):
    docs.run(*docs.snippets("reference/extensions.md"), *docs.snippets(name))


def test_the_reference_lists_every_extension_and_every_action():
    sqs = botocore_model()
    own = attributes.SETTINGS.keys() - set(sqs["shapes"]["QueueAttributeName"]["enum"])
    rows = set(
        re.findall(
            r"^\| `(\w+)` \|",
            docs.text("reference/extensions.md").split("\n## From boto3")[0],
            re.MULTILINE,
        )
    )
    read_only = {"ApproximateAgeOfOldestMessage", "HeldBackBy"}
    assert rows == own | read_only | rowq_model()["operations"].keys()
    assert sqs["operations"].keys() <= set(
        re.findall(r"`(\w+)`", docs.text("reference/sqs-compatibility.md"))
    )


def test_a_request_is_answered_and_its_queue_goes_by_itself(
    rowq_server, rowq_client, in_background
):
    ask = runpy.run_path(EXAMPLE / "requester.py")["ask"]
    answer = runpy.run_path(EXAMPLE / "responder.py")["answer"]
    requests = rowq_client.create_queue("requests")
    reply = in_background(ask, rowq_client, "hello")
    wait_until(lambda: requests.counts().available)
    requests.send("too late", attributes={"reply_to": "replies-gone"})
    Worker(answer, requests).drain()
    assert (reply.result(timeout=20), requests.counts()) == ("HELLO", (0, 0, 0))
    rowq_server.advance(330)
    assert list(rowq_client.queues()) == [requests]


class PartitionMeter(MeteredStore):
    def __init__(self):
        super().__init__(SqliteStore(None), DynamoStore.traits)
        self.units = Counter()

    async def write(self, write):
        await self._charge([write], 1)
        return await super().write(write)

    async def transact(self, writes, *, token):
        await self._charge(writes, TRANSACTION_FACTOR)
        await super().transact(writes, token=token)

    async def _charge(self, writes, factor):
        for write in writes:
            units = factor * units_to_write(write, await self.get(write.key))
            self.units[write.key.table, write.key.partition] += units


@pytest.mark.parametrize("batch", [1, 10])
async def test_what_a_group_can_carry_follows_from_its_busiest_partition(batch):
    meter, traffic = PartitionMeter(), Traffic("one group", 200, batch, budget=0, fifo=True)
    queue = BusyQueue(meter)
    await queue.open(traffic)
    meter.units.clear()
    await queue.carry(traffic, batch)
    await meter.close()
    units = max(meter.units.values())
    assert f"| {batch} | {units} | {PARTITION_UNITS_PER_S * batch // units:,} |" in docs.text(
        "guides/fifo.md#fifo-queues"
    )
