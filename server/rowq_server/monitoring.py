"""/health, and /metrics in Prometheus's text format."""

import asyncio
import hmac
from collections import Counter
from contextlib import suppress
from dataclasses import astuple

from cachetools import FIFOCache

from rowq.access.loopback import is_loopback_host_header
from rowq.engine import Engine, QueueDoesNotExist, TryAgain
from rowq.protocol import Request, Response, Traffic
from rowq.protocol.actions.pagination import all_names
from rowq.store import StoreError

ROUTES = {(method, path) for method in ("GET", "HEAD") for path in ("/health", "/metrics")}
# A queue can expire without a request to delete it, so the oldest counters are dropped past this.
MAX_COUNTED_QUEUES = 100_000

# Each metric maps to its name in CloudWatch. The totals are in `Traffic`'s order.
_METRICS = {
    "rowq_messages_visible": "ApproximateNumberOfMessagesVisible",
    "rowq_messages_not_visible": "ApproximateNumberOfMessagesNotVisible",
    "rowq_messages_delayed": "ApproximateNumberOfMessagesDelayed",
    "rowq_oldest_message_age_seconds": "ApproximateAgeOfOldestMessage",
    "rowq_messages_held_back": "NumberOfMessagesHeldBack",
    "rowq_messages_sent_total": "NumberOfMessagesSent",
    "rowq_sent_bytes_total": "SentMessageSize",
    "rowq_messages_received_total": "NumberOfMessagesReceived",
    "rowq_empty_receives_total": "NumberOfEmptyReceives",
    "rowq_messages_deleted_total": "NumberOfMessagesDeleted",
}
_TOPIC_METRICS = {
    "rowq_messages_published_total": "NumberOfMessagesPublished",
    "rowq_notifications_delivered_total": "NumberOfNotificationsDelivered",
    "rowq_notifications_filtered_out_total": "NumberOfNotificationsFilteredOut",
    "rowq_notifications_failed_total": "NumberOfNotificationsFailed",
}
_NEEDS_TOKEN = (
    "For /metrics, start the server with ROWQ_METRICS_TOKEN and send that as a bearer token. "
    "Only a program that calls a server without a key, on loopback, needs none.\n"
)


class Monitor:
    def __init__(self, engine: Engine, *, has_key: bool, token: str | None) -> None:
        self._engine = engine
        self._has_key = has_key
        self._token = token
        self._traffic: FIFOCache[str, Traffic] = FIFOCache(MAX_COUNTED_QUEUES)
        self._by_topic: FIFOCache[str, Counter[str]] = FIFOCache(MAX_COUNTED_QUEUES)
        self._is_healthy = True

    def count(self, response: Response) -> None:
        if published := response.topic_traffic:
            self._by_topic.setdefault(published.topic, Counter()).update(published.counts)
            for queue, copies in published.by_queue.items():
                self.traffic_of(queue).add(copies)
        if response.queue is None:
            return
        if response.traffic:
            self.traffic_of(response.queue).add(response.traffic)
        elif response.action == "DeleteQueue" and not response.error:
            self._traffic.pop(response.queue, None)

    def traffic_of(self, queue: str) -> Traffic:
        return self._traffic.setdefault(queue, Traffic())

    async def run_maintenance(self) -> None:
        """Run the engine's upkeep and note the result, so that /health need not call the store."""
        try:
            await self._engine.run_maintenance()
        except StoreError:
            self._is_healthy = False
            raise
        self._is_healthy = True

    async def handle(self, request: Request) -> Response:
        failing = _text(503, "The storage is failing. The server's log says why.\n")
        if request.path == "/health":
            return _text(200, "ok\n") if self._is_healthy else failing
        if not self._may_read(request):
            return _text(403, _NEEDS_TOKEN)
        try:
            return _text(200, await self._metrics(), "; version=0.0.4")
        except (StoreError, TryAgain) as error:
            self._engine.errors.report(None, "count the queues for /metrics", error)
            return failing

    def _may_read(self, request: Request) -> bool:
        header = request.headers.get
        if self._token:
            expected = f"Bearer {self._token}".encode(errors="surrogateescape")
            return hmac.compare_digest(header("authorization", "").encode(), expected)
        from_browser = header("origin") or header("sec-fetch-site", "none") != "none"
        return not (self._has_key or from_browser) and is_loopback_host_header(header("host", ""))

    async def _metrics(self) -> str:
        engine, by_queue = self._engine, {}
        async for name in all_names(
            lambda after, limit: engine.list_queues("", after=after, limit=limit)
        ):
            with suppress(QueueDoesNotExist):
                by_queue[name] = await self._values(name)
            await asyncio.sleep(0)  # SQLite reads never yield, so let other requests run.
        lines = []
        for column, (metric, cloudwatch_name) in enumerate(_METRICS.items()):
            lines += _heading(metric, cloudwatch_name)
            # Queue names contain no character that must be escaped in a label.
            lines += [f'{metric}{{queue="{q}"}} {row[column]}\n' for q, row in by_queue.items()]
        for metric, name in _TOPIC_METRICS.items() if self._by_topic else ():
            lines += _heading(metric, name)
            lines += [f'{metric}{{topic="{t}"}} {n[name]}\n' for t, n in self._by_topic.items()]
        if deleted := await engine.topics.deleted_queues():
            metric = "rowq_subscriptions_without_queue"
            lines += _heading(metric, "NumberOfSubscriptionsWithoutQueue")
            lines += [f'{metric}{{topic="{t}"}} {len(names)}\n' for t, names in deleted.items()]
        errors = "rowq_background_errors_total"
        lines += [f"# HELP {errors} Failures that no caller saw\n", f"# TYPE {errors} counter\n"]
        return "".join([*lines, f"{errors} {engine.errors.total}\n"])

    async def _values(self, name: str) -> tuple[int, ...]:
        counts = await self._engine.counts(name)
        age_s = counts.age_s(self._engine.clock.now_ms())
        limits = await self._engine.held_back_by(await self._engine.queue(name), counts)
        held_back = counts.visible if limits else 0
        return *counts[:3], age_s, held_back, *astuple(self._traffic.get(name) or Traffic())


def _heading(metric: str, cloudwatch_name: str) -> list[str]:
    kind = "counter" if metric.endswith("_total") else "gauge"
    return [f"# HELP {metric} {cloudwatch_name} in CloudWatch\n", f"# TYPE {metric} {kind}\n"]


def _text(status: int, text: str, parameters: str = "") -> Response:
    headers = {"content-type": f"text/plain{parameters}", "x-content-type-options": "nosniff"}
    return Response(status, headers, text.encode())
