"""The pump's function for a webhook: post one message, and say what becomes of it."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from random import Random
from typing import Any, NamedTuple
from urllib.parse import unquote

from rowq.engine import (
    Backoff,
    Clock,
    Engine,
    MessageNotFound,
    Queue,
    ReleaseOutcome,
)
from rowq.pump.consumers import MAX_PAUSED_WAIT_MS, PREPARE_S
from rowq.pump.failures import Failure, FunctionFailed
from rowq.pump.interfaces import UNAVAILABLE, Response
from rowq.pump.pump import Pump
from rowq.pump.webhooks.health_writer import HealthWriter
from rowq.pump.webhooks.pacing import Pacing, Trouble
from rowq.pump.webhooks.reply import Connection, NoReply, Reply
from rowq.pump.webhooks.request import PAYLOAD_URL, message_headers
from rowq.store.payloads import Payload
from rowq.webhooks import Credentials, Url, Webhook, signing

# Without a RetryBackoff, the wait starts at the visibility timeout and doubles up to this.
MAX_RETRY_S = 3_600

_TROUBLES = {
    **dict.fromkeys([429, 503], Trouble.OVERLOADED),
    **dict.fromkeys([*range(300, 400), 401, 403, 405, 410, 502, 504], Trouble.DOWN),
}
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")


class Endpoint(NamedTuple):
    webhook: Webhook
    credentials: Credentials
    connection: Connection
    # Returns the queue's webhook as it is now.
    read_webhook: Callable[[], Awaitable[Webhook | None]]
    # Takes a message's id, and returns a link to its large payload if it may have one.
    link_payload: Callable[[str], Awaitable[str | None]]
    # Signatures use this clock, which keeps real time even when a test moves the engine's clock.
    wall_clock: Clock


class _Request(NamedTuple):
    queue: Queue
    receives: int
    headers: Mapping[str, str]
    body: bytes


class Poster:
    def __init__(self, engine: Engine, endpoint: Endpoint, rng: Random) -> None:
        self._engine = engine
        self._clock = engine.clock
        self._endpoint = endpoint
        self._webhook = webhook = endpoint.webhook
        self._rng = rng
        self._pacing = Pacing(webhook.health, webhook.max_concurrency)
        self._health_writer = HealthWriter(engine, webhook)
        self._running: set[asyncio.Timeout] = set()
        self._pump: Pump

    def control(self, pump: Pump) -> None:
        """Call this before the pump runs, so that replies can slow it or stop it."""
        self._pump = pump
        self._apply_pacing()

    def abandon_requests(self) -> None:
        """Stop waiting for replies. Their messages are returned without spending a receive."""
        for request in self._running:
            if not request.expired():
                request.reschedule(0)

    async def save_last_health(self) -> None:
        await self._health_writer.save(self._pacing.health, is_last=True)

    async def __call__(self, event: bytes) -> Response:
        preparing = self._prepare(json.loads(event)["Records"][0])
        del (
            event
        )  # Otherwise a hundred events of up to 2 MB would stay in memory until replies come.
        try:
            async with asyncio.timeout(PREPARE_S):
                request = await preparing
        except (*UNAVAILABLE, TimeoutError) as error:
            self._engine.errors.report(self._webhook.queue, "prepare a webhook's request", error)
            raise _deferral("Its request could not be prepared.", delay_s=1) from None
        failure = await self._post(request)
        self._apply_pacing()
        await self._health_writer.save(self._pacing.health)
        if failure:
            raise FunctionFailed(failure)
        return Response(b"")

    async def _prepare(self, record: Mapping[str, Any]) -> _Request:
        endpoint, queue = self._endpoint, await self._engine.queue(self._webhook.queue)
        headers = message_headers(queue.name, record)
        if link := await self._payload_link(record):
            headers[PAYLOAD_URL] = link
        current = await endpoint.read_webhook()
        if current is None or current.revision != self._webhook.revision:
            self._pump.stop()
            raise _deferral("The webhook has been changed or deleted.")
        self._pacing.pause_until(current.health.paused_until_ms)  # Another pump may have paused.
        if self._clock.now_ms() < self._pacing.health.paused_until_ms:
            self._apply_pacing()
            raise _deferral("The webhook is paused.")
        body, now_s = record["body"].encode(), endpoint.wall_clock.now_ms() // 1000
        secrets = endpoint.credentials.secrets_at(self._clock.now_ms())
        headers |= {name.lower(): value for name, value in endpoint.credentials.headers.items()}
        headers |= signing.signed_headers(record["messageId"], now_s, body, secrets)
        return _Request(queue, int(record["attributes"]["ApproximateReceiveCount"]), headers, body)

    async def _payload_link(self, record: Mapping[str, Any]) -> str | None:
        if Payload.in_body(record["body"]) is None:
            return None
        try:
            return await self._endpoint.link_payload(record["messageId"])
        except MessageNotFound:
            raise _deferral("It is no longer in its queue.") from None

    async def _post(self, request: _Request) -> Failure | None:
        pacing, post = self._pacing, self._endpoint.connection.post
        round_at_start, reply = pacing.round, None
        try:
            async with asyncio.timeout(None) as running:
                self._running.add(running)
                reply = await post(request.headers, request.body, self._webhook.timeout_s)
        except TimeoutError:
            raise _deferral("The server is stopping.") from None
        except NoReply as error:
            summary, trouble = str(error), Trouble.DOWN
        else:
            if 200 <= reply.status < 300:
                pacing.succeeded(self._clock.now_ms())
                return None
            summary, trouble = _summary(reply), _TROUBLES.get(reply.status, Trouble.ERROR)
        finally:
            self._running.discard(running)
        asked_s = 0
        if reply and trouble is Trouble.OVERLOADED:
            asked_s = reply.retry_after_s(self._endpoint.wall_clock.now_ms() // 1000) or 0
        pacing.health.error = summary
        pacing.failed(
            self._clock.now_ms(),
            trouble,
            round_at_start=round_at_start,
            running=len(self._running) + 1,
            asked_s=asked_s,
        )
        if reply and reply.status == 429:
            delay_s = asked_s or max(1, pacing.health.pause_ms // 1000)
            return Failure(summary, outcome=ReleaseOutcome.DEFER, delay_s=delay_s)
        # The excerpt follows a blank line, so that failures are grouped by their status alone.
        excerpt = reply.excerpt(self._secrets_in(request)) if reply else ""
        delay_s = max(asked_s, self._retry_s(request))
        return Failure(summary, f"{summary}\n\n{excerpt}", delay_s=delay_s)

    def _retry_s(self, request: _Request) -> int:
        if request.queue.backoff:
            return 0  # The engine adds it.
        first_s = max(1, request.queue.visibility_s)
        backoff = Backoff(first_s, 2, MAX_RETRY_S)
        return backoff.after_ms(request.receives, self._rng.random()) // 1000

    def _secrets_in(self, request: _Request) -> list[str]:
        credentials = self._endpoint.credentials
        target = Url.parse(credentials.url).target
        private = {name.lower() for name in credentials.headers}.difference(_PLAIN_HEADERS)
        names = [*private, "webhook-signature", PAYLOAD_URL]
        values = [request.headers.get(name, "") for name in names]
        # The last word of a value such as `Bearer abc` is the secret itself.
        last_words = [value.rpartition(" ")[2] for value in values]
        secrets = credentials.secrets_at(0)
        return [target, *target.split("?"), unquote(target), *values, *last_words, *secrets]

    def _apply_pacing(self) -> None:
        until_ms = self._pacing.health.paused_until_ms
        self._pump.throttle(self._pacing.calls, paused_until_ms=until_ms)
        if until_ms > self._clock.now_ms() + MAX_PAUSED_WAIT_MS:
            self._pump.stop()


def _summary(reply: Reply) -> str:
    is_redirect = 300 <= reply.status < 400
    advice = " Redirects are not followed." if is_redirect else ""
    return f"The webhook responded with HTTP {reply.status}.{advice}"


def _deferral(reason: str, *, delay_s: int = 0) -> FunctionFailed:
    return FunctionFailed(Failure(reason, outcome=ReleaseOutcome.DEFER, delay_s=delay_s))
