"""Dollars for a million messages and for an idle month, beside SQS's. Computed, not billed.

The real engine and pumps run on the simulation's cloud, which counts units, requests and the time
that pumps and polls are held. The prices are us-east-1's list prices, without the free tier.
"""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, field
from io import StringIO
from typing import NamedTuple
from unittest.mock import patch

from benchmarks import billing, erasure
from benchmarks.bodies import random_body
from benchmarks.cost import MESSAGES_PER_SECOND, QUEUE, SENDER, UPKEEP_INTERVAL_S
from benchmarks.figures import Figure
from benchmarks.monitoring import MINUTES_A_MONTH
from rowq.client.scheduler import Polling, Scheduler
from rowq.engine import Outgoing
from rowq.engine.erasure.blobs import BLOBS_AT_ONCE
from rowq.engine.erasure.service import PLACE, ROUND_INTERVAL_MS, Round
from rowq.engine.timeline.bodies import ORPHAN_AGE_MS
from rowq.jobs import Host, background_jobs, run_in_order
from rowq.jobs.queue_gauges import QueueGauges
from rowq.store import EXPIRES, Put
from rowq_server.payload_folder import PayloadFolder
from tests.pump.lambdas import Platform
from tests.simulation import world as worlds
from tests.simulation.virtual_time import pass_ms, true_ms
from tests.webhooks.simulated import WebhookPlatform

# Dollars for a million.
GATEWAY_PRICE = 1.00
INVOCATION_PRICE = 0.20
SQS_PRICE = 0.40
QSTASH_PRICE = 10.00
# On arm64, with 512 MB.
INSTANCE_SECOND_PRICE = 0.0000133334 / 2
# Dollars for a GB: of logs taken in, or kept for a month. The tables have continuous backups.
LOG_PRICE = 0.50
TABLE_PRICE = 0.25 + 0.20
BUCKET_PRICE = 0.023
# Dollars a month.
METRIC_PRICE = 0.30
SECRETS = 2 * 0.40
# The metrics in alarms, the dashboard, and the two totals.
MONITORING = 33 * 0.10 + 3.00 + 2 * METRIC_PRICE

# Assumed, because only Lambda could say: how long an invocation is billed for.
REQUEST_S = {1: 0.025, 10: 0.050}
STREAM_TRIGGER_S = 0.025
COUNTING_S = TICK_S = 0.2
# How long each of the erasure job's requests keeps the tick running.
ERASURE_REQUEST_S = 0.020
# A request's line of metrics, and its line in the gateway's log.
LOG_BYTES = 340 + 200
# What DynamoDB adds to each stored item, and how late TTL removes one.
ITEM_OVERHEAD_BYTES = 100
TTL_LATE_S = 2 * 86_400
# An object is passed over while it is new, and then waits for half a round on average.
OBJECT_LIFE_S = (ORPHAN_AGE_MS + ROUND_INTERVAL_MS / 2) / 1000
# The long polls that Lambda keeps on an idle SQS queue.
SQS_IDLE_POLLERS = 2

POLL_S = 20
MONTH_S = MINUTES_A_MONTH * 60
BUSY_S = 20
QUIET_MESSAGES = 100
IDLE_S = 600
GB = 1024**3
POLLING, PUSH, DIRECT = WAYS = ["polling", "push", "direct"]
WEBHOOK = "webhook"
# `rowq.Worker` with its defaults. Any other client that polls is assumed to make the longest polls.
WORKER = "a library worker"
WORKER_BUDGET = 5


class Traffic(NamedTuple):
    name: str
    batch: int
    body_bytes: int = 200
    per_second: float = MESSAGES_PER_SECOND
    # How long a webhook's endpoint takes to respond.
    endpoint_ms: int = 0


TRAFFIC = [Traffic("singly", 1), Traffic("in tens", 10), Traffic("64 KiB", 1, 65_536)]
WEBHOOK_TRAFFIC = [
    Traffic("200 ms, singly", 1, endpoint_ms=200),
    Traffic("200 ms, in tens", 10, endpoint_ms=200),
    Traffic("2 s, singly", 1, endpoint_ms=2_000),
    Traffic("2 s, one a second", 1, per_second=1, endpoint_ms=2_000),
    Traffic("200 ms, one a minute", 1, per_second=1 / 60, endpoint_ms=200),
    Traffic("2 s, one a minute", 1, per_second=1 / 60, endpoint_ms=2_000),
]


class _Queue:
    is_fifo = False


