"""Runs webhooks' pumps in the server. In a deployment, a table's stream starts them in Lambda."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from random import Random
from typing import Any, cast

from rowq.engine import Engine
from rowq.protocol import Traffic
from rowq.pump.consumers import Consumers
from rowq.pump.starter import PumpRequest, PumpStarter
from rowq.pump.webhooks.run import WebhookPumps
from rowq.store import Action, Item, Put, Store, Table, Update, Write

# The writes of this long are looked at together.
GATHER_S = 0.02
PUMP_MS = 86_400_000
# A stopping server waits this long for replies, which is within Docker's ten seconds.
GRACE_S = 5


class WatchedStore:
    """A store that reports its writes to the visibility table, as DynamoDB's stream does."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.on_write: Callable[[str], None] = lambda partition: None

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(self._store, name))
        return found

    @property
    def as_store(self) -> Store:
        return cast(Store, self)

    async def write(self, write: Write) -> Item | None:
        before = await self._store.write(write)
        self._report(write)
        return before

    async def transact(self, writes: Sequence[Action], *, token: str) -> None:
        await self._store.transact(writes, token=token)
        for write in writes:
            self._report(write)

    def _report(self, write: Action) -> None:
        if isinstance(write, Put | Update) and write.key.table is Table.VISIBILITY:
            self.on_write(write.key.partition)


class WebhookRunner:
    def __init__(
        self, engine: Engine, pumps: WebhookPumps, traffic_of: Callable[[str], Traffic]
    ) -> None:
        self._traffic_of = traffic_of
        self._engine = engine
        self._pumps = pumps
        consumers = Consumers(engine, Random(), functions=False)
        self._starter = PumpStarter(engine, self._start, Random(), consumers)
        self._tasks: set[asyncio.Task[None]] = set()
        self._written: set[str] = set()
        self._is_stopping = False

    async def watch(self, store: WatchedStore) -> None:
        if not self._engine.store.traits.shared:
            await self._pumps.forget_leases()
        store.on_write = self._note_write

    async def start_for_all(self) -> None:
        await self._starter.start_for_all()

    async def stop(self) -> None:
        self._is_stopping = True
        self._pumps.stop()
        timeout_s: float = GRACE_S
        while self._tasks:
            await asyncio.wait(self._tasks, timeout=timeout_s)
            self._pumps.abandon_requests()
            timeout_s = GATHER_S

    def _note_write(self, partition: str) -> None:
        if not (self._written or self._is_stopping):
            self._spawn(None, self._start_for_written())
        self._written.add(partition)

    async def _start_for_written(self) -> None:
        await asyncio.sleep(GATHER_S)
        partitions, self._written = self._written, set()
        await self._starter.start_for_partitions(partitions)

    async def _start(self, request: PumpRequest) -> None:
        traffic = self._traffic_of(request.queue)
        self._spawn(request.queue, self._pumps.run(request, traffic, for_ms=PUMP_MS))

    def _spawn(self, queue: str | None, work: Coroutine[Any, Any, None]) -> None:
        def end(task: asyncio.Task[None]) -> None:
            self._tasks.remove(task)
            if not task.cancelled() and (error := task.exception()):
                self._engine.errors.report(queue, "run a webhook's pump", error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(end)
