"""/health, and /metrics in Prometheus's text format."""

import asyncio
import hmac
from contextlib import suppress

from rowq.access.loopback import is_loopback_host_header
from rowq.engine import Engine, QueueDoesNotExist, TryAgain
from rowq.protocol import Request, Response, Traffic
from rowq.protocol.actions.pagination import all_names
from rowq.store import StoreError

ROUTES = {(method, path) for method in ("GET", "HEAD") for path in ("/health", "/metrics")}
# Queues can expire unseen. Past this many, the counters that began first start again.
MAX_COUNTED_QUEUES = 100_000

# Each with the name of SQS's metric.
_METRICS = {
    "rowq_messages_visible": "ApproximateNumberOfMessagesVisible",
    "rowq_messages_not_visible": "ApproximateNumberOfMessagesNotVisible",
    "rowq_messages_delayed": "ApproximateNumberOfMessagesDelayed",
    "rowq_oldest_message_age_seconds": "ApproximateAgeOfOldestMessage",
    "rowq_messages_sent_total": "NumberOfMessagesSent",
    "rowq_sent_bytes_total": "SentMessageSize",
    "rowq_messages_received_total": "NumberOfMessagesReceived",
    "rowq_empty_receives_total": "NumberOfEmptyReceives",
    "rowq_messages_deleted_total": "NumberOfMessagesDeleted",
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
        self._traffic: dict[str, Traffic] = {}
        self._is_healthy = True

    def count(self, response: Response) -> None:
        if response.queue is None:
            return
        if response.traffic:
            if response.queue not in self._traffic:
                if len(self._traffic) >= MAX_COUNTED_QUEUES:
                    del self._traffic[next(iter(self._traffic))]
                self._traffic[response.queue] = Traffic()
            self._traffic[response.queue].add(response.traffic)
        elif response.action == "DeleteQueue" and not response.error:
            self._traffic.pop(response.queue, None)

    async def upkeep(self) -> None:
        """The engine's. It finds out a store that has failed, at no cost for each /health."""
        try:
            await self._engine.upkeep()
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
        from_a_page = header("origin") or header("sec-fetch-site", "none") != "none"
        return not (self._has_key or from_a_page) and is_loopback_host_header(header("host", ""))

    async def _metrics(self) -> str:
        engine, by_queue = self._engine, {}
        async for name in all_names(lambda at, most: engine.list_queues("", after=at, limit=most)):
            with suppress(QueueDoesNotExist):
                by_queue[name] = await self._values(name)
            await asyncio.sleep(0)  # On SQLite nothing else would give requests their turn.
        lines = []
        for place, (metric, in_sqs) in enumerate(_METRICS.items()):
            kind = "counter" if metric.endswith("_total") else "gauge"
            lines += [f"# HELP {metric} SQS's {in_sqs}\n", f"# TYPE {metric} {kind}\n"]
            # No queue's name has a character that a label must escape.
            lines += [f'{metric}{{queue="{q}"}} {row[place]}\n' for q, row in by_queue.items()]
        errors = "rowq_background_errors_total"
        lines += [f"# HELP {errors} Failures that no caller saw\n", f"# TYPE {errors} counter\n"]
        return "".join([*lines, f"{errors} {engine.errors.total}\n"])

    async def _values(self, name: str) -> tuple[int, ...]:
        counts = await self._engine.counts(name)
        age_s = counts.age_s(self._engine.clock.now_ms())
        seen = self._traffic.get(name) or Traffic()
        totals = seen.sent, seen.sent_bytes, seen.received, seen.empty_receives, seen.deleted
        return *counts[:3], age_s, *totals


def _text(status: int, text: str, parameters: str = "") -> Response:
    headers = {"content-type": f"text/plain{parameters}", "x-content-type-options": "nosniff"}
    return Response(status, headers, text.encode())
