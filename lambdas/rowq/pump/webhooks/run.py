"""Running pumps for webhooks. The pump function, the local server and the fixture all use this."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from random import Random

from rowq.engine import (
    MAX_BATCH,
    Clock,
    Engine,
    InvalidParameterValue,
    QueueDoesNotExist,
    ReadThroughCache,
    SystemClock,
)
from rowq.protocol.traffic import Traffic
from rowq.pump.concurrency import LeaseStore
from rowq.pump.consumers import WebhookConsumer, cache_ms
from rowq.pump.engine_source import EngineSource
from rowq.pump.pump import Pump
from rowq.pump.run import PumpRun
from rowq.pump.starter import PumpRequest
from rowq.pump.webhooks.combining_source import CombiningSource
from rowq.pump.webhooks.pacing import MAX_PAUSE_MS
from rowq.pump.webhooks.poster import Endpoint, Poster
from rowq.pump.webhooks.reply import Connection
from rowq.store.payloads import Payload, Payloads
from rowq.webhooks import AddressPolicy, Url, Webhook, WebhookRecords, Webhooks
from rowq.webhooks.service import ROOT_CHANGED


def connect_over_http(url: Url, policy: AddressPolicy) -> Connection:
    from rowq.pump.webhooks.http_client import HttpConnection  # Only a process that posts loads it.

    return HttpConnection(url, policy)


class WebhookPumps:
    """`origin` is where endpoints can reach this server, for links to local payloads."""

    def __init__(
        self,
        engine: Engine,
        webhooks: Webhooks,
        payloads: Payloads | None,
        *,
        origin: str = "",
        connect: Callable[[Url, AddressPolicy], Connection] = connect_over_http,
        wall_clock: Clock | None = None,
        rng: Random | None = None,
    ) -> None:
        self._engine = engine
        self._webhooks = webhooks
        self._payloads = payloads
        self._origin = origin
        self._connect = connect
        self._wall_clock = wall_clock or SystemClock()
        self._rng = rng or Random()
        self._records = WebhookRecords(engine)
        self._running: dict[Poster, Pump] = {}
        self._is_stopping = False

    async def run(self, request: PumpRequest, traffic: Traffic, *, for_ms: int) -> None:
        """Run the pump that a `PumpStarter` has requested."""
        engine = self._engine
        if (webhook := await self._records.find(request.queue)) is None:
            return
        consumer = WebhookConsumer.for_webhook(webhook)
        async with self._poster(webhook) as poster:
            if poster:
                source = _source(engine, consumer, traffic)
                run = PumpRun(engine, consumer, poster, request.ticket, self._rng, source)
                if isinstance(source, CombiningSource):
                    run.pump.batches_per_receive = MAX_BATCH
                self._control(poster, run.pump)
                await run.run(for_ms=for_ms)

    async def deliver_due(self) -> None:
        """For tests: post what is due now, one message at a time, in a repeatable order."""
        for webhook in await self._records.sweep():
            consumer = WebhookConsumer.for_webhook(webhook)
            async with self._poster(webhook) as poster:
                if poster:
                    source = EngineSource(self._engine, consumer.queue_arn, waits=False)
                    settings = replace(consumer.settings, max_concurrency=1)
                    pump = Pump(source, poster, settings, self._engine.clock)
                    self._control(poster, pump)
                    with suppress(QueueDoesNotExist):
                        await pump.run(until_idle=True)

    async def forget_leases(self) -> None:
        """Free the concurrency that a crash left reserved. No other process may run pumps."""
        for webhook in await self._records.sweep():
            await LeaseStore(self._engine, WebhookConsumer.for_webhook(webhook)).change(
                lambda _: {}
            )

    def stop(self) -> None:
        """Receive no more. Each pump ends once its requests have their replies."""
        self._is_stopping = True
        for pump in self._running.values():
            pump.stop()

    def abandon_requests(self) -> None:
        for poster in self._running:
            poster.abandon_requests()

    def _control(self, poster: Poster, pump: Pump) -> None:
        self._running[poster] = pump
        poster.control(pump)
        if self._is_stopping:
            pump.stop()

    @asynccontextmanager
    async def _poster(self, webhook: Webhook) -> AsyncIterator[Poster | None]:
        engine = self._engine
        if (credentials := webhook.decrypt(await self._webhooks.read_root())) is None:
            await self._report_changed_root(webhook)
            yield None
            return
        cache = ReadThroughCache(
            self._records.find, engine.clock, ttl_ms=cache_ms(engine), max_entries=1
        )
        endpoint = Endpoint(
            webhook,
            credentials,
            self._connect(Url.parse(credentials.url), self._webhooks.policy),
            partial(cache.get if cache_ms(engine) else self._records.find, webhook.queue),
            partial(self._link_payload, webhook.queue),
            self._wall_clock,
        )
        poster = Poster(engine, endpoint, self._rng)
        try:
            yield poster
            await poster.save_last_health()
        finally:
            self._running.pop(poster, None)
            await endpoint.connection.close()

    async def _link_payload(self, queue: str, message_id: str) -> str | None:
        """A pointer that was not uploaded through rowq has no link."""
        message = await self._engine.get_message(queue, message_id)
        payload = Payload.in_body(message.body)
        if not (self._payloads and payload and payload.is_sealed_by(message.payload_seal)):
            return None
        return (await self._payloads.download_link(payload, self._origin)).url

    async def _report_changed_root(self, webhook: Webhook) -> None:
        """Pause the webhook without receiving, so that no message's receive count rises."""
        now_ms = self._engine.clock.now_ms()
        error = InvalidParameterValue(ROOT_CHANGED)
        self._engine.errors.report(webhook.queue, "deliver to a webhook", error)
        health = {
            "failed_ms": now_ms,
            "error": ROOT_CHANGED,
            "failures": webhook.health.failures + 1,
            "paused_until_ms": now_ms + MAX_PAUSE_MS,
        }
        await self._records.save_health(webhook, health)


def _source(engine: Engine, consumer: WebhookConsumer, traffic: Traffic) -> EngineSource:
    kind = EngineSource if consumer.queue.endswith(".fifo") else CombiningSource
    return kind(engine, consumer.queue_arn, traffic)
