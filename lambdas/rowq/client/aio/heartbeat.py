"""Renews the leases of messages while they are being processed."""

import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass

from rowq.client.aio import runtime
from rowq.client.aio.message import Message
from rowq.client.aio.queue import Queue
from rowq.client.errors import BatchError, Unavailable

# Both are fractions of the lease. Renewing this early leaves time for several attempts.
RENEW_AFTER = 1 / 4
CHECK_EVERY = 1 / 8

log = logging.getLogger("rowq.worker")


@dataclass
class _Lease:
    renewed_s: float


class Heartbeat:
    def __init__(self, lease_s: int) -> None:
        self._lease_s = lease_s
        self._leases: dict[Message, _Lease] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        stop = runtime.Mailbox[None]()
        async with runtime.Pool(1, "rowq-heartbeat") as pool:
            pool.submit(self._run, stop)
            try:
                yield
            finally:
                stop.put(None)

    @contextmanager
    def renewing(self, *messages: Message) -> Iterator[None]:
        for message in messages:
            self._leases[message] = _Lease(time.monotonic())
        try:
            yield
        finally:
            for message in messages:
                self._leases.pop(message, None)

    async def _run(self, stop: runtime.Mailbox[None]) -> None:
        while not await stop.take(self._lease_s * CHECK_EVERY):
            stale_s = time.monotonic() - self._lease_s * RENEW_AFTER
            due: dict[Queue, dict[Message, _Lease]] = defaultdict(dict)
            for message, lease in self._leases.copy().items():
                if lease.renewed_s <= stale_s:
                    due[message.queue][message] = lease
            for queue, leases in due.items():
                try:
                    await self._renew(queue, leases)
                except Exception:
                    # If this loop ended, no lease would ever be renewed again.
                    log.exception("Cannot extend the leases on %s", queue.name)

    async def _renew(self, queue: Queue, leases: dict[Message, _Lease]) -> None:
        began_s = time.monotonic()
        to_retry: set[Message] = set()
        lost: set[Message] = set()
        async with AsyncExitStack() as locks:
            for message in leases:
                await locks.enter_async_context(message.lock)
            try:
                await queue.extend_many(
                    [each for each in leases if not each.finished], self._lease_s
                )
            except BatchError as failed:
                to_retry.update(failed.rest)
                for _, message, error in failed.failures:
                    log.warning(
                        "Cannot extend the lease of %s on %s: %s", message.id, queue.name, error
                    )
                    (to_retry if isinstance(error, Unavailable) else lost).add(message)
        for message in leases.keys() - to_retry:
            leases[message].renewed_s = float("inf") if message in lost else began_s
