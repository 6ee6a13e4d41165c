"""The pump's loop, which runs as many batches concurrently as the function and its limit allow."""

import asyncio
import logging
import math

from rowq.engine import Clock, ReleaseOutcome
from rowq.pump import failures
from rowq.pump.batch import POLL_MS, SLACK_S, Batch
from rowq.pump.failures import Failure, FunctionFailed
from rowq.pump.interfaces import UNAVAILABLE, Function, NotInvoked, OutcomeUnknown, Source
from rowq.pump.settings import Settings

log = logging.getLogger(__name__)

# The pause after an invocation is rejected. It doubles with each further rejection.
MIN_BACKOFF_MS = 250
MAX_BACKOFF_MS = 8_000
# A function that keeps throwing is slowed to this many concurrent calls.
MIN_CALLS_WHILE_FAILING = 5
# The longest that a rejected batch makes the pump deliver messages one at a time.
MAX_SINGLY_MS = 300_000


class Pump:
    def __init__(
        self, source: Source, function: Function, settings: Settings, clock: Clock
    ) -> None:
        self._source = source
        self._function = function
        self._settings = settings
        self._clock = clock
        self._batches: dict[asyncio.Task[None], Batch] = {}
        self._changed = asyncio.Event()
        self._error: BaseException | None = None
        self._allowed = settings.max_concurrency
        self._allowed_until_ms = math.inf
        # This falls when the function is throttled or throws, and rises with each success.
        self._adaptive_limit = settings.max_concurrency
        self._throttle = settings.max_concurrency
        # One batch fills at a time at first. Each batch that finds a backlog allows one more.
        self._fill_limit = 1
        # Raise this if the source makes one receive for this many batches that fill together.
        self.batches_per_receive = 1
        self._filling = 0
        self._found = False
        self._next_poll_ms = 0
        self._backoff_ms = 0
        self._paused_until_ms = 0
        self._last_work_ms = clock.now_ms()
        self._saturated_ms = 0
        # The messages of rejected batches that have not yet had an invocation to themselves.
        self._suspects: set[str] = set()
        self._singly_until_ms = 0
        self.stopping = False
        # Whether invocations are rejected, and a few more seconds of waiting will not help.
        self.cannot_invoke = False

    @property
    def batches(self) -> int:
        """The number of batches that are being filled, run or finished."""
        return len(self._batches)

    def idle_for(self, duration_ms: int) -> bool:
        working = any(batch.found for batch in self._batches.values())
        return not working and self._clock.now_ms() - self._last_work_ms >= duration_ms

    def saturated_within(self, duration_ms: int) -> bool:
        """Whether it recently ran its maximum of batches while the queue still had messages."""
        self._note_saturation()
        return self._clock.now_ms() - self._saturated_ms <= duration_ms

    def allow(self, calls: int, *, until_ms: int) -> None:
        """Run at most `calls` batches concurrently, and start none after `until_ms`."""
        self._allowed, self._allowed_until_ms = calls, until_ms
        self._changed.set()

    def throttle(self, calls: int, *, paused_until_ms: int) -> None:
        """The function's own limit on concurrent batches. None starts before the pause ends."""
        self._throttle, self._paused_until_ms = calls, paused_until_ms
        self._changed.set()

    def stop(self) -> None:
        """Stop receiving. `run` returns once the current batches have finished."""
        self.stopping = True
        self._changed.set()

    async def run(self, *, until_idle: bool = False) -> None:
        """With `until_idle`, return instead of waiting for messages or for a pause to end."""
        while self._batches or not self.stopping:
            self._changed.clear()
            now_ms, resume_ms = self._clock.now_ms(), max(self._next_poll_ms, self._paused_until_ms)
            while resume_ms <= now_ms < self._allowed_until_ms and self._has_room():
                self._start_batch()
            if until_idle and not self._batches:
                break
            self._note_saturation()
            wake_ms = resume_ms if resume_ms > now_ms else now_ms + MAX_BACKOFF_MS
            cancel = self._clock.alarm(wake_ms, self._changed.set)
            await self._changed.wait()
            cancel()
        if self._error:
            raise self._error

    def _note_saturation(self) -> None:
        if self._found and self.batches >= self._allowed:
            self._saturated_ms = self._clock.now_ms()

    def _has_room(self) -> bool:
        # A receive for fewer batches would lease part of a row, which costs an extra write.
        receives = max(1, self._fill_limit // self.batches_per_receive)
        return (
            not self.stopping
            and self._filling < receives * self.batches_per_receive
            and self.batches < min(self._allowed, self._adaptive_limit, self._throttle)
        )

    def _start_batch(self) -> None:
        if self._clock.now_ms() >= self._singly_until_ms:
            self._suspects.clear()
        size = 1 if self._suspects else self._settings.batch_size
        batch = Batch(self._source, self._settings, self._clock, size)
        task = asyncio.create_task(self._process(batch))
        self._filling += 1
        self._batches[task] = batch
        task.add_done_callback(self._end_batch)

    def _end_batch(self, task: asyncio.Task[None]) -> None:
        if self._batches.pop(task).found:
            # In a FIFO queue, the messages that this batch blocked have just become available.
            self._last_work_ms = self._next_poll_ms = self._clock.now_ms()
        if not task.cancelled() and (error := task.exception()):
            if self._error is None:
                self._error = error
            elif type(error) is not type(self._error):
                # Only the first error is raised, and the other batches usually repeat it.
                log.error("A batch failed while the pump was stopping.", exc_info=error)
            self.stop()
        self._changed.set()

    async def _process(self, batch: Batch) -> None:
        await self._fill(batch)
        if not batch.messages:
            return
        started_ms = self._clock.now_ms()
        if started_ms >= self._allowed_until_ms or not batch.leases_outlast_call:
            await batch.return_unprocessed(batch.messages)
            return
        try:
            failed, request_id = await self._call(batch)
        except NotInvoked as error:
            self._back_off(error)
            await batch.return_unprocessed(batch.messages)
        except OutcomeUnknown as error:
            self._source.report("get the response of a consumer's function", error)
            # The call counts toward the limit, and keeps its messages, until it must have ended.
            await batch.hold_until(started_ms + (self._settings.timeout_s + SLACK_S) * 1000)
            await batch.return_unprocessed(batch.messages)
        else:
            self._backoff_ms, self.cannot_invoke = 0, False
            await batch.finish(failed, request_id, started_ms)

    async def _fill(self, batch: Batch) -> None:
        polled_ms = self._clock.now_ms()
        try:
            await batch.fill(should_stop=lambda: self.stopping or bool(self._suspects))
        except UNAVAILABLE as error:
            self._source.report("read the queue's settings", error)
        finally:
            self._filling -= 1
        self._found = batch.found
        self._fill_limit = min(self._fill_limit + 1, self._allowed or 1) if batch.backlog else 1
        self._next_poll_ms = 0 if batch.found else polled_ms + POLL_MS
        self._changed.set()

    async def _call(self, batch: Batch) -> tuple[dict[str, Failure], str]:
        """Returns the failures by message id, and the id of the invocation."""
        ids, failed = {message.message_id for message in batch.messages}, {}
        self._suspects -= ids
        try:
            payload, request_id = await self._function(batch.take_event())
            # Without the second test, a forgotten setting would delete the messages that failed.
            if self._settings.reports_failures or failures.has_details(payload):
                failed = failures.reported(payload, ids, request_id)
        except FunctionFailed as error:
            failure = self._fail_whole_batch(error.failure, ids)
            failure = failure.recorded(error.request_id, batch_size=len(ids))
            return dict.fromkeys(ids, failure), error.request_id
        self._adaptive_limit = min(self._adaptive_limit + 1, self._settings.max_concurrency)
        return failed, request_id

    def _fail_whole_batch(self, failure: Failure, ids: set[str]) -> Failure:
        """Adapt to an invocation that failed, and return what it means for each of its messages."""
        if failure.outcome is ReleaseOutcome.REJECT and len(ids) > 1:
            # The exception does not say which message it is about, so each must be tried alone.
            if self.stopping:
                # The next pump would start with a batch again. Counting this ends that cycle.
                return failure._replace(outcome=ReleaseOutcome.RETRY)
            self._suspects |= ids
            self._singly_until_ms = self._clock.now_ms() + MAX_SINGLY_MS
            summary = "The function rejected its batch, which will be delivered one at a time."
            return Failure(summary, outcome=ReleaseOutcome.DEFER)
        # As in Lambda, a function that reports its failures is not slowed by them.
        is_slowed = failure.outcome is ReleaseOutcome.RETRY and not self._settings.reports_failures
        if is_slowed and self._adaptive_limit > MIN_CALLS_WHILE_FAILING:
            self._adaptive_limit = max(
                MIN_CALLS_WHILE_FAILING, min(self._adaptive_limit, self._allowed) - 1
            )
        return failure

    def _back_off(self, error: NotInvoked) -> None:
        now_ms = self._clock.now_ms()
        self._adaptive_limit = max(1, min(self._adaptive_limit, self.batches) - 1)
        # Concurrent calls that are rejected together lengthen the pause only once.
        if now_ms >= self._paused_until_ms:
            is_persistent = self._backoff_ms == MAX_BACKOFF_MS and self.batches == 1
            self.cannot_invoke = error.permanent or is_persistent
            if self.cannot_invoke:
                self._source.report("invoke a consumer's function", error)
            else:
                log.warning("The function was not run. %s", error)
            self._backoff_ms = min(2 * self._backoff_ms or MIN_BACKOFF_MS, MAX_BACKOFF_MS)
            self._paused_until_ms = now_ms + self._backoff_ms
