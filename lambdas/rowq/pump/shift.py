"""A pump's time in Lambda: claim a share, keep it while there is work, and give it up."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from random import Random

from rowq.engine import CLOCK_BOUND_MS, Engine, QueueDoesNotExist, capture_error, gather_pair
from rowq.pump.batches import SLACK_S
from rowq.pump.consumers import Consumer, Consumers
from rowq.pump.doorbell import has_work
from rowq.pump.engine_source import EngineSource
from rowq.pump.interfaces import Function
from rowq.pump.pump import Pump
from rowq.pump.shares import ALIVE_MS, CALLS_PER_PUMP, Ledger, Share, Shares, free_calls

STEP_MS = 250
RENEW_MS = 2_000
# Waiting this long for one more message costs about what starting a pump does.
LINGER_MS = 500
# A pump counts as saturated for this long after it last was.
SATURATED_MS = 1_000
# With a function that may run for nearly as long as a pump can, messages are still taken so long.
SHORTEST_MS = 40_000
# How long no pump is started for a function that cannot be run.
REST_MS = 30_000


class Shift:
    def __init__(
        self,
        engine: Engine,
        consumer: Consumer,
        function: Function,
        ticket: str,
        rng: Random,
        on_filtered: Callable[[int], None] | None = None,
    ) -> None:
        self._engine = engine
        self._clock = engine.clock
        self._consumer = consumer
        self._ticket = ticket
        self._holder = f"{rng.getrandbits(32):x}"
        self._consumers = Consumers(engine, rng)
        self._shares = Shares(engine, consumer)
        self._source = EngineSource(engine, consumer.queue_arn, on_filtered=on_filtered)
        self.traffic = self._source.traffic
        self._pump = Pump(self._source, function, consumer.settings, engine.clock)
        self._run_ms = (consumer.settings.timeout_s + SLACK_S) * 1000
        self._share = Share(0, 0, 0)
        self._began_ms = engine.clock.now_ms()
        self._unrung = False
        self._resting = False

    async def work(self, *, for_ms: int) -> None:
        """Return within that time, unless the function takes nearly all of it."""
        if not await self._renew():
            return
        taking_ms = max(SHORTEST_MS, for_ms - self._run_ms - SLACK_S * 1000)
        pumping = asyncio.create_task(self._pump.run())
        try:
            with suppress(QueueDoesNotExist):
                await gather_pair(pumping, self._watch(pumping, self._began_ms + taking_ms))
        except Exception:
            self._resting = True  # A successor would probably fail in the same way, and at once.
            await self._leave()
            raise
        await self._leave()

    async def _watch(self, pumping: asyncio.Task[None], last_ms: int) -> None:
        pump, renewed_ms, looked_ms = self._pump, self._clock.now_ms(), 0
        try:
            while not (await asyncio.wait([pumping], timeout=STEP_MS / 1000))[0]:
                now_ms = self._clock.now_ms()
                if pump.stuck or now_ms >= last_ms:
                    self._resting = pump.stuck
                    pump.stop()
                elif pump.idle_for(LINGER_MS) and now_ms >= looked_ms + RENEW_MS:
                    looked_ms = now_ms
                    if not await has_work(self._engine, self._consumer.queue):
                        pump.stop()
                if pump.stopping and not pump.batches:
                    break
                shrunk = pump.stopping and pump.batches < self._share.calls
                changed = shrunk or self._listens(self._share.calls) != self._share.listening
                if changed or now_ms >= renewed_ms + RENEW_MS:
                    renewed_ms = now_ms
                    if failure := await capture_error(self._report()):
                        self._source.report("renew a pump's share", failure)
        finally:
            pump.stop()

    def _listens(self, calls: int) -> bool:
        """A saturated pump with a small share takes more itself, once there is more to take."""
        pump = self._pump
        full = calls == CALLS_PER_PUMP and pump.saturated_within(SATURATED_MS)
        return self._resting or not (pump.stopping or full)

    async def _report(self) -> None:
        before, consumer = self._share, self._consumer
        ledger = await self._renew()
        if not ledger or self._is_surplus(ledger):
            self._pump.stop()
        self._unrung |= before.listening or before.calls > self._share.calls
        if self._share.listening:
            self._unrung = False
        elif self._unrung and free_calls(consumer, ledger) > 0:
            await self._consumers.ring(consumer.queue)
            self._unrung = False
        if await self._consumers.find(consumer.queue, consumer.function_arn) != consumer:
            self._pump.stop()

    async def _renew(self) -> Ledger:
        """Returns an empty ledger if the share has run out, or is another's."""

        def renew(ledger: Ledger) -> Ledger:
            if not self._owns(ledger):
                return ledger
            held, unknown = ledger[self._ticket].calls, ledger[self._ticket].unknown
            spare = max(0, free_calls(self._consumer, ledger))
            calls = self._pump.batches if self._pump.stopping else min(CALLS_PER_PUMP, held + spare)
            alive_ms = self._clock.now_ms() + ALIVE_MS
            held_ms = alive_ms + self._run_ms + CLOCK_BOUND_MS
            share = Share(calls, alive_ms, held_ms, self._listens(calls), self._holder, unknown)
            return {**ledger, self._ticket: share}

        ledger = await self._shares.change(renew)
        if not self._owns(ledger):
            return {}
        self._share = ledger[self._ticket]
        self._pump.allow(self._share.calls, until_ms=self._share.alive_ms)
        return ledger

    def _owns(self, ledger: Ledger) -> bool:
        return self._ticket in ledger and ledger[self._ticket].holder in ("", self._holder)

    def _is_surplus(self, ledger: Ledger) -> bool:
        """Whether an older pump has room, and this one has not been busy either."""
        now_ms = self._clock.now_ms()
        if now_ms < self._began_ms + RENEW_MS or self._pump.saturated_within(RENEW_MS):
            return False
        older = list(ledger.values())[: list(ledger).index(self._ticket)]
        return any(share.holder and share.calls and share.listens_at(now_ms) for share in older)

    async def _leave(self) -> None:
        until_ms = self._clock.now_ms() + REST_MS
        rest = {self._ticket: Share(0, until_ms, until_ms, holder=self._holder)}
        await self._shares.change(
            lambda ledger: (
                {ticket: share for ticket, share in ledger.items() if ticket != self._ticket}
                | (rest if self._resting else {})
            )
        )
        # A doorbell that saw the share has left its message to this pump.
        if not self._resting and await has_work(self._engine, self._consumer.queue):
            await self._consumers.ring(self._consumer.queue)
