"""SQS's metrics of the messages that are sent, received and deleted."""

import asyncio
import logging
from collections.abc import Awaitable
from dataclasses import replace

from aws_lambda_powertools.metrics import MetricUnit

from rowq.engine import Engine, QueueDoesNotExist
from rowq.protocol import Response, Traffic
from rowq.store import StoreError
from rowq.telemetry.metrics import Metric, has_metrics, publish

log = logging.getLogger(__name__)

# The request has just read the queue's record, so the record is nearly always cached.
READ_TIMEOUT_S = 0.25
PUMP_INTERVAL_S = 10


async def publish_request_metrics(engine: Engine, response: Response) -> None:
    """Nothing is buffered, because Lambda may shut an instance down without warning."""
    if not (response.queue and response.traffic):
        return
    try:
        queue = engine.cached_queue(response.queue) or await asyncio.wait_for(
            engine.queue(response.queue), READ_TIMEOUT_S
        )
        if not has_metrics(queue):
            return
    except (QueueDoesNotExist, StoreError, TimeoutError) as error:
        # The request has succeeded, so its metrics must not fail it or delay it.
        log.debug("Could not tell whether the queue is temporary: %r", error)
    publish(_metrics(response.traffic), queue=response.queue)


async def publish_pump_metrics(run: Awaitable[None], queue: str, total: Traffic) -> None:
    """Await a pump's run. Publish what it adds to `total` periodically, and when it ends."""
    task, published = asyncio.ensure_future(run), Traffic()
    while not task.done():
        await asyncio.wait([task], timeout=PUMP_INTERVAL_S)
        added = Traffic(
            received=total.received - published.received,
            deleted=total.deleted - published.deleted,
            filtered=total.filtered - published.filtered,
        )
        publish(_metrics(added), queue=queue)
        published = replace(total)
    task.result()


def _metrics(traffic: Traffic) -> list[Metric]:
    counts = {
        "NumberOfMessagesSent": traffic.sent,
        "NumberOfMessagesReceived": traffic.received,
        "NumberOfEmptyReceives": traffic.empty_receives,
        "NumberOfMessagesDeleted": traffic.deleted,
        "NumberOfMessagesFiltered": traffic.filtered,
    }
    # Zeros are left out, because they are billed like any other value.
    metrics = [Metric(name, [n]) for name, n in counts.items() if n]
    if traffic.sent:
        # There is one value per message, so that the average is over messages and not batches.
        sizes = [traffic.sent_bytes / traffic.sent] * traffic.sent
        metrics.append(Metric("SentMessageSize", sizes, MetricUnit.Bytes))
    return metrics
