"""Dollars for a million messages and for an idle month, beside SQS's. Computed, not billed.

The real engine and pumps run on the simulation's cloud, which counts units, requests and the time
that pumps and polls are held. The prices are us-east-1's list prices, without the free tier.
"""

import asyncio
import math
import os
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import asdict
from io import StringIO
from random import Random
from typing import NamedTuple
from unittest.mock import patch

from benchmarks import erasure
from benchmarks.bodies import random_body
from benchmarks.cost import MESSAGES_PER_SECOND, QUEUE, SENDER, UPKEEP_INTERVAL_S
from benchmarks.figures import Figure
from rowq.client.scheduler import Polling, Scheduler
from rowq.engine import Engine, Outgoing
from rowq.engine.erasure.blobs import BLOBS_AT_ONCE
from rowq.engine.erasure.service import PLACE, ROUND_INTERVAL_MS, Round
from rowq.engine.timeline.bodies import ORPHAN_AGE_MS
from rowq.jobs import Host, background_jobs, run_in_order
from rowq.jobs.queue_gauges import QueueGauges
from rowq.protocol import Response
from rowq.protocol import Traffic as Counts
from rowq.store import EXPIRES, Put
from rowq.telemetry.request_metrics import RequestMetrics
from rowq_cli.cost import billing, estimate, prices
from rowq_cli.cost.prices import COUNTING_S, MONTH_S, SQS_PRICE, STREAM_TRIGGER_S, TICK_S, Use
from rowq_server.payload_folder import PayloadFolder
from tests.pump.lambdas import Platform
from tests.simulation import world as worlds
from tests.simulation.virtual_time import pass_ms, true_ms
from tests.webhooks.simulated import WebhookPlatform

QSTASH_PRICE = 10.00
# A transactional put, its stream, a function and SQS: with single calls to SQS, and with batches.
OUTBOX_PRICE, BATCHED_OUTBOX_PRICE = 2.71, 1.41

# How long each of the erasure job's requests keeps the tick running.
ERASURE_REQUEST_S = 0.020
# What CloudWatch Logs adds to each line.
LOG_EVENT_BYTES = 26
# What DynamoDB adds to each stored item, and how late TTL removes one.
ITEM_OVERHEAD_BYTES = 100
TTL_LATE_S = 2 * 86_400
# An object is passed over while it is new, and then waits for half a round on average.
OBJECT_LIFE_S = (ORPHAN_AGE_MS + ROUND_INTERVAL_MS / 2) / 1000

POLL_S = 20
BUSY_S = 20
QUIET_MESSAGES = 100
IDLE_S = 600
POLLING, PUSH, DIRECT = WAYS = ["polling", "push", "direct"]
WEBHOOK, NOBODY = "webhook", "no consumer"
# `rowq.Worker` with its defaults. Any other client that polls is assumed to make the longest polls.
WORKER = "a library worker"
FUNCTION_URL = "polling through a function URL"
TRANSACTIONS = "transactions and push"


class Traffic(NamedTuple):
    name: str
    batch: int
    body_bytes: int = 200
    per_second: float = MESSAGES_PER_SECOND
    # How long a webhook's endpoint takes to respond.
    endpoint_ms: int = 0


TRAFFIC = [Traffic("singly", 1), Traffic("in tens", 10), Traffic("64 KiB", 1, 65_536)]
QUIET = [
    Traffic("ten a second", 1, per_second=10),
    Traffic("one a second", 1, per_second=1),
    Traffic("one a minute", 1, per_second=1 / 60),
]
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


class Run(NamedTuple):
    use: Use
    # The part of the functions' time in which pumps ran.
    pumped_s: float = 0


def run() -> Iterator[Figure]:
    with patch.dict(os.environ, ROWQ_DEPLOYMENT="production"):
        yield from _millions()
        yield from _webhooks()
        yield from _idle_months()
        yield from _estimates()


def _millions() -> Iterator[Figure]:
    times = 1e6 / (BUSY_S * MESSAGES_PER_SECOND)
    per_object = erasure.of_an_object(fifo=False)
    for traffic in TRAFFIC:
        uses = {way: worlds.run(_busy(way, traffic)).use for way in [*WAYS, FUNCTION_URL]}
        is_single = traffic is TRAFFIC[0]
        for way, use in uses.items():
            _erase(use, per_object * use.bill.s3_puts, at_once=BLOBS_AT_ONCE)
            name, sqs = f"a million, {way}, {traffic.name}", 3 * SQS_PRICE / traffic.batch
            budget = 3.50 if is_single and way == FUNCTION_URL else None
            yield _figure(name, use.dollars(times), sqs, at_most=budget)
        if is_single:
            logs = uses[POLLING].dollars(times)["logs"]
            yield Figure("metrics and logs, a million singly, $", logs, at_most=0.30)
        pushed, polled = (uses[way].bill.total * times / 1e6 for way in (PUSH, POLLING))
        note = f"{pushed / polled:.2f} times a polled message's"
        yield Figure(f"write units of a pushed message, {traffic.name}", pushed, note=note)
    for traffic in TRAFFIC[:2]:
        parts = worlds.run(_busy(TRANSACTIONS, traffic)).use.dollars(times)
        name = f"a million, {TRANSACTIONS}, sent {traffic.name}"
        yield _figure(name, parts, BATCHED_OUTBOX_PRICE, "a batched outbox", at_most=OUTBOX_PRICE)


