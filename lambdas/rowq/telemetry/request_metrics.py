"""SQS's and SNS's metrics of the messages that are published, sent, received and deleted."""

import asyncio
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Awaitable, Mapping
from dataclasses import asdict, dataclass, field, replace

from aws_lambda_powertools.metrics import MetricUnit

from rowq.engine import Engine, QueueDoesNotExist, topic_in_target, topic_target
from rowq.protocol import Response, Traffic
from rowq.store import StoreError
from rowq.telemetry.metrics import Metric, has_metrics, publish

log = logging.getLogger(__name__)

# The request has just read the queue's record, so the record is nearly always cached.
READ_TIMEOUT_S = 0.25
# How often whatever is unpublished gets published.
INTERVAL_S = 10
MINUTE_MS = 60_000
MAX_UNPUBLISHED_SHARE = 0.01
# A line has a size for each sent message, and CloudWatch takes at most 100 values of a metric.
MAX_UNPUBLISHED_SENDS = 80


@dataclass
class _Tally:
    """One queue's or topic's traffic through this instance."""

    updated_ms: int
    unpublished: Counter[str] = field(default_factory=Counter)
    # Each count over roughly the last minute, as an exponentially decaying sum.
    recent: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, counts: Mapping[str, int], now_ms: int) -> None:
        decay = math.exp(min(0, self.updated_ms - now_ms) / MINUTE_MS)
        for name, count in counts.items():
            self.recent[name] = self.recent[name] * decay + count
        self.unpublished.update(counts)
        self.updated_ms = now_ms

    def is_due(self) -> bool:
        counts = self.unpublished.items()
        return self.unpublished["sent"] > MAX_UNPUBLISHED_SENDS or any(
            count > MAX_UNPUBLISHED_SHARE * self.recent[name] for name, count in counts
        )


class RequestMetrics:
    """Publishes the requests of one instance. When it is busy, several requests share a log line.

    Lambda may shut an instance down without warning, so only a small share of its recent traffic
    is ever left unpublished. Below 100 requests a minute, each is published at once.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._tallies: dict[str, _Tally] = {}
        self._flushed_ms = 0

    async def record(self, response: Response) -> None:
        now_ms = self._engine.clock.now_ms()
        by_queue = {response.queue: response.traffic} if response.queue and response.traffic else {}
        if published := response.topic_traffic:
            self._add(topic_target(published.topic), published.counts, now_ms)
            by_queue = published.by_queue
        for name, traffic in by_queue.items():
            if await self._has_metrics(name):
                self._add(name, asdict(traffic), now_ms)
        if now_ms - self._flushed_ms >= INTERVAL_S * 1000:
            self._flushed_ms = now_ms
            for name, tally in list(self._tallies.items()):
                self._flush(name)
                if now_ms - tally.updated_ms > MINUTE_MS:
                    del self._tallies[name]

    def _add(self, name: str, counts: Mapping[str, int], now_ms: int) -> None:
        tally = self._tallies.setdefault(name, _Tally(now_ms))
        tally.add(counts, now_ms)
        if tally.is_due():
            self._flush(name)

    def _flush(self, name: str) -> None:
        counts = self._tallies[name].unpublished
        if topic := topic_in_target(name):
            publish([Metric(metric, [n]) for metric, n in counts.items() if n], topic=topic)
        else:
            publish(_metrics(Traffic(**counts)), queue=name)
        counts.clear()

    async def _has_metrics(self, name: str) -> bool:
        try:
            queue = self._engine.cached_queue(name) or await asyncio.wait_for(
                self._engine.queue(name), READ_TIMEOUT_S
            )
        except (QueueDoesNotExist, StoreError, TimeoutError) as error:
            # The request has succeeded, so its metrics must not fail it or delay it.
            log.debug("Could not tell whether the queue is temporary: %r", error)
            return True
        return has_metrics(queue)


async def publish_pump_metrics(run: Awaitable[None], queue: str, total: Traffic) -> None:
    """Await a pump's run. Publish what it adds to `total` periodically, and when it ends."""
    task, published = asyncio.ensure_future(run), Traffic()
    while not task.done():
        await asyncio.wait([task], timeout=INTERVAL_S)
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
        sizes = [round(traffic.sent_bytes / traffic.sent, 1)] * traffic.sent
        metrics.append(Metric("SentMessageSize", sizes, MetricUnit.Bytes))
    return metrics
