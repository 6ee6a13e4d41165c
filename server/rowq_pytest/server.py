"""The local server on a background thread, with a clock that the test controls."""

import asyncio
import random
import secrets
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, Self, TypeVar

from rowq.access import LoopbackAuthenticator
from rowq.access.issued_keys import fixed_root
from rowq.engine import Engine, ManualClock, Task
from rowq.jobs import Host, background_jobs, run_in_order
from rowq.protocol import Service
from rowq.pump.consumers import Consumers
from rowq.pump.webhooks.run import WebhookPumps
from rowq.store import Store
from rowq.webhooks import AddressPolicy, Webhooks
from rowq.webhooks.addresses import LOOPBACK
from rowq_server.app import App
from rowq_server.backends import LOCAL_ACCOUNT, LOCAL_REGION
from rowq_server.http import HttpServer, listen
from rowq_server.payload_folder import PayloadFolder

TIMEOUT_S = 20

T = TypeVar("T")


class Server:
    """`running` listens for a whole session, and `serving` gives each test an empty engine."""

    def __init__(self, account: str = LOCAL_ACCOUNT) -> None:
        self.account = account
        self.region = LOCAL_REGION
        self._listener = listen("127.0.0.1", 0)
        self.address = self._listener.getsockname()
        self.endpoint = f"http://127.0.0.1:{self.address[1]}"
        self._app = App(None)  # type: ignore[arg-type]  # `serving` gives it a service.
        self._loop = asyncio.new_event_loop()

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(self.clock.now_ms() / 1000, UTC)

    def advance(self, duration: float | timedelta, *, outage: bool = False) -> None:
        """Move the clock by seconds or a timedelta, and run a real server's background jobs.

        The clock stops at each occurrence of a cron job. With `outage`, they are missed instead.
        At the end, the messages that are due are posted to their queues' webhooks.
        """
        duration_s = duration.total_seconds() if isinstance(duration, timedelta) else duration
        if duration_s < 0:
            raise ValueError("The server's clock cannot go back.")

        end_ms = self.clock.now_ms() + round(duration_s * 1000)
        while not outage and self._run(self._reach_next_occurrence(end_ms)):
            pass

        async def advance() -> None:
            await self._move_clock_to(end_ms)
            host = Host(
                self._watch_task,
                self._folder,
                self.engine.run_maintenance,
                self._folder.run_maintenance,
                start_pumps=self._pumps.deliver_due,
            )
            await run_in_order(self.engine, background_jobs(self.engine, host))

        self._run(advance())

    def skip_cooldowns(self) -> None:
        """For the rest of the test, let a queue be purged again or re-created without waiting."""
        self.engine.skip_cooldowns()

    @contextmanager
    def running(self) -> Iterator[Self]:
        started = threading.Event()
        http = HttpServer(self._app, on_start=started.set)
        thread = threading.Thread(
            target=self._loop.run_until_complete, args=[http.serve([self._listener])], daemon=True
        )
        thread.start()
        if not started.wait(TIMEOUT_S):
            raise TimeoutError("The rowq server did not start.")
        try:
            yield self
        finally:
            http.stop()
            thread.join()
            self._loop.close()

    @contextmanager
    def serving(self, store: Store, clock: ManualClock) -> Iterator[Self]:
        self.clock = clock
        self.engine = Engine(store, clock=clock, rng=random.Random(0))
        self._app.folder = self._folder = PayloadFolder(None, clock)
        consumers = Consumers(self.engine, random.Random(0))
        webhooks = Webhooks(
            self.engine, fixed_root(secrets.token_hex()), AddressPolicy(LOOPBACK), consumers
        )
        self._pumps = WebhookPumps(self.engine, webhooks, self._folder, origin=self.endpoint)
        self._app.service = Service(
            self.engine,
            LoopbackAuthenticator(),
            account=self.account,
            region=self.region,
            run_move=self._run_move,
            payloads=self._folder,
            webhooks=webhooks,
        )
        try:
            yield self
        finally:
            self._loop.call_soon_threadsafe(self.engine.stop_waiting)
            self._run(store.close())
            self._folder.close()

    async def _reach_next_occurrence(self, end_ms: int) -> bool:
        scheduler = self.engine.cron.scheduler
        if (due_ms := await scheduler.next_due_ms()) is None or due_ms > end_ms:
            return False
        await self._move_clock_to(due_ms)
        await scheduler.run(self.clock.now_ms() + TIMEOUT_S * 1000)
        return True

    async def _move_clock_to(self, time_ms: int) -> None:
        for source, task_id in await self.engine.moves.under_way():
            left_ms = max(0, time_ms - self.clock.now_ms())
            await self.engine.moves.advance(source, task_id, for_ms=left_ms)
        self.clock.advance(max(0, time_ms - self.clock.now_ms()))

    async def _watch_task(self, source: str, task_id: str) -> None:
        await self.engine.moves.advance(source, task_id, for_ms=0)

    async def _run_move(self, task: Task) -> None:
        """Finish a move task at once, unless it has a rate: then it progresses with the clock."""
        while task.is_under_way and not task.order.per_second:
            task = await self.engine.moves.advance(task.source, task.id, for_ms=0)

    def _run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(TIMEOUT_S)
