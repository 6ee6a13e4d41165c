"""SQS's metrics of what is sent, received and deleted."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace

from rowq.engine import Engine, Queue, QueueDoesNotExist
from rowq.handlers.metrics import Metric, has_metrics, publish
from rowq.protocol import Response, Traffic
from rowq.store import StoreError

# The request has just read the queue's record, so this is rarely a wait at all.
RECORD_WITHIN_S = 0.25
PUMP_REPORT_S = 10


async def report_request(engine: Engine, response: Response) -> None:
    """At once: what an instance kept for later would be lost when Lambda retired it."""
    if not (response.queue and response.traffic):
        return
    # The work is done, and a metric must neither fail its answer nor hold it up.
    with suppress(QueueDoesNotExist, StoreError, TimeoutError):
        queue = engine.cached_queue(response.queue) or await _read(engine, response.queue)
        if not has_metrics(queue):
            return
    publish(_metrics(response.traffic), queue=response.queue)


async def _read(engine: Engine, name: str) -> Queue:
    """In a task of its own, so that it does not block the loop and can be given up."""
    return await asyncio.wait_for(asyncio.ensure_future(engine.queue(name)), RECORD_WITHIN_S)


async def report_during(work: Awaitable[None], queue: str, total: Traffic) -> None:
    """Publish what a pump's work adds to `total`, as it goes and however it ends."""
    working, reported = asyncio.ensure_future(work), Traffic()
    while not working.done():
        await asyncio.wait([working], timeout=PUMP_REPORT_S)
        added = Traffic(
            received=total.received - reported.received, deleted=total.deleted - reported.deleted
        )
        publish(_metrics(added), queue=queue)
        reported = replace(total)
    working.result()


def _metrics(traffic: Traffic) -> list[Metric]:
    counts = {
        "NumberOfMessagesSent": traffic.sent,
        "NumberOfMessagesReceived": traffic.received,
        "NumberOfEmptyReceives": traffic.empty_receives,
        "NumberOfMessagesDeleted": traffic.deleted,
    }
    # A zero would be billed like any other value.
    metrics = [Metric(name, [n]) for name, n in counts.items() if n]
    if traffic.sent:
        # One for each message, so that a batch has its weight in the average.
        sizes = [traffic.sent_bytes / traffic.sent] * traffic.sent
        metrics.append(Metric("SentMessageSize", sizes, "Bytes"))
    return metrics