@dataclass
class Use:
    """All that a run is billed for."""

    bill: billing.Bill = field(default_factory=billing.Bill)
    requests: int = 0
    invocations: float = 0
    instance_s: float = 0
    # The part of `instance_s` in which pumps ran.
    pumped_s: float = 0
    table_byte_s: float = 0
    bucket_byte_s: float = 0

    def invoke(self, times: float, each_s: float) -> None:
        self.invocations += times
        self.instance_s += times * each_s

    def request(self, times: int, each_s: float) -> None:
        self.requests += times
        self.invoke(times, each_s)

    def erase(self, bill: billing.Bill, *, at_once: int) -> None:
        self.bill += bill
        self.instance_s += bill.requests / at_once * ERASURE_REQUEST_S

    def dollars(self, times: float) -> Counter[str]:
        bill, gb_months = self.bill, 1 / GB / MONTH_S
        units = (
            bill.write_units * billing.WRITE_UNIT_PRICE + bill.read_units * billing.READ_UNIT_PRICE
        )
        parts = {
            "gateway": self.requests * GATEWAY_PRICE / 1e6,
            "Lambda": self.invocations * INVOCATION_PRICE / 1e6
            + self.instance_s * INSTANCE_SECOND_PRICE,
            "tables": units / 1e6 + self.table_byte_s * gb_months * TABLE_PRICE,
            "S3": bill.s3_microdollars / 1e6 + self.bucket_byte_s * gb_months * BUCKET_PRICE,
            "metrics": self.requests * LOG_BYTES / GB * LOG_PRICE,
        }
        return Counter({part: dollars * times for part, dollars in parts.items()})


def run() -> Iterator[Figure]:
    messages = BUSY_S * MESSAGES_PER_SECOND
    per_object, per_round = erasure.of_an_object(fifo=False), erasure.of_an_empty_round()
    for traffic in TRAFFIC:
        uses = {way: worlds.run(_busy(way, traffic)) for way in WAYS}
        for way, use in uses.items():
            use.erase(per_object * use.bill.s3_puts, at_once=BLOBS_AT_ONCE)
            name, sqs = f"a million, {way}, {traffic.name}", 3 * SQS_PRICE / traffic.batch
            yield _figure(name, use.dollars(1e6 / messages), sqs)
        pushed, polled = (uses[way].bill.total / messages for way in (PUSH, POLLING))
        note = f"{pushed / polled:.2f} times a polled message's"
        yield Figure(f"write units of a pushed message, {traffic.name}", pushed, note=note)
    yield from _webhooks()
    idle = {}
    sqs_pollers = {"no consumer": 0, WORKER: 1, POLLING: 1, PUSH: SQS_IDLE_POLLERS, DIRECT: 1}
    for way, pollers in sqs_pollers.items():
        with patch.dict(os.environ, ROWQ_DEPLOYMENT="production"), redirect_stdout(StringIO()):
            use = worlds.run(_idle(way))
        use.erase(per_round * (IDLE_S * 1000 / ROUND_INTERVAL_MS), at_once=1)
        parts = use.dollars(MONTH_S / IDLE_S)
        # An empty queue has one metric if it is polled through an endpoint, and otherwise none.
        parts.update(metrics=MONITORING + METRIC_PRICE * (use.requests > 0), secrets=SECRETS)
        idle[way] = parts.total()
        yield _figure(f"an idle month, {way}", parts, pollers * MONTH_S / POLL_S * SQS_PRICE / 1e6)
    added = idle[WORKER] - idle["no consumer"]
    yield Figure("one idle library worker, a month, $", added, at_most=WORKER_BUDGET)


def _webhooks() -> Iterator[Figure]:
    for traffic in WEBHOOK_TRAFFIC:
        use, messages = worlds.run(_busy(WEBHOOK, traffic)), _messages(traffic)
        name = f"a million, {WEBHOOK}, {traffic.name}"
        yield _figure(name, use.dollars(1e6 / messages), QSTASH_PRICE, "QStash")
        waiting = use.pumped_s * INSTANCE_SECOND_PRICE * 1e6 / messages
        yield Figure("  of which the pump's running time, $", waiting)
        yield Figure("  write units of a message", use.bill.total / messages)


def _messages(traffic: Traffic) -> int:
    return max(QUIET_MESSAGES, round(BUSY_S * traffic.per_second))


def _figure(name: str, parts: Counter[str], price: float, peer: str = "SQS") -> Figure:
    note = ", ".join(f"{part} {dollars:.2f}" for part, dollars in parts.items())
    return Figure(f"{name}, $", parts.total(), note=f"{note}; {peer} {price:.2f}")


async def _platform(way: str, batch: int = 10, endpoint_ms: int = 0) -> Platform:
    """It runs the stream trigger and ticks whether or not the queue has a push consumer."""
    platform = WebhookPlatform() if way == WEBHOOK else Platform()
    if way == WEBHOOK:
        await platform.webhook(QUEUE, takes_ms=endpoint_ms, max_concurrency=1_000)
    elif way == PUSH:
        await platform.consumer(QUEUE, batch_size=batch)
    else:
        await platform.engine.create_queue(QUEUE, {}, {})
    platform.world.cloud.bill = billing.Bill()
    return platform


