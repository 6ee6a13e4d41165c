# Generated from ../aio/worker.py by `make generate`. Do not edit.
"""`Worker`, which runs a function on the messages of one or more queues."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from rowq.client import values
from rowq.client.error_text import drop_own_frames
from rowq.client.errors import InvalidRequest, RowqError, Unavailable
from rowq.client.outcomes import Defer, Drained, Reject, check_has_run, report_failure
from rowq.client.scheduler import Poll, Polling, Scheduler
from rowq.client.sync import runtime, transports
from rowq.client.sync.deleter import Deleter
from rowq.client.sync.heartbeat import Heartbeat
from rowq.client.sync.message import Message
from rowq.client.sync.queue import Queue
from rowq.client.sync.retrier import Retrier
from rowq.client.tracing import process_span
from rowq.client.transport import url_of
from rowq.client.values import Duration
from rowq.engine import MAX_VISIBILITY_S, MAX_WAIT_S

# A signal that arrives just before a wait, or on another thread, does not interrupt the wait.
SIGNAL_CHECK_S = 1.0

log = logging.getLogger("rowq.worker")


class Worker:
    """Calls `function` with each message, and deletes the message if the function returns.

    `queues` is one queue, several, or a mapping of queues to weights. While the function runs, the
    message's `lease` is renewed. If the function raises, the error is recorded on the message,
    which is delivered again after `retry_delay`, or by default after its queue's visibility
    timeout. The function can also raise `Defer` or `Reject`. With `wait`, the worker always makes
    long polls of that length. Without it, the worker polls in the way that costs least.
    """

    def __init__(
        self,
        function: runtime.Function[Message],
        queues: Queue | Iterable[Queue] | Mapping[Queue, float],
        *,
        concurrency: int = runtime.DEFAULT_CONCURRENCY,
        lease: Duration = 60,
        retry_delay: Duration | None = None,
        wait: Duration | None = None,
    ) -> None:
        self._handler = runtime.Handler(function)
        self._scheduler = Scheduler(_weights(queues), concurrency)
        self._concurrency = concurrency
        self._lease_s = _within("lease", lease, 1, MAX_VISIBILITY_S)
        self._wait_s = None if wait is None else _within("wait", wait, 1, MAX_WAIT_S)
        if retry_delay is not None:
            retry_delay = _within("retry_delay", retry_delay, 0, MAX_VISIBILITY_S)
        self._retrier = Retrier(retry_delay, fallback_s=self._lease_s)
        self._heartbeat = Heartbeat(self._lease_s)
        self._deleter = Deleter(
            on_start=partial(self._later, self._scheduler.record_deleting),
            on_done=partial(self._later, self._scheduler.record_deleted),
        )
        # Only the loop that receives uses the scheduler, so other work queues its updates here.
        # `stop` puts None, to wake that loop.
        self._updates = runtime.Mailbox[Callable[[], None] | None]()
        self._stopping = False
        self._drained: Drained[Message] | None = None

    def run(self) -> None:
        """Work until `stop` is called. On the main thread, SIGTERM and SIGINT also stop it."""
        self._drained = None
        with runtime.on_signal(self.stop):
            runtime.run_to_end(self._run, self._cancel)

    def drain(self) -> Drained[Message]:
        """Work until no queue has a message available, and none is running."""
        self._drained = drained = Drained[Message]()
        with runtime.on_signal(self.stop):
            runtime.run_to_end(self._drain, self._cancel)
        return drained

    def stop(self) -> None:
        """Stop receiving, permanently. `run` returns once every received message is processed."""
        self._stopping = True
        self._updates.put(None)

    def _cancel(self) -> None:
        self.stop()
        self._handler.cancel()

    def _run(self) -> None:
        with self._started() as pool:
            clients = {queue.client for queue in self._scheduler.queues}
            urls = [url_of(transports.opened(client.transport)) for client in clients]
            polling = Polling.choose(urls, self._wait_s)
            while self._wait_for_capacity():
                if poll := self._scheduler.next_poll(polling, time.monotonic()):
                    try:
                        self._receive(poll, pool)
                    except Unavailable as error:
                        self._back_off(poll.queue, error)
                else:
                    self._apply_updates(self._scheduler.pause_s(time.monotonic()))

    def _drain(self) -> None:
        with self._started() as pool:
            self._scheduler.make_all_ready()
            received = 0
            while self._wait_for_capacity():
                if queue := self._scheduler.next_ready(0):
                    received += self._receive(Poll(queue, wait_s=0, skip_s=math.inf), pool)
                elif self._scheduler.held:
                    self._apply_updates()
                # The function may have sent more messages, so every queue is checked again.
                elif received:
                    self._scheduler.make_all_ready()
                    received = 0
                else:
                    return

    @contextmanager
    def _started(self) -> Iterator[runtime.Pool]:
        # These exit in reverse order, so the first two serve until the last function returns.
        with (
            self._heartbeat.running(),
            self._deleter.running(),
            runtime.Pool(self._concurrency, "rowq-worker") as pool,
        ):
            yield pool

    def _wait_for_capacity(self) -> bool:
        """Wait until another message could start. False if it is time to stop."""
        self._apply_updates(0)
        while not self._stopping and self._scheduler.capacity <= 0:
            self._apply_updates()
        return not self._stopping

    def _apply_updates(self, timeout_s: float = SIGNAL_CHECK_S) -> None:
        for update in filter(None, self._updates.take(min(timeout_s, SIGNAL_CHECK_S))):
            update()

    def _later(self, record: Callable[[Queue, int], None], queue: Queue, count: int) -> None:
        self._updates.put(partial(record, queue, count))

    def _back_off(self, queue: Queue, error: Unavailable) -> None:
        pause_s = self._scheduler.record_failure(queue, time.monotonic())
        log.warning("Cannot receive from %s, trying again in %d s: %s", queue.name, pause_s, error)

    def _receive(self, poll: Poll[Queue], pool: runtime.Pool) -> int:
        sizes = self._scheduler.batch_sizes(poll.queue)
        # If one of several receives waited, it would keep the worker from its next poll.
        poll = poll._replace(wait_s=0, skip_s=0) if len(sizes) > 1 else poll
        counts: list[int] = []

        def receive(limit: int) -> None:
            messages = poll.queue.receive(limit, wait=poll.wait_s, lease=self._lease_s)
            counts.append(len(messages))
            # These run even after `stop`, because releasing a message would waste a receive.
            for message in messages:
                pool.submit(self._process, message)

        try:
            runtime.run_all(receive, sizes)
        finally:
            if counts:
                self._scheduler.record_poll(poll, sum(counts), time.monotonic())
        return sum(counts)

    def _process(self, message: Message) -> None:
        with self._heartbeat.renewing(message):
            raised = self._call_function(message)
        if self._drained is not None:
            self._drained.record(message, message.id, raised)
        if raised is None and not message.finished:
            self._deleter.add(message)
            return
        try:
            if raised is not None and not message.finished:
                self._retrier.give_back(message, raised)
        except RowqError as error:
            log.warning(
                "%s on %s may be delivered again: %s", message.id, message.queue.name, error
            )
        except Exception:
            # Nothing reads this function's result, so the error would otherwise vanish.
            log.exception("%s on %s may be delivered again", message.id, message.queue.name)
        finally:
            self._later(self._scheduler.record_finished, message.queue, 1)

    def _call_function(self, message: Message) -> BaseException | None:
        """Return what the function raised, if anything."""
        place = f"{message.id} of {message.queue.name}"
        try:
            with process_span(message):
                check_has_run(self._handler.call(message))
        except Defer as deferral:
            log.info("The function deferred %s by %d s", place, deferral.delay_s)
            return deferral
        except Reject as rejection:
            log.warning("The function rejected %s: %r", place, rejection.reason)
            return rejection
        # This includes SystemExit, because one message must not end the work on the others.
        except BaseException as error:
            drop_own_frames(error)
            log.error("The function failed on %s", place, exc_info=error)
            report_failure(error)
            return error
        return None


def _weights(queues: Queue | Iterable[Queue] | Mapping[Queue, float]) -> Mapping[Queue, float]:
    if not isinstance(queues, Mapping):
        queues = dict.fromkeys(queues if isinstance(queues, Iterable) else [queues], 1)
    if not queues or not all(isinstance(queue, Queue) for queue in queues):
        raise InvalidRequest(
            "A worker needs at least one queue, as client.queue(name) gives. rowq.Worker takes "
            "those of rowq.connect(), and rowq.aio.Worker takes those of rowq.aio.connect()."
        )
    return queues


def _within(name: str, duration: Duration, min_s: int, max_s: int) -> int:
    if not min_s <= (duration_s := values.seconds(duration)) <= max_s:
        raise InvalidRequest(f"A worker's {name} must be from {min_s} to {max_s} seconds.")
    return duration_s
