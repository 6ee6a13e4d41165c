"""`Worker`, which runs a function on the messages of one or more queues."""

import inspect
import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from types import AsyncGeneratorType, GeneratorType

from rowq.client import values
from rowq.client.client_and_queue import Message, Queue
from rowq.client.errors import InvalidRequest, LeaseLost, Refused, RowqError, Unavailable
from rowq.client.heartbeat import Heartbeat
from rowq.client.outcomes import Defer, Reject
from rowq.client.scheduler import QueueState, Scheduler
from rowq.client.signals import on_signal
from rowq.client.tracing import process_span
from rowq.client.values import Duration
from rowq.engine import MAX_BATCH, MAX_VISIBILITY_S, MAX_WAIT_S

MAX_BACKOFF_S = 30

# A signal that arrives just before a wait, or on another thread, does not interrupt the wait.
SIGNAL_CHECK_S = 1.0

log = logging.getLogger("rowq.worker")


class Worker:
    """Calls `function` with each message, and deletes the message if the function returns.

    `queues` is one queue, several, or a mapping of queues to weights. While the function runs, the
    message's `lease` is renewed. If the function raises, the error is recorded on the message,
    which is delivered again after `retry_delay`, or by default after one `lease`. The function can
    also raise `Defer` or `Reject`. `wait` is the length of each long poll.
    """

    def __init__(
        self,
        function: Callable[[Message], object],
        queues: Queue | Iterable[Queue] | Mapping[Queue, float],
        *,
        concurrency: int = 1,
        lease: Duration = 60,
        retry_delay: Duration | None = None,
        wait: Duration = 2,
    ) -> None:
        if not isinstance(queues, Mapping):
            queues = dict.fromkeys([queues] if isinstance(queues, Queue) else queues, 1)
        if not isinstance(concurrency, int) or concurrency < 1:
            raise InvalidRequest("A worker's concurrency must be a whole number from 1.")
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise InvalidRequest("A worker takes a plain function, and then its queues.")
        self._function = function
        self._scheduler = Scheduler(queues)
        self._concurrency = concurrency
        self._lease_s = _within("lease", lease, 1, MAX_VISIBILITY_S)
        self._wait_s = _within("wait", wait, 1, MAX_WAIT_S)
        self._retry_s = self._lease_s
        if retry_delay is not None:
            self._retry_s = _within("retry_delay", retry_delay, 0, MAX_VISIBILITY_S)
        self._heartbeat = Heartbeat(self._lease_s)
        self._stopping = False
        # Each finished message puts its queue here, and `stop` puts None. This keeps the scheduler
        # on one thread, and a SimpleQueue is safe to use in a signal handler.
        self._completions: SimpleQueue[QueueState | None] = SimpleQueue()

    def run(self) -> None:
        """Work until `stop` is called. On the main thread, SIGTERM and SIGINT also stop it."""
        with self._started() as pool:
            while self._wait_for_capacity():
                state = self._scheduler.next_ready(time.monotonic())
                # With only one queue, a long poll cannot delay another queue, so it is always used.
                wait_s = 0 if state and len(self._scheduler.queues) > 1 else self._wait_s
                if state := state or self._scheduler.next_to_long_poll():
                    try:
                        self._receive(state, pool, wait_s=wait_s, skip_s=self._wait_s)
                    except Unavailable as error:
                        _back_off(state, error)
                else:
                    soonest_s = min(each.skip_until_s for each in self._scheduler.queues)
                    self._wait_for_completion(max(0, soonest_s - time.monotonic()))

    def drain(self) -> None:
        """Work until no queue has a message available, and none is running."""
        with self._started() as pool:
            self._scheduler.make_all_ready()
            received = 0
            while self._wait_for_capacity():
                if state := self._scheduler.next_ready(0):
                    received += self._receive(state, pool, wait_s=0, skip_s=math.inf)
                elif self._scheduler.running:
                    self._wait_for_completion()
                # The function may have sent more messages, so every queue is checked again.
                elif received:
                    self._scheduler.make_all_ready()
                    received = 0
                else:
                    return

    def stop(self) -> None:
        """Stop receiving, permanently. `run` returns once every received message is processed."""
        self._stopping = True
        self._completions.put(None)

    @contextmanager
    def _started(self) -> Iterator[ThreadPoolExecutor]:
        # These exit in reverse order, so leases are renewed until the last function returns.
        with (
            on_signal(self.stop),
            self._heartbeat.running(),
            ThreadPoolExecutor(self._concurrency, "rowq-worker") as pool,
        ):
            yield pool

    def _wait_for_capacity(self) -> bool:
        """Wait until another message could start. False if it is time to stop."""
        while not self._stopping and (
            not self._completions.empty() or self._scheduler.running == self._concurrency
        ):
            self._wait_for_completion()
        return not self._stopping

    def _wait_for_completion(self, timeout_s: float = SIGNAL_CHECK_S) -> None:
        with suppress(Empty):
            if state := self._completions.get(timeout=min(timeout_s, SIGNAL_CHECK_S)):
                self._scheduler.record_finished(state)

    def _receive(
        self, state: QueueState, pool: ThreadPoolExecutor, *, wait_s: int, skip_s: float
    ) -> int:
        # A larger FIFO batch could hold several messages of one group, which cannot all start.
        capacity = 1 if state.queue.is_fifo else self._concurrency - self._scheduler.running
        messages = state.queue.receive(min(capacity, MAX_BATCH), wait=wait_s, lease=self._lease_s)
        state.consecutive_failures = 0
        if messages:
            self._scheduler.record_received(state, len(messages))
        else:
            state.skip_until_s = time.monotonic() + skip_s
        # These run even after `stop`, because releasing a message would waste one of its receives.
        for message in messages:
            pool.submit(self._process, message).add_done_callback(
                lambda _: self._completions.put(state)
            )
        return len(messages)

    def _process(self, message: Message) -> None:
        with self._heartbeat.renewing(message):
            raised = self._call_function(message)
        try:
            if message.finished:
                return
            if raised is None:
                # Deleting under another consumer's lease would make its transaction fail.
                message.delete(latest_lease_only=True)
            else:
                self._give_back(message, raised)
        except RowqError as error:
            log.warning(
                "%s on %s may be delivered again: %s", message.id, message.queue.name, error
            )
        except Exception:
            # Nothing reads this thread's result, so the error would otherwise vanish.
            log.exception("%s on %s may be delivered again", message.id, message.queue.name)

    def _call_function(self, message: Message) -> BaseException | None:
        """Return what the function raised, if anything."""
        place = f"{message.id} of {message.queue.name}"
        try:
            with process_span(message):
                result = self._function(message)
                if isinstance(result, Awaitable | GeneratorType | AsyncGeneratorType):
                    raise TypeError(f"The function did not do its work, but returned {result!r}.")
        except Defer as deferral:
            log.info("The function deferred %s by %d s", place, deferral.delay_s)
            return deferral
        except Reject as rejection:
            log.warning("The function rejected %s: %r", place, rejection.reason)
            return rejection
        # This includes SystemExit, which on this thread would not end the process.
        except BaseException as error:
            log.exception("The function failed on %s", place)
            return error
        return None

    def _give_back(self, message: Message, raised: BaseException) -> None:
        delay_s = raised.delay_s if isinstance(raised, Defer) else self._retry_s
        try:
            if isinstance(raised, Defer):
                message.defer(delay_s)
            elif not (isinstance(raised, Reject) and _try_to_reject(message, raised)):
                message.release(delay_s, error=raised)
        except LeaseLost:
            raise
        # rowq 0.1.0 lacks ReleaseMessage, and a queue's policy may allow only SQS's own actions.
        except Refused as error:
            log.warning(
                "%s of %s gets a plain retry, which records no error and spends a receive, because "
                "the service refused ReleaseMessage. Upgrade it, or allow that action: %s",
                message.id,
                message.queue.name,
                error,
            )
            message.release(delay_s)


def _try_to_reject(message: Message, rejection: Reject) -> bool:
    """Return False if there is no dead-letter queue. The message is then retried, not dropped."""
    try:
        message.reject(rejection)
    except InvalidRequest as error:
        if error.code != "UnsupportedOperation":
            raise
        log.error("%s will be retried instead: %s", message.id, error)
        return False
    return True


def _within(name: str, duration: Duration, min_s: int, max_s: int) -> int:
    if not min_s <= (duration_s := values.seconds(duration)) <= max_s:
        raise InvalidRequest(f"A worker's {name} must be from {min_s} to {max_s} seconds.")
    return duration_s


def _back_off(state: QueueState, error: Unavailable) -> None:
    pause_s = min(2**state.consecutive_failures, MAX_BACKOFF_S)
    log.warning(
        "Cannot receive from %s, trying again in %d s: %s", state.queue.name, pause_s, error
    )
    state.consecutive_failures += 1
    state.skip_until_s = time.monotonic() + pause_s
