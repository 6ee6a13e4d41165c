"""Starting pumps for the consumers that need one, on a stream record and at each tick.

A stream record only prompts a check. The check writes nothing to the stream, and starts a pump only
if the queue has messages, so a pump's own writes cannot start pumps endlessly.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from random import Random
from typing import NamedTuple

from rowq.engine import Engine, QueueDoesNotExist, gather_all
from rowq.pump.concurrency import (
    LEASE_MS,
    ConcurrencyLease,
    Leases,
    LeaseStore,
    free_calls,
)
from rowq.pump.consumers import Consumer, Consumers
from rowq.pump.interfaces import NotInvoked, OutcomeUnknown

# Ticks come each minute and up to a minute late, so a message due before then needs a pump now.
LOOKAHEAD_MS = 120_000
# If the check takes longer than this, a pump is started anyway, because other queues are waiting.
CHECK_TIMEOUT_S = 0.5


class PumpRequest(NamedTuple):
    """The event of the pump function. `ticket` names the lease that is reserved for the pump."""

    queue: str
    function_arn: str
    ticket: str


async def has_work(engine: Engine, queue: str, *, timeout_s: float | None = None) -> bool:
    """Whether a message is available, or soon will be. True if the check fails or times out."""
    try:
        async with asyncio.timeout(timeout_s):
            check = engine.next_available_ms(queue, within_ms=LOOKAHEAD_MS)
            found = await engine.errors.attempt(queue, "look for a consumer's messages", check)
            return found is not None
    except TimeoutError:
        return True
    except QueueDoesNotExist:
        return False


class PumpStarter:
    """A failure is reported, and affects no other queue. The next stream record or tick retries."""

    def __init__(
        self,
        engine: Engine,
        start: Callable[[PumpRequest], Awaitable[None]],
        rng: Random,
        consumers: Consumers | None = None,
    ) -> None:
        """`start` invokes a pump asynchronously. It may raise `NotInvoked` or `OutcomeUnknown`."""
        self._engine = engine
        self._start = start
        self._rng = rng
        self._consumers = consumers or Consumers(engine, rng)

    async def start_for_partitions(self, partitions: Iterable[str]) -> None:
        """Check the queues that own these partitions of the visibility table."""

        async def for_queue(queue: str) -> None:
            await self._ensure_all(await self._consumers.of(queue), CHECK_TIMEOUT_S)

        queues = dict.fromkeys(partition.partition("#")[0] for partition in partitions)
        await gather_all([self._report_errors(queue, for_queue(queue)) for queue in queues])

    async def start_for_all(self) -> None:
        await self._ensure_all(await self._consumers.all(), None)

    async def _ensure_all(self, consumers: Iterable[Consumer], timeout_s: float | None) -> None:
        checks = [(each.queue, self._ensure_pumps(each, timeout_s)) for each in consumers]
        await gather_all([self._report_errors(queue, check) for queue, check in checks])

    async def _ensure_pumps(self, consumer: Consumer, timeout_s: float | None) -> None:
        store = LeaseStore(self._engine, consumer)
        wanted = self._pumps_wanted(consumer, await store.read())
        if not wanted or not await has_work(self._engine, consumer.queue, timeout_s=timeout_s):
            return
        tickets = [f"{self._rng.getrandbits(48):x}" for _ in range(wanted)]

        def reserve(leases: Leases) -> Leases:
            until_ms, reserved = self._engine.clock.now_ms() + LEASE_MS, dict(leases)
            for ticket in tickets[: self._pumps_wanted(consumer, leases)]:
                if (calls := min(consumer.calls_per_pump, free_calls(consumer, reserved))) > 0:
                    reserved.setdefault(ticket, ConcurrencyLease(calls, until_ms, until_ms))
            return reserved

        async def start(ticket: str) -> None:
            try:
                await self._start(PumpRequest(consumer.queue, consumer.function_arn, ticket))
            except (NotInvoked, OutcomeUnknown):
                await store.change(
                    lambda leases: {
                        key: each for key, each in leases.items() if key != ticket or each.holder
                    }
                )
                raise

        leases = await store.change(reserve)
        await gather_all([start(ticket) for ticket in tickets if ticket in leases])

    def _pumps_wanted(self, consumer: Consumer, leases: Leases) -> int:
        """Zero if a pump can take more messages. Otherwise, enough to double the full pumps."""
        now_ms = self._engine.clock.now_ms()
        is_covered = any(lease.accepts_at(now_ms) for lease in leases.values())
        if is_covered or free_calls(consumer, leases) <= 0 or not consumer.wants_pump(now_ms):
            return 0
        live = [lease for lease in leases.values() if now_ms < lease.expires_ms]
        return max(1, sum(lease.calls == consumer.calls_per_pump for lease in live))

    async def _report_errors(self, queue: str, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            self._engine.errors.report(queue, "start a pump", error)