def _webhooks() -> Iterator[Figure]:
    for traffic in WEBHOOK_TRAFFIC:
        (use, pumped_s), messages = worlds.run(_busy(WEBHOOK, traffic)), _messages(traffic)
        name = f"a million, {WEBHOOK}, {traffic.name}"
        yield _figure(name, use.dollars(1e6 / messages), QSTASH_PRICE, "QStash")
        waiting = pumped_s * prices.INSTANCE_SECOND_PRICE * 1e6 / messages
        yield Figure("  of which the pump's running time, $", waiting)
        yield Figure("  write units of a message", use.bill.total / messages)


def _idle_months() -> Iterator[Figure]:
    totals = {}
    sqs_pollers = {NOBODY: 0, WORKER: 1, POLLING: 1, PUSH: estimate.SQS_IDLE_POLLERS, DIRECT: 1}
    for way, pollers in sqs_pollers.items():
        totals[way] = sum((parts := _idle_month(way)).values())
        yield _figure(f"an idle month, {way}", parts, pollers * MONTH_S / POLL_S * SQS_PRICE / 1e6)
    yield Figure("one idle library worker, a month, $", totals[WORKER] - totals[NOBODY], at_most=5)
    yield _figure("an idle month, in the free tier", _idle_month(free_tier=True), 0, at_most=2)
    yield _figure("an idle month, monitoring off", _idle_month(monitoring=False), 0, at_most=1)


def _idle_month(
    way: str = NOBODY, *, monitoring: bool = True, free_tier: bool = False
) -> dict[str, float]:
    with redirect_stdout(StringIO()) as log:
        use = worlds.run(_idle(way, monitoring=monitoring))
    use.metrics_bytes = _billed_bytes(log)
    _erase(use, erasure.of_an_empty_round() * (IDLE_S * 1000 / ROUND_INTERVAL_MS), at_once=1)
    # An empty queue has one metric if it is polled through an endpoint, and otherwise none.
    watching = prices.monitoring(int(use.gateway_requests > 0), free_tier=free_tier)
    fixed = {"monitoring": watching * monitoring, "secrets": prices.SECRETS}
    return use.dollars(MONTH_S / IDLE_S) | fixed


def _estimates() -> Iterator[Figure]:
    """`rowq cost` has to stay close to the simulation."""

    def ratio(name: str, estimated: dict[str, float], simulated: dict[str, float]) -> Figure:
        value = sum(estimated.values()) / sum(simulated.values())
        return Figure(f"rowq cost / simulation, {name}", value, at_most=1.2, at_least=0.8)

    for way, consumer in {WORKER: "worker", POLLING: "sqs-client", DIRECT: "direct"}.items():
        idle = estimate.Workload(0, consumer=consumer)
        yield ratio(f"idle, {way}", estimate.month(idle), _idle_month(way))
    busy = [(POLLING, each) for each in TRAFFIC] + [(PUSH, each) for each in TRAFFIC + QUIET]
    for way, each in busy:
        consumer = "push" if way == PUSH else "sqs-client"
        workload = estimate.Workload(each.per_second, each.body_bytes, each.batch, consumer)
        simulated = worlds.run(_busy(way, each)).use.dollars(each.per_second / _messages(each))
        yield ratio(f"{way}, {each.name}", estimate.traffic(workload).dollars(), simulated)


def _erase(use: Use, bill: billing.Bill, *, at_once: int) -> None:
    use.bill += bill
    use.instance_s += bill.requests / at_once * ERASURE_REQUEST_S


def _billed_bytes(log: StringIO) -> int:
    return sum(len(line) + LOG_EVENT_BYTES for line in log.getvalue().splitlines())


def _messages(traffic: Traffic) -> int:
    return max(QUIET_MESSAGES, round(BUSY_S * traffic.per_second))


def _figure(
    name: str,
    parts: dict[str, float],
    price: float,
    peer: str = "SQS",
    at_most: float | None = None,
) -> Figure:
    note = ", ".join(f"{part} {dollars:.2f}" for part, dollars in parts.items())
    return Figure(f"{name}, $", sum(parts.values()), at_most, note=f"{note}; {peer} {price:.2f}")


async def _platform(way: str, batch: int = 10, endpoint_ms: int = 0) -> Platform:
    """It runs the stream trigger and ticks whether or not the queue has a push consumer."""
    platform = WebhookPlatform() if way == WEBHOOK else Platform()
    if way == WEBHOOK:
        await platform.webhook(QUEUE, takes_ms=endpoint_ms, max_concurrency=1_000)
    elif way == TRANSACTIONS:
        # Without a window, the pump would take each message as soon as it was sent.
        await platform.consumer(QUEUE, batch_size=10, window_s=1)
    elif way == PUSH:
        await platform.consumer(QUEUE, batch_size=batch)
    else:
        await platform.engine.create_queue(QUEUE, {}, {})
    platform.world.cloud.bill = billing.Bill()
    return platform


