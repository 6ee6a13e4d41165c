"""The local server on a background thread, with a clock that the test controls."""

import asyncio
import json
import random
import secrets
import threading
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

import pytest

from rowq import Queue, QueueNotFound
from rowq.access import LoopbackAuthenticator, is_loopback
from rowq.access.issued_keys import fixed_root
from rowq.client.direct import DirectService
from rowq.client.transport import Members
from rowq.engine import Engine, ManualClock, QueueDoesNotExist, Task
from rowq.jobs import Host, background_jobs, run_in_order
from rowq.protocol import Service
from rowq.protocol.addresses import Addresses
from rowq.pump.consumers import Consumers
from rowq.pump.settings import Settings
from rowq.pump.webhooks.run import WebhookPumps
from rowq.store import Store
from rowq.webhooks import AddressPolicy, Webhooks
from rowq.webhooks.addresses import LOOPBACK, Url
from rowq_cli import queues_file
from rowq_cli.terminal import Failure
from rowq_pytest import feeding
from rowq_server.app import App
from rowq_server.backends import LOCAL_ACCOUNT, LOCAL_REGION, Backend
from rowq_server.http import HttpServer, listen
from rowq_server.payload_folder import PayloadFolder

TIMEOUT_S = 20

_ASSERTIONS = (AssertionError, pytest.fail.Exception)

T = TypeVar("T")


class Server:
    """`running` listens for a whole session, and `serving` gives each test an empty engine."""

    def __init__(self, account: str = LOCAL_ACCOUNT) -> None:
        self.account = account
        self.region = LOCAL_REGION
        # Handlers' failed assertions. Any that are left here fail the test.
        self.failed_assertions: list[BaseException] = []
        self._listener = listen("127.0.0.1", 0)
        self.address = self._listener.getsockname()
        self.endpoint = f"http://127.0.0.1:{self.address[1]}"
        self._addresses = Addresses(self.endpoint, self.account, self.region)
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

    def load(self, path: str | PathLike[str]) -> None:
        """Create or update what a TOML file describes, as `rowq serve --queues` does.

        Only webhooks on loopback are set, so that a test never posts to a real service.
        """
        try:
            queues = queues_file.read(Path(path))
            self._run(queues_file.declare(self.engine, self._backend, queues))
            local = {
                name: wanted
                for name, wanted in queues.items()
                if not wanted.webhook or is_loopback(Url.parse(wanted.webhook.url).host)
            }
            self._run(queues_file.declare_webhooks(self._webhooks, local))
        except Failure as error:
            raise ValueError(error.message) from None

    def feed(
        self,
        queue: Queue | str,
        handler: feeding.Handler,
        *,
        batch_size: int = 10,
        window: int = 0,
        report_batch_item_failures: bool = False,
        filters: Iterable[str | Mapping[str, Any]] = (),
    ) -> feeding.Fed:
        """Call a Lambda handler with SQS events, until the queue has no available message."""
        __tracebackhide__ = True
        name = queue if isinstance(queue, str) else queue.name
        settings = Settings(
            batch_size=batch_size,
            window_s=window,
            max_concurrency=1,
            reports_failures=report_batch_item_failures,
            filters=tuple(each if isinstance(each, str) else json.dumps(each) for each in filters),
        )
        settings.check(fifo=name.endswith(".fifo"))
        arn = self._addresses.arn(name)
        pumping = feeding.feed(self.engine, arn, handler, settings, self.note_handler_error)
        try:
            # There is no time limit, because a handler may be stopped in a debugger.
            return self._run(pumping, timeout_s=None)
        except QueueDoesNotExist:
            raise QueueNotFound(f"There is no queue {name}.", "QueueDoesNotExist") from None
        finally:
            self.raise_failed_assertion()

    async def call_direct(self, action: str, members: Members) -> Members:
        """Run a direct client's call. Any event loop may await this."""
        call = self._direct.call(action, members)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, self._loop))

    def note_handler_error(self, error: BaseException) -> None:
        """Any thread may call this."""
        if _is_failed_assertion(error):
            self.failed_assertions.append(error)

    def raise_failed_assertion(self) -> None:
        __tracebackhide__ = True
        errors, self.failed_assertions = self.failed_assertions, []
        if errors:
            more = f", and {len(errors) - 1} more after it" if errors[1:] else ""
            errors[0].add_note(f"A message handler failed this assertion{more}.")
            raise errors[0]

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
        self.failed_assertions.clear()
        self.engine = Engine(store, clock=clock, rng=random.Random(0))
        self._app.folder = self._folder = PayloadFolder(None, clock)
        consumers = Consumers(self.engine, random.Random(0))
        root = fixed_root(secrets.token_hex())
        self._backend = Backend(store, "a test", root, self._folder, self.account, self.region)
        webhooks = self._webhooks = Webhooks(self.engine, root, AddressPolicy(LOOPBACK), consumers)
        self._pumps = WebhookPumps(self.engine, webhooks, self._folder, origin=self.endpoint)
        self._direct = DirectService(self.engine, self._addresses, self._folder)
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

    def _run(self, coroutine: Coroutine[Any, Any, T], timeout_s: float | None = TIMEOUT_S) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(timeout_s)


def _is_failed_assertion(error: BaseException) -> bool:
    """A task group in an async handler wraps its tasks' errors."""
    if isinstance(error, BaseExceptionGroup):
        return error.subgroup(_ASSERTIONS) is not None
    return isinstance(error, _ASSERTIONS)
