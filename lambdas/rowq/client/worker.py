"""Running a function on the messages of one or more queues."""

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
from rowq.client.errors import InvalidRequest, RowqError, Unavailable
from rowq.client.heartbeat import Heartbeat
from rowq.client.messages import Message
from rowq.client.queue import Queue
from rowq.client.scheduler import Rota, Source
from rowq.client.signals import on_signal
from rowq.client.values import Duration
from rowq.engine import MAX_BATCH, MAX_VISIBILITY_S, MAX_WAIT_S

LONGEST_PAUSE_S = 30

log = logging.getLogger("rowq.worker")


class Worker:
    """Calls `function` with each message, and deletes the message if it returns.

    `queues` is a queue, several, or a mapping of queues to weights. While the function runs, the
    message's `lease` is renewed. If it raises, the message is delivered again after `retry_delay`
    or, without one, when its lease ends. `wait` is the length of a poll.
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
        self._rota = Rota(queues)
        self._concurrency = concurrency
        self._lease_s = _within("lease", lease, 1, MAX_VISIBILITY_S)
        self._wait_s = _within("wait", wait, 1, MAX_WAIT_S)
        self._retry_s = (
            None
            if retry_delay is None
            else _within("retry_delay", retry_delay, 0, MAX_VISIBILITY_S)
        )
        self._heartbeat = Heartbeat(self._lease_s)
        self._stopping = False
        # The source of each message that has finished, or None to stop. Only the thread that
        # runs the worker touches the rota, and a SimpleQueue is safe in a signal handler.
        self._news: SimpleQueue[Source | None] = SimpleQueue()

    def run(self) -> None:
        """Work until `stop`, or on the main thread, until SIGTERM or SIGINT."""
        with self._working() as pool:
            while self._has_room():
                source = self._rota.next_awake(time.monotonic())
                # With one queue there is no other to keep waiting, so every poll can be long.
                wait_s = 0 if source and len(self._rota.sources) > 1 else self._wait_s
                if source := source or self._rota.to_wait_on():
                    try:
                        self._take(source, pool, wait_s=wait_s, rest_s=self._wait_s)
                    except Unavailable as error:
                        _back_off(source, error)
                else:
                    soonest_s = min(each.rests_until_s for each in self._rota.sources)
                    self._hear(max(0, soonest_s - time.monotonic()))

    def drain(self) -> None:
        """Work until no queue has a message available, and none is running."""
        with self._working() as pool:
            self._rota.wake_all()
            taken = 0
            while self._has_room():
                if source := self._rota.next_awake(0):
                    taken += self._take(source, pool, wait_s=0, rest_s=math.inf)
                elif self._rota.running:
                    self._hear(None)
                elif taken:  # What ran may have sent more.
                    self._rota.wake_all()
                    taken = 0
                else:
                    return

    def stop(self) -> None:
        """Lease no more, for good. `run` returns once all that is leased has been worked on."""
        self._stopping = True
        self._news.put(None)

    @contextmanager
    def _working(self) -> Iterator[ThreadPoolExecutor]:
        # Left in reverse, so that leases are kept up until the last function has returned.
        with (
            on_signal(self.stop),
            self._heartbeat.beating(),
            ThreadPoolExecutor(self._concurrency, "rowq-worker") as pool,
        ):
            yield pool

    def _has_room(self) -> bool:
        """Wait until another message could start. False if it is time to stop."""
        while not self._stopping and (
            not self._news.empty() or self._rota.running == self._concurrency
        ):
            self._hear(None)
        return not self._stopping

    def _hear(self, timeout_s: float | None) -> None:
        with suppress(Empty):
            if source := self._news.get(timeout=timeout_s):
                self._rota.finished(source)

    def _take(self, source: Source, pool: ThreadPoolExecutor, *, wait_s: int, rest_s: float) -> int:
        # A larger FIFO batch could hold several messages of one group, which cannot all start.
        room = 1 if source.queue.is_fifo else self._concurrency - self._rota.running
        messages = source.queue.receive(min(room, MAX_BATCH), wait=wait_s, lease=self._lease_s)
        source.failures_in_a_row = 0
        if messages:
            self._rota.took(source, len(messages))
        else:
            source.rests_until_s = time.monotonic() + rest_s
        # Even after a stop: to release a message would use up one of its receives.
        for message in messages:
            pool.submit(self._work, message).add_done_callback(lambda _: self._news.put(source))
        return len(messages)

    def _work(self, message: Message) -> None:
        with self._heartbeat.keeping(message):
            succeeded = self._call_function(message)
        try:
            if message.finished:
                return
            if succeeded:
                # Deleting under another consumer's lease would make its transaction fail.
                message.delete(latest_lease_only=True)
            elif self._retry_s is not None:
                message.release(self._retry_s)
        except RowqError as error:
            log.warning(
                "%s on %s may be delivered again: %s", message.id, message.queue.name, error
            )
        except Exception:
            # Nothing reads this thread's result, so the error would otherwise vanish.
            log.exception("%s on %s may be delivered again", message.id, message.queue.name)

    def _call_function(self, message: Message) -> bool:
        try:
            result = self._function(message)
            if isinstance(result, Awaitable | GeneratorType | AsyncGeneratorType):
                raise TypeError(f"The function did not do its work, but returned {result!r}.")
        except BaseException:  # Even sys.exit(), which on this thread would end nothing.
            log.exception("The function failed on %s of %s", message.id, message.queue.name)
            return False
        return True


def _within(name: str, duration: Duration, least_s: int, most_s: int) -> int:
    if not least_s <= (duration_s := values.seconds(duration)) <= most_s:
        raise InvalidRequest(f"A worker's {name} must be from {least_s} to {most_s} seconds.")
    return duration_s


def _back_off(source: Source, error: Unavailable) -> None:
    pause_s = min(2**source.failures_in_a_row, LONGEST_PAUSE_S)
    log.warning(
        "Cannot receive from %s, trying again in %d s: %s", source.queue.name, pause_s, error
    )
    source.failures_in_a_row += 1
    source.rests_until_s = time.monotonic() + pause_s