async def _busy(way: str, traffic: Traffic) -> Run:
    platform, use = await _platform(way, traffic.batch, traffic.endpoint_ms), Use()
    world, batches = platform.world, _messages(traffic) // traffic.batch
    busy_s = _messages(traffic) / traffic.per_second
    sender, consumer = world.instance().engine, world.instance().engine
    body = random_body(traffic.body_bytes, world.rng)

    async def send() -> None:
        messages = [Outgoing(body)] * traffic.batch
        if way == TRANSACTIONS:
            await sender.transact(sends={QUEUE: messages}, deletes={}, writes=[], sender_id=SENDER)
        else:
            await sender.send(QUEUE, messages, sender_id=SENDER)
        if way in (POLLING, FUNCTION_URL, DIRECT):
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

    requests = {POLLING: 3, FUNCTION_URL: 3, DIRECT: 0, TRANSACTIONS: 0}.get(way, 1)
    request_s = prices.request_s(traffic.batch)
    use.request(batches * requests, request_s, function_url=way == FUNCTION_URL)
    use.invoke(platform.triggers, STREAM_TRIGGER_S)
    use.invoke(min(busy_s / UPKEEP_INTERVAL_S, platform.triggers), COUNTING_S)
    use.invocations += len(platform.starts)
    use.instance_s += platform.pumped_ms / 1000
    _add_storage(use, world)
    if requests:
        use.metrics_bytes = busy_s * await _metrics_bytes_a_second(sender, traffic, requests)
    return Run(use, platform.pumped_ms / 1000)


def _add_storage(use: Use, world: worlds.World) -> None:
    now_s = true_ms() / 1000
    for key, item in world.cloud.items.items():
        if EXPIRES in item:
            size_bytes = billing.item_bytes(key, item) + ITEM_OVERHEAD_BYTES
            use.table_byte_s += size_bytes * (item[EXPIRES] + TTL_LATE_S - now_s)
    use.bucket_byte_s = OBJECT_LIFE_S * sum(len(data) for data, *_ in world.cloud.blobs.values())


async def _metrics_bytes_a_second(engine: Engine, traffic: Traffic, kinds: int) -> float:
    """Run the real publisher in as many instances as the requests keep busy, once it is warm."""
    count, rng = traffic.batch, Random(0)
    sent = Counts(sent=count, sent_bytes=count * traffic.body_bytes)
    requests = [sent, Counts(received=count), Counts(deleted=count)][:kinds]
    interval_s = count / traffic.per_second
    busy = math.ceil(kinds * prices.request_s(count) / interval_s)
    instances = [RequestMetrics(engine) for _ in range(busy)]
    for duration_s in (180, 60):
        with redirect_stdout(StringIO()) as log:
            for _ in range(round(duration_s / interval_s)):
                for counts in requests:
                    response = Response(200, {}, b"", queue=QUEUE, traffic=counts)
                    await rng.choice(instances).record(response)
                await pass_ms(interval_s * 1000)
    return _billed_bytes(log) / duration_s


async def _idle(way: str, *, monitoring: bool) -> Use:
    """A deployment with one queue, which is empty."""
    platform, use = await _platform(way), Use()
    engine, polling = platform.world.instance().engine, platform.world.instance().engine

    async def watch_task(source: str, task_id: str) -> None:
        raise RuntimeError("An idle deployment has no move task.")

    # The platform runs the pumps' job.
    payloads = PayloadFolder(None, engine.clock)
    gauges = QueueGauges(engine).run if monitoring else None
    jobs = background_jobs(engine, Host(watch_task, payloads, publish_gauges=gauges))
    metrics = RequestMetrics(polling)
    empty = Response(200, {}, b"", queue=QUEUE, traffic=Counts(empty_receives=1))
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
            await metrics.record(empty)

    async def work() -> None:
        """Poll when and for as long as the worker's own scheduler says."""
        scheduler, end_ms = Scheduler({_Queue(): 1}, concurrency=1), true_ms() + IDLE_S * 1000
        rule = Polling.choose(["https://" if way == WORKER else ""], wait_s=None)
        while way in (WORKER, DIRECT) and (began_ms := true_ms()) < end_ms:
            if turn := scheduler.next_poll(rule, began_ms / 1000):
                await polling.receive(QUEUE, wait_s=turn.wait_s)
                scheduler.record_poll(turn, 0, true_ms() / 1000)
                if way == WORKER:
                    use.request(1, max(prices.REQUEST_S, (true_ms() - began_ms) / 1000))
                    await metrics.record(empty)
            else:
                await pass_ms(1 + scheduler.pause_s(began_ms / 1000) * 1000)

    # The last wait lets the platform's own tick end.
    await asyncio.gather(tick(), poll(), work(), pass_ms(IDLE_S * 1000 + 1_000))
    use.bill = platform.world.cloud.bill
    return use
