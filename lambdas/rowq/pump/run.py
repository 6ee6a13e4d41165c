"""One invocation of the pump function: claim a concurrency lease, pump, and release the lease."""

import asyncio
from contextlib import suppress
from random import Random

from rowq.engine import CLOCK_BOUND_MS, Engine, QueueDoesNotExist, capture_error, gather_pair
from rowq.pump.batch import SLACK_S
from rowq.pump.concurrency import (
    LEASE_MS,
    ConcurrencyLease,
    Leases,
    LeaseStore,
    free_calls,
)
from rowq.pump.consumers import Consumer, Consumers
from rowq.pump.engine_source import EngineSource
from rowq.pump.interfaces import Function
from rowq.pump.pump import Pump
from rowq.pump.starter import has_work

SUPERVISE_MS = 250
RENEW_MS = 2_000
# Waiting this long for another message costs about as much as starting a new pump.
IDLE_TIMEOUT_MS = 500
# A pump still counts as saturated for this long after all its calls were last in use.
SATURATED_MS = 1_000
# A pump receives for at least this long, even if its consumer's timeout is nearly its own.
MIN_RECEIVING_MS = 40_000
# After a pump fails, or cannot invoke its consumer, no other is started for this long.
COOLDOWN_MS = 30_000


class PumpRun:
    def __init__(
        self,
        engine: Engine,
        consumer: Consumer,
        function: Function,
        ticket: str,
        rng: Random,
        source: EngineSource | None = None,
    ) -> None:
        self._engine = engine
        self._clock = engine.clock
        self._consumer = consumer
        self._ticket = ticket
        self._holder = f"{rng.getrandbits(32):x}"
        self._consumers = Consumers(engine, rng)
        self._lease_store = LeaseStore(engine, consumer)
        self._source = source or EngineSource(engine, consumer.queue_arn)
        self.traffic = self._source.traffic
        self.pump = Pump(self._source, function, consumer.settings, engine.clock)
        self._call_ms = (consumer.settings.timeout_s + SLACK_S) * 1000
        self._lease = ConcurrencyLease(0, 0, 0)
        self._started_ms = engine.clock.now_ms()
        self._needs_trigger = False
        self._cooling_down = False

    async def run(self, *, for_ms: int) -> None:
        """Return within `for_ms`, unless the consumer's timeout is nearly that long itself."""
        if not await self._renew():
            return
        last_ms = self._started_ms + max(MIN_RECEIVING_MS, for_ms - self._call_ms - SLACK_S * 1000)
        pumping = asyncio.create_task(self.pump.run())
        try:
            with suppress(QueueDoesNotExist):
                await gather_pair(pumping, self._supervise(pumping, last_ms))
        except Exception:
            # A new pump would probably fail in the same way, and at once.
            self._cooling_down = True
            await self._release_lease()
            raise
        await self._release_lease()

    async def _supervise(self, pumping: asyncio.Task[None], last_ms: int) -> None:
        """Keep the lease renewed, and stop the pump when it is idle, blocked or out of time."""
        pump, renewed_ms, checked_ms = self.pump, self._clock.now_ms(), 0
        try:
            while not (await asyncio.wait([pumping], timeout=SUPERVISE_MS / 1000))[0]:
                now_ms = self._clock.now_ms()
                if pump.cannot_invoke or now_ms >= last_ms:
                    self._cooling_down = pump.cannot_invoke
                    pump.stop()
                elif pump.idle_for(IDLE_TIMEOUT_MS) and now_ms >= checked_ms + RENEW_MS:
                    checked_ms = now_ms
                    if not await has_work(self._engine, self._consumer.queue):
                        pump.stop()
                if pump.stopping and not pump.batches:
                    break
                shrunk = pump.stopping and pump.batches < self._lease.calls
                changed = shrunk or self._is_accepting(self._lease.calls) != self._lease.accepting
                if changed or now_ms >= renewed_ms + RENEW_MS:
                    renewed_ms = now_ms
                    if failure := await capture_error(self._heartbeat()):
                        self._source.report("renew a pump's concurrency lease", failure)
        finally:
            pump.stop()

    def _is_accepting(self, calls: int) -> bool:
        """Whether this pump can take more messages. Below its maximum, it can enlarge its lease."""
        pump = self.pump
        full = calls == self._consumer.calls_per_pump and pump.saturated_within(SATURATED_MS)
        return self._cooling_down or not (pump.stopping or full)

    async def _heartbeat(self) -> None:
        """Renew the lease, ask for more pumps if needed, and stop if the consumer has changed."""
        before, consumer = self._lease, self._consumer
        leases = await self._renew()
        if not leases or self._is_surplus(leases):
            self.pump.stop()
        self._needs_trigger |= before.accepting or before.calls > self._lease.calls
        if self._lease.accepting:
            self._needs_trigger = False
        elif self._needs_trigger and free_calls(consumer, leases) > 0:
            await self._consumers.trigger(consumer.queue)
            self._needs_trigger = False
        if await self._consumers.find(consumer.queue, consumer.function_arn) != consumer:
            self.pump.stop()

    async def _renew(self) -> Leases:
        """Return all the consumer's leases, or none if this pump has lost its own."""

        def renew(leases: Leases) -> Leases:
            if not self._owns(leases):
                return leases
            held, unknown = leases[self._ticket].calls, leases[self._ticket].unknown
            free = max(0, free_calls(self._consumer, leases))
            wanted = min(self._consumer.calls_per_pump, held + free)
            calls = self.pump.batches if self.pump.stopping else wanted
            expires_ms = self._clock.now_ms() + LEASE_MS
            reserved_until_ms = expires_ms + self._call_ms + CLOCK_BOUND_MS
            accepting = self._is_accepting(calls)
            lease = ConcurrencyLease(
                calls, expires_ms, reserved_until_ms, accepting, self._holder, unknown
            )
            return {**leases, self._ticket: lease}

        leases = await self._lease_store.change(renew)
        if not self._owns(leases):
            return {}
        self._lease = leases[self._ticket]
        self.pump.allow(self._lease.calls, until_ms=self._lease.expires_ms)
        return leases

    def _owns(self, leases: Leases) -> bool:
        return self._ticket in leases and leases[self._ticket].holder in ("", self._holder)

    def _is_surplus(self, leases: Leases) -> bool:
        """Whether this pump can stop, because it is not busy and an older one has capacity."""
        now_ms = self._clock.now_ms()
        if now_ms < self._started_ms + RENEW_MS or self.pump.saturated_within(RENEW_MS):
            return False
        older = list(leases.values())[: list(leases).index(self._ticket)]
        return any(lease.holder and lease.calls and lease.accepts_at(now_ms) for lease in older)

    async def _release_lease(self) -> None:
        """A cooldown leaves an empty lease that looks accepting, so no other pump is started."""
        until_ms = self._clock.now_ms() + COOLDOWN_MS
        cooldown = {self._ticket: ConcurrencyLease(0, until_ms, until_ms, holder=self._holder)}
        await self._lease_store.change(
            lambda leases: (
                {ticket: lease for ticket, lease in leases.items() if ticket != self._ticket}
                | (cooldown if self._cooling_down else {})
            )
        )
        # A message may have arrived while the lease was held, and no pump was started for it.
        if not self._cooling_down and await has_work(self._engine, self._consumer.queue):
            await self._consumers.trigger(self._consumer.queue)
