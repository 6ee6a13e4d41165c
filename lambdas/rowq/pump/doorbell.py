"""Starting pumps where they are needed, when the stream rings and at each tick.

A ring is only a reason to look. Looking writes nothing that the stream carries and starts a pump
only for what is really on the timeline, so a pump's own writes cannot keep the bell ringing.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from random import Random
from typing import NamedTuple

from rowq.engine import Engine, QueueDoesNotExist, gather_all
from rowq.pump.consumers import Consumer, Consumers
from rowq.pump.interfaces import NotRun, Unanswered
from rowq.pump.shares import ALIVE_MS, CALLS_PER_PUMP, Ledger, Share, Shares, free_calls

# Ticks come each minute and up to a minute late, and a pump must be waiting before the next.
AHEAD_MS = 120_000
# A queue that takes longer to read is left to a pump: other queues' rings are waiting.
LOOK_S = 0.5


class Start(NamedTuple):
    """What a pump is started with."""

    queue: str
    function_arn: str
    ticket: str


async def has_work(engine: Engine, queue: str, *, patience_s: float | None = None) -> bool:
    """Whether a message is available, or soon will be. In doubt, one is."""
    try:
        async with asyncio.timeout(patience_s):
            look = engine.next_available_ms(queue, within_ms=AHEAD_MS)
            found = await engine.errors.attempt(queue, "look for a consumer's messages", look)
            return found is not None
    except TimeoutError:
        return True
    except QueueDoesNotExist:
        return False


class Doorbell:
    """A failure is reported and left to the next ring or tick. It holds up no other queue."""

    def __init__(
        self, engine: Engine, start: Callable[[Start], Awaitable[None]], rng: Random
    ) -> None:
        """`start` does not wait for the pump. It raises `NotRun` or `Unanswered`."""
        self._engine = engine
        self._start = start
        self._rng = rng
        self._consumers = Consumers(engine, rng)

    async def answer(self, partitions: Iterable[str]) -> None:
        """See to the queues that have had a write in these partitions of the timeline."""

        async def see_to(queue: str) -> None:
            await self._staff_all(await self._consumers.of(queue), LOOK_S)

        queues = dict.fromkeys(partition.partition("#")[0] for partition in partitions)
        await gather_all([self._reporting(queue, see_to(queue)) for queue in queues])

    async def tick(self) -> None:
        await self._staff_all(await self._consumers.all(), None)

    async def _staff_all(self, consumers: Iterable[Consumer], patience_s: float | None) -> None:
        await gather_all(
            [self._reporting(each.queue, self._staff(each, patience_s)) for each in consumers]
        )

    async def _staff(self, consumer: Consumer, patience_s: float | None) -> None:
        shares = Shares(self._engine, consumer)
        wanted = self._pumps_wanted(consumer, await shares.read())
        if not wanted or not await has_work(self._engine, consumer.queue, patience_s=patience_s):
            return
        tickets = [f"{self._rng.getrandbits(48):x}" for _ in range(wanted)]

        def reserve(ledger: Ledger) -> Ledger:
            until_ms, reserved = self._engine.clock.now_ms() + ALIVE_MS, dict(ledger)
            for ticket in tickets[: self._pumps_wanted(consumer, ledger)]:
                if (calls := min(CALLS_PER_PUMP, free_calls(consumer, reserved))) > 0:
                    reserved.setdefault(ticket, Share(calls, until_ms, until_ms))
            return reserved

        async def start(ticket: str) -> None:
            try:
                await self._start(Start(consumer.queue, consumer.function_arn, ticket))
            except (NotRun, Unanswered):
                await shares.change(
                    lambda ledger: {t: s for t, s in ledger.items() if t != ticket or s.holder}
                )
                raise

        ledger = await shares.change(reserve)
        await gather_all([start(ticket) for ticket in tickets if ticket in ledger])

    def _pumps_wanted(self, consumer: Consumer, ledger: Ledger) -> int:
        """While none of its pumps can take more, a consumer's pumps double."""
        now_ms = self._engine.clock.now_ms()
        listened_to = any(share.listens_at(now_ms) for share in ledger.values())
        if listened_to or free_calls(consumer, ledger) <= 0:
            return 0
        return max(
            1, sum(s.calls == CALLS_PER_PUMP and now_ms < s.alive_ms for s in ledger.values())
        )

    async def _reporting(self, queue: str, work: Awaitable[None]) -> None:
        try:
            await work
        except Exception as error:
            self._engine.errors.report(queue, "start a pump", error)
