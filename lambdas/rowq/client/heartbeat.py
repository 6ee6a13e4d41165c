"""Renews the leases of messages while they are being processed."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rowq.client.client_and_queue import Message, Queue
from rowq.client.errors import BatchError, Unavailable

# Both are fractions of the lease. Renewing this early leaves time for several attempts.
RENEW_AFTER = 1 / 4
CHECK_EVERY = 1 / 8

log = logging.getLogger("rowq.worker")


class Heartbeat:
    def __init__(self, lease_s: int) -> None:
        self._lease_s = lease_s
        self._renewed_s: dict[Message, float] = {}
        self._lock = threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        stopped = threading.Event()
        thread = threading.Thread(target=self._run, args=[stopped], name="rowq-heartbeat")
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    @contextmanager
    def renewing(self, *messages: Message) -> Iterator[None]:
        with self._lock:
            self._renewed_s |= dict.fromkeys(messages, time.monotonic())
        try:
            yield
        finally:
            with self._lock:
                for message in messages:
                    self._renewed_s.pop(message, None)

    def _run(self, stopped: threading.Event) -> None:
        while not stopped.wait(self._lease_s * CHECK_EVERY):
            stale_s = time.monotonic() - self._lease_s * RENEW_AFTER
            due: dict[Queue, list[Message]] = defaultdict(list)
            with self._lock:
                for message, renewed_s in self._renewed_s.items():
                    if renewed_s <= stale_s:
                        due[message.queue].append(message)
            for queue, messages in due.items():
                try:
                    self._renew(queue, messages)
                except Exception:
                    # If this thread ended, no lease would ever be renewed again.
                    log.exception("Cannot extend the leases on %s", queue.name)

    def _renew(self, queue: Queue, messages: list[Message]) -> None:
        began_s = time.monotonic()
        to_retry: set[Message] = set()
        lost: set[Message] = set()
        with ExitStack() as locks:
            for message in messages:
                locks.enter_context(message.lock)
            try:
                queue.extend_many([each for each in messages if not each.finished], self._lease_s)
            except BatchError as failed:
                to_retry.update(failed.rest)
                for _, message, error in failed.failures:
                    log.warning(
                        "Cannot extend the lease of %s on %s: %s", message.id, queue.name, error
                    )
                    (to_retry if isinstance(error, Unavailable) else lost).add(message)
        with self._lock:
            for message in self._renewed_s.keys() & set(messages) - to_retry:
                self._renewed_s[message] = float("inf") if message in lost else began_s
