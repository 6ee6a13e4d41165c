# Generated from ../aio/heartbeat.py by `make generate`. Do not edit.
"""Renews the leases of messages while they are being processed."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from rowq.client.errors import BatchError, Unavailable
from rowq.client.sync import runtime
from rowq.client.sync.message import Message
from rowq.client.sync.queue import Queue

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

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = runtime.Mailbox[None]()
        with runtime.Pool(1, "rowq-heartbeat") as pool:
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

    def _run(self, stop: runtime.Mailbox[None]) -> None:
        while not stop.take(self._lease_s * CHECK_EVERY):
            stale_s = time.monotonic() - self._lease_s * RENEW_AFTER
            due: dict[Queue, dict[Message, _Lease]] = defaultdict(dict)
            for message, lease in self._leases.copy().items():
                if lease.renewed_s <= stale_s:
                    due[message.queue][message] = lease
            for queue, leases in due.items():
                try:
                    self._renew(queue, leases)
                except Exception:
                    # If this loop ended, no lease would ever be renewed again.
                    log.exception("Cannot extend the leases on %s", queue.name)

    def _renew(self, queue: Queue, leases: dict[Message, _Lease]) -> None:
        began_s = time.monotonic()
        to_retry: set[Message] = set()
        lost: set[Message] = set()
        with ExitStack() as locks:
            for message in leases:
                locks.enter_context(message.lock)
            try:
                queue.extend_many([each for each in leases if not each.finished], self._lease_s)
            except BatchError as failed:
                to_retry.update(failed.rest)
                for _, message, error in failed.failures:
                    log.warning(
                        "Cannot extend the lease of %s on %s: %s", message.id, queue.name, error
                    )
                    (to_retry if isinstance(error, Unavailable) else lost).add(message)
        for message in leases.keys() - to_retry:
            leases[message].renewed_s = float("inf") if message in lost else began_s