async def _busy(way: str, traffic: Traffic) -> Use:
    platform, use = await _platform(way, traffic.batch, traffic.endpoint_ms), Use()
    world, batches = platform.world, _messages(traffic) // traffic.batch
    busy_s = _messages(traffic) / traffic.per_second
    sender, consumer = world.instance().engine, world.instance().engine
    body = random_body(traffic.body_bytes, world.rng)

    async def send() -> None:
        await sender.send(QUEUE, [Outgoing(body)] * traffic.batch, sender_id=SENDER)
        if way in (POLLING, DIRECT):
            await consume()

    async def consume() -> None:
        async with turn:
            received = await consumer.receive(QUEUE, limit=traffic.batch)
        await consumer.delete(QUEUE, [each.receipt_handle for each in received])

    turn = asyncio.Lock()
    async with asyncio.TaskGroup() as under_way:
        for _ in range(batches):
            under_way.create_task(send())
            await pass_ms(1000 * busy_s / batches)
    while any(platform.pumps.values()):
        await pass_ms(100)
    use.bill, world.cloud.bill = world.cloud.bill, billing.Bill()
    if await platform.left(QUEUE):
        raise RuntimeError("The messages that were sent were not all received and deleted.")

    use.request(batches * {POLLING: 3, DIRECT: 0}.get(way, 1), REQUEST_S[traffic.batch])
    use.invoke(platform.triggers, STREAM_TRIGGER_S)
    use.invoke(min(busy_s / UPKEEP_INTERVAL_S, platform.triggers), COUNTING_S)
    use.invocations += len(platform.starts)
    use.pumped_s = platform.pumped_ms / 1000
    use.instance_s += use.pumped_s
    now_s = true_ms() / 1000
    for key, item in world.cloud.items.items():
        if EXPIRES in item:
            size_bytes = billing.item_bytes(key, item) + ITEM_OVERHEAD_BYTES
            use.table_byte_s += size_bytes * (item[EXPIRES] + TTL_LATE_S - now_s)
    use.bucket_byte_s = OBJECT_LIFE_S * sum(len(data) for data, *_ in world.cloud.blobs.values())
    return use


async def _idle(way: str) -> Use:
    """A deployment with one queue, which is empty."""
    platform, use = await _platform(way), Use()
    engine, polling = platform.world.instance().engine, platform.world.instance().engine

    async def watch_task(source: str, task_id: str) -> None:
        raise RuntimeError("An idle deployment has no move task.")

    # The platform runs the pumps' job.
    payloads = PayloadFolder(None, engine.clock)
    jobs = background_jobs(
        engine, Host(watch_task, payloads, publish_gauges=QueueGauges(engine).run)
    )
    # Erasure has a round twice a day, so `run` adds these few minutes' share of one.
    ended = Round(started_ms=engine.clock.now_ms(), has_gaps=0)
    platform.world.cloud.write(Put(PLACE, asdict(ended)))
    platform.world.cloud.bill = billing.Bill()

    async def tick() -> None:
        for _ in range(IDLE_S // 60):
            await asyncio.gather(run_in_order(engine, jobs), pass_ms(60_000))
            use.invoke(1, TICK_S)

    async def poll() -> None:
        for _ in range(IDLE_S // POLL_S if way == POLLING else 0):
            began_ms = true_ms()
            await polling.receive(QUEUE, wait_s=POLL_S)
            use.request(1, (true_ms() - began_ms) / 1000)

    async def work() -> None:
        """Poll when and for as long as the worker's own scheduler says."""
        scheduler, end_ms = Scheduler({_Queue(): 1}, concurrency=1), true_ms() + IDLE_S * 1000
        rule = Polling.choose(["https://" if way == WORKER else ""], wait_s=None)
        while way in (WORKER, DIRECT) and (began_ms := true_ms()) < end_ms:
            if turn := scheduler.next_poll(rule, began_ms / 1000):
                await polling.receive(QUEUE, wait_s=turn.wait_s)
                scheduler.record_poll(turn, 0, true_ms() / 1000)
                use.request(way == WORKER, max(REQUEST_S[1], (true_ms() - began_ms) / 1000))
            else:
                await pass_ms(1 + scheduler.pause_s(began_ms / 1000) * 1000)

    # The last wait lets the platform's own tick end.
    await asyncio.gather(tick(), poll(), work(), pass_ms(IDLE_S * 1000 + 1_000))
    use.bill = platform.world.cloud.bill
    return use
