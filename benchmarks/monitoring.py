"""What metrics cost: the read units of a queue's gauges, and the bytes of log that carry them."""

import asyncio
import io
import os
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.cost import FIFO_ATTRIBUTES, QUEUE, SENDER
from benchmarks.figures import Figure
from rowq.engine import Engine, Outgoing
from rowq.engine.base.clock import ManualClock, SystemClock
from rowq.jobs.queue_gauges import QueueGauges
from rowq.protocol import Response, Traffic
from rowq.store.dynamodb import DynamoStore
from rowq.store.sqlite import SqliteStore
from rowq.telemetry.request_metrics import RequestMetrics
from rowq_cli.cost.billing import READ_UNIT_PRICE, Bill, MeteredStore
from rowq_cli.cost.prices import MINUTES_A_MONTH

# The round's place and the list of queues, which are read once however many queues there are.
SHARED_READS = 2


class Backlog(NamedTuple):
    name: str
    waiting: int = 0
    delayed: int = 0
    body_bytes: int = 200
    fifo: bool = False
    # Leave the counters empty, so that the count has to read the whole queue.
    recount: bool = False


BACKLOGS = [
    Backlog("empty"),
    Backlog("100 waiting", 100),
    Backlog("3,000 waiting", 3_000),
    Backlog("3,000 waiting, 3,000 delayed, in full rows", 3_000, 3_000, body_bytes=780),
    Backlog("50,000 waiting, in full rows, recounted", 50_000, body_bytes=780, recount=True),
    Backlog("FIFO, 9,000 groups, recounted", 9_000, fifo=True, recount=True),
    Backlog("FIFO, 200 groups", 200, fifo=True),
    Backlog("FIFO, 3,000 groups", 3_000, fifo=True),
]


def run() -> Iterator[Figure]:
    for backlog in BACKLOGS:
        with patch.dict(os.environ, ROWQ_DEPLOYMENT="production"):
            figures = asyncio.run(_measure(backlog))
        yield from figures


async def _measure(backlog: Backlog) -> list[Figure]:
    store = MeteredStore(SqliteStore(None), DynamoStore.traits)
    clock = ManualClock(SystemClock().now_ms())
    engine = Engine(store, clock=clock, stream_counts=backlog.recount)
    name = QUEUE + ".fifo" * backlog.fifo
    await engine.create_queue(name, FIFO_ATTRIBUTES if backlog.fifo else {}, {})
    for number, delay_s in enumerate([None] * backlog.waiting + [900] * backlog.delayed):
        body, group = os.urandom(backlog.body_bytes // 2).hex(), f"customer-{number}"
        message = Outgoing(body, delay_s=delay_s, group_id=group if backlog.fifo else None)
        await engine.send(name, [message], sender_id=SENDER)
    await engine.run_maintenance()
    clock.advance(60_000)
    store.bill = Bill()
    with redirect_stdout(io.StringIO()) as log:
        await QueueGauges(engine).run()
    units = store.bill.read_units - SHARED_READS
    dollars = units * MINUTES_A_MONTH * READ_UNIT_PRICE / 1e6
    figures = [Figure(f"read units: {backlog.name}", units, note=f"${dollars:.2f} a month")]
    if backlog is BACKLOGS[-1]:
        gauges, totals = log.getvalue().splitlines()
        with redirect_stdout(io.StringIO()) as send:
            sent = Response(200, {}, b"", queue=name, traffic=Traffic(sent=1, sent_bytes=200))
            await RequestMetrics(engine).record(sent)
        lines = {"a queue's gauges": gauges, "the totals": totals, "a send": send.getvalue()}
        figures += [Figure(f"bytes of log: {what}", len(line)) for what, line in lines.items()]
    await store.close()
    return figures
