"""Starting pumps where they are needed, when the stream rings and at each tick.

A ring is only a reason to look. Looking writes nothing that the stream carries and starts a pump
only for what is really on the timeline, so a pump's own writes cannot keep the bell ringing.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from random import Random
from typing import NamedTuple

from rowq.engine import Engine, QueueDoesNotExist, gather_all
from rowq.pump.concurrency import (
    CALLS_PER_PUMP,
    LEASE_MS,
    ConcurrencyLease,
    Leases,
    LeaseStore,
    free_calls,
)
from rowq.pump.consumers import Consumer, Consumers
from rowq.pump.interfaces import NotInvoked, OutcomeUnknown

# Ticks come each minute and up to a minute late, and a pump must be waiting before the next.
LOOKAHEAD_MS = 120_000
# A queue that takes longer to read is left to a pump: other queues' rings are waiting.
CHECK_TIMEOUT_S = 0.5


class PumpRequest(NamedTuple):
    """What a pump is started with."""

    queue: str
    function_arn: str
    ticket: str


async def has_work(engine: Engine, queue: str, *, timeout_s: float | None = None) -> bool:
    """Whether a message is available, or soon will be. In doubt, one is."""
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
    """A failure is reported and left to the next ring or tick. It holds up no other queue."""

    def __init__(
        self, engine: Engine, start: Callable[[PumpRequest], Awaitable[None]], rng: Random
    ) -> None:
        """`start` does not wait for the pump. It raises `NotInvoked` or `OutcomeUnknown`."""
        self._engine = engine
        self._start = start
        self._rng = rng
        self._consumers = Consumers(engine, rng)

    async def start_for_partitions(self, partitions: Iterable[str]) -> None:
        """See to the queues that have had a write in these partitions of the timeline."""

        async def for_queue(queue: str) -> None:
            await self._ensure_pumps_for_each(await self._consumers.of(queue), CHECK_TIMEOUT_S)

        queues = dict.fromkeys(partition.partition("#")[0] for partition in partitions)
        await gather_all([self._report_errors(queue, for_queue(queue)) for queue in queues])

    async def start_for_all(self) -> None:
        await self._ensure_pumps_for_each(await self._consumers.all(), None)

    async def _ensure_pumps_for_each(
        self, consumers: Iterable[Consumer], timeout_s: float | None
    ) -> None:
        await gather_all(
            [
                self._report_errors(each.queue, self._ensure_pumps(each, timeout_s))
                for each in consumers
            ]
        )

    async def _ensure_pumps(self, consumer: Consumer, timeout_s: float | None) -> None:
        store = LeaseStore(self._engine, consumer)
        wanted = self._pumps_wanted(consumer, await store.read())
        if not wanted or not await has_work(self._engine, consumer.queue, timeout_s=timeout_s):
            return
        tickets = [f"{self._rng.getrandbits(48):x}" for _ in range(wanted)]

        def reserve(leases: Leases) -> Leases:
            until_ms, reserved = self._engine.clock.now_ms() + LEASE_MS, dict(leases)
            for ticket in tickets[: self._pumps_wanted(consumer, leases)]:
                if (calls := min(CALLS_PER_PUMP, free_calls(consumer, reserved))) > 0:
                    reserved.setdefault(ticket, ConcurrencyLease(calls, until_ms, until_ms))
            return reserved

        async def start(ticket: str) -> None:
            try:
                await self._start(PumpRequest(consumer.queue, consumer.function_arn, ticket))
            except (NotInvoked, OutcomeUnknown):
                await store.change(
                    lambda leases: {t: s for t, s in leases.items() if t != ticket or s.holder}
                )
                raise

        leases = await store.change(reserve)
        await gather_all([start(ticket) for ticket in tickets if ticket in leases])

    def _pumps_wanted(self, consumer: Consumer, leases: Leases) -> int:
        """While none of its pumps can take more, a consumer's pumps double."""
        now_ms = self._engine.clock.now_ms()
        is_covered = any(lease.accepts_at(now_ms) for lease in leases.values())
        if is_covered or free_calls(consumer, leases) <= 0:
            return 0
        return max(
            1, sum(s.calls == CALLS_PER_PUMP and now_ms < s.expires_ms for s in leases.values())
        )

    async def _report_errors(self, queue: str, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            self._engine.errors.report(queue, "start a pump", error)
