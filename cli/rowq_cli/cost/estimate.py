"""A month's bill for one queue with steady traffic.

The tables' share is metered, by passing a few messages through the real engine. The rest is
arithmetic, which `make bench ONLY=dollars` compares with a simulation of the whole deployment.
"""

import asyncio
from base64 import b85encode
from random import Random
from typing import Literal, NamedTuple

from rowq.client.scheduler import Polling
from rowq.engine import MAX_WAIT_S, Engine, ManualClock, Outgoing, SystemClock
from rowq.pump.run import IDLE_TIMEOUT_MS
from rowq.store.dynamodb import DynamoStore
from rowq.store.sqlite import SqliteStore
from rowq_cli.cost import prices
from rowq_cli.cost.billing import Bill, MeteredStore
from rowq_cli.cost.prices import MINUTES_A_MONTH, MONTH_S, Use

Consumer = Literal["worker", "sqs-client", "push", "direct"]

METERED_BATCHES = 20
SQS_CHUNK_BYTES = 64 * 1024
# The long polls that Lambda keeps on an idle SQS queue.
SQS_IDLE_POLLERS = 2
# A queue that is in use has its gauges and its traffic metrics.
QUEUE_METRICS = 9

# These are approximations of what the simulation counts.
TICK_READ_UNITS = 12
LONG_POLL_READ_UNITS_A_SECOND = 2
SHORT_POLL_READ_UNITS = 2
PUMP_START = Bill(write_units=3, read_units=14)
PUMP_SECOND = Bill(write_units=1, read_units=30)

STREAM_POLLS_A_SECOND = 4
COUNTING_WINDOW_S = 5


class Workload(NamedTuple):
    per_second: float
    size_bytes: int = 200
    batch: int = 1
    consumer: Consumer = "worker"
    # How many consumers poll. A push consumer has none.
    pollers: int = 1
    fifo: bool = False
    transactions: bool = False
    function_url: bool = False
    monitoring: bool = True
    free_tier: bool = False

    @property
    def batches_a_second(self) -> float:
        return self.per_second / self.batch


def month(workload: Workload) -> dict[str, float]:
    """Dollars for each part of the bill."""
    ticks = Use(Bill(read_units=TICK_READ_UNITS))
    ticks.invoke(1, prices.TICK_S)
    fixed, used = ticks.dollars(MINUTES_A_MONTH), traffic(workload).dollars(MONTH_S)
    # A metric is billed for the hours in which it is published. Empty polls publish one.
    busy_share = min(1, workload.batches_a_second * 3_600)
    queue_metrics = max(QUEUE_METRICS * busy_share, workload.consumer in ("worker", "sqs-client"))
    monitoring = prices.monitoring(queue_metrics, free_tier=workload.free_tier)
    monitoring += prices.ALARM_METRIC_PRICE * workload.function_url
    return {part: fixed[part] + used[part] for part in used} | {
        "monitoring": monitoring if workload.monitoring else 0,
        "secrets": prices.SECRETS,
    }


def sqs_month(workload: Workload) -> float:
    chunks = -(-workload.size_bytes * workload.batch // SQS_CHUNK_BYTES)
    pollers = SQS_IDLE_POLLERS if workload.consumer == "push" else workload.pollers
    requests = workload.batches_a_second * (2 * chunks + 1) + pollers / MAX_WAIT_S
    return requests * MONTH_S * (prices.SQS_FIFO_PRICE if workload.fifo else prices.SQS_PRICE) / 1e6


def traffic(workload: Workload) -> Use:
    """What the queue uses in one second."""
    rate, consumer = workload.batches_a_second, workload.consumer
    use = Use(asyncio.run(_meter_batch(workload)) * rate if rate else Bill())
    use.invoke(min(STREAM_POLLS_A_SECOND, 2 * rate), prices.STREAM_TRIGGER_S)
    use.invoke(min(1 / COUNTING_WINDOW_S, rate), prices.COUNTING_S)
    sends = 0 if workload.transactions or consumer == "direct" else rate
    receives_and_deletes = 0 if consumer in ("push", "direct") else 2 * rate
    requests = sends + receives_and_deletes
    use.request(requests, prices.request_s(workload.batch), function_url=workload.function_url)
    if consumer == "push":
        _add_pump(use, rate)
    else:
        requests += _add_polls(use, workload)
    if workload.monitoring:
        use.metrics_bytes = _metrics_lines(requests) * prices.METRICS_LINE_BYTES
    return use


def _add_pump(use: Use, rate: float) -> None:
    """A pump stays for a moment after each batch, so with frequent batches it never stops."""
    running = min(1, rate * IDLE_TIMEOUT_MS / 1000)
    starts = rate if running < 1 else 0
    use.invocations += starts
    use.instance_s += running
    use.bill += PUMP_START * starts + PUMP_SECOND * running


def _add_polls(use: Use, workload: Workload) -> float:
    """Add the time in long polls, and the receives that find nothing. Return how many those are."""
    rate, pollers = workload.batches_a_second, workload.pollers
    if workload.consumer == "worker":
        # After each batch it makes one short long poll, and then it sleeps between short polls.
        rule = Polling.choose(["https://"], wait_s=None)
        waiting = min(pollers, rate * rule.wait_s)
        empty = (pollers - waiting) / (rule.skip_s + prices.REQUEST_S)
    else:
        waiting, empty = pollers, max(0, pollers / MAX_WAIT_S - rate)
    use.bill.read_units += waiting * LONG_POLL_READ_UNITS_A_SECOND + empty * SHORT_POLL_READ_UNITS
    if workload.consumer == "direct":
        return 0
    use.instance_s += waiting
    use.request(empty, prices.REQUEST_S, function_url=workload.function_url)
    return empty


def _metrics_lines(requests: float) -> float:
    """An instance writes about five lines a second at most, however many requests it serves."""
    return min(requests, 5 * max(1, requests * prices.REQUEST_S))


async def _meter_batch(workload: Workload) -> Bill:
    """The bill for sending, receiving and deleting one batch of bodies that do not compress."""
    store = MeteredStore(SqliteStore(None), DynamoStore.traits)
    clock, rng = ManualClock(SystemClock().now_ms()), Random(0)
    engine, name = Engine(store, clock=clock), "orders.fifo" if workload.fifo else "orders"
    fifo = {"FifoQueue": "true", "ContentBasedDeduplication": "false"}
    await engine.create_queue(name, fifo if workload.fifo else {}, {})

    def message() -> Outgoing:
        body = b85encode(rng.randbytes(workload.size_bytes)).decode()[: workload.size_bytes]
        if workload.fifo:
            return Outgoing(body, group_id="customer", deduplication_id=rng.randbytes(16).hex())
        return Outgoing(body)

    for number in range(1 + METERED_BATCHES):
        # The first batch pays for what a queue needs only once.
        if number == 1:
            store.bill = Bill()
        messages = [message() for _ in range(workload.batch)]
        if workload.transactions:
            await engine.transact(sends={name: messages}, deletes={}, writes=[], sender_id="sender")
        else:
            await engine.send(name, messages, sender_id="sender")
        received = await engine.receive(name, limit=workload.batch)
        await engine.delete(name, [each.receipt_handle for each in received])
        clock.advance(round(min(60, 1 / workload.batches_a_second) * 1000))
    await store.close()
    return store.bill * (1 / METERED_BATCHES)
