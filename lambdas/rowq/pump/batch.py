"""One batch: receiving its messages, and deleting or returning them after the function has run."""

import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from rowq.engine import (
    CLOCK_BOUND_MS,
    MAX_BATCH,
    Clock,
    Delivery,
    Release,
    ReleaseOutcome,
    UnsupportedOperation,
    chunks_of_ten,
    cut_error,
    gather_all,
    queue_name_in_arn,
)
from rowq.pump import events
from rowq.pump.failures import Failure
from rowq.pump.interfaces import UNAVAILABLE, Codes, Source
from rowq.pump.settings import Settings

T = TypeVar("T")

log = logging.getLogger(__name__)

# The pause between two polls of an empty queue.
POLL_MS = 200
# Time for receiving, a cold start and deleting, which a message's lease must also cover.
SLACK_S = 15
CALLS_AT_ONCE = 8


class LeasedMessage(NamedTuple):
    message_id: str
    handle: str
    # This is None in a standard queue.
    group: str | None


class Batch:
    def __init__(self, source: Source, settings: Settings, clock: Clock, size: int) -> None:
        self.messages: list[LeasedMessage] = []
        # Whether any message was received, even one that the filters dropped.
        self.found = False
        # Whether the last receives were full, so that the queue probably has more.
        self.backlog = False
        self._source = source
        self._queue = queue_name_in_arn(source.arn)
        self._size = size
        self._settings = settings
        self._clock = clock
        self._records: list[bytes] = []
        self._free_bytes = events.MAX_EVENT_BYTES - len(events.event([]))
        self._largest_bytes = 1
        self._visibility_s = 0
        self._lease_s = 0
        self._leased_until_ms = 0
        self._group_sizes = Counter[str]()
        self._next_cap_check_ms = 0
        self._newest_sent_ms = 0

    @property
    def capacity(self) -> int:
        """How many more messages should fit."""
        by_size = self._free_bytes // self._largest_bytes
        return min(self._size - len(self.messages), by_size)

    @property
    def leases_outlast_call(self) -> bool:
        """True unless the pump or the store has stalled for several seconds."""
        ends_ms = self._clock.now_ms() + self._settings.timeout_s * 1000
        return ends_ms + CLOCK_BOUND_MS <= self._leased_until_ms

    async def fill(self, should_stop: Callable[[], bool]) -> None:
        """Receive once. If that gives messages, go on until the batch is full or time is up."""
        settings, clock = self._settings, self._clock
        self._visibility_s = await self._source.visibility_s()
        # Each lease outlasts the window and the function, so none ever has to be extended.
        needed_s = settings.window_s + settings.timeout_s + SLACK_S
        self._lease_s = max(needed_s, self._visibility_s)
        self._leased_until_ms = clock.now_ms() + self._lease_s * 1000
        wanted = min(self.capacity, MAX_BATCH)
        self.backlog = await self._receive(wanted) == wanted
        closes_ms, receives = clock.now_ms() + settings.window_s * 1000, 1
        while self.messages and self.capacity and clock.now_ms() < closes_ms and not should_stop():
            if not self.backlog and await self._is_at_cap():
                return
            wanted = min(self.capacity, receives * MAX_BATCH)
            limits = map(len, chunks_of_ten(range(wanted)))
            received = sum(await gather_all([self._receive(limit) for limit in limits]))
            self.backlog = received == wanted
            receives = min(2 * receives, CALLS_AT_ONCE) if self.backlog else 1
            if not received or (not self.backlog and self._has_caught_up()):
                await clock.sleep(max(0, min(POLL_MS, closes_ms - clock.now_ms())))
        # Messages that arrived during such a pause are no backlog. Batches that filled together
        # would only race for them.
        if settings.window_s and self._has_caught_up():
            self.backlog = False

    def take_event(self) -> bytes:
        """Call this only once. It drops the records, so that the pump holds one copy of them."""
        records, self._records = self._records, []
        return events.event(records)

    async def finish(
        self, failures: Mapping[str, Failure], request_id: str, started_ms: int
    ) -> None:
        """Delete the messages that succeeded, and release the others with their outcomes."""
        done, releases, stopped_groups = [], [], set()
        retry_s = max(0, self._visibility_s - (self._clock.now_ms() - started_ms) // 1000)
        for message in self.messages:
            if message.group is not None and message.group in stopped_groups:
                # It must not overtake the failed message of its group, nor be blamed for it.
                releases.append(Release(message.handle, ReleaseOutcome.DEFER))
            elif failure := failures.get(message.message_id):
                self._log_failure(message, failure, request_id)
                releases.append(_release(message, failure, retry_s))
                stopped_groups.add(message.group)
            else:
                done.append(message.handle)
        await self._call_in_chunks("delete handled messages", "deleted", self._source.delete, done)
        release = partial(self._release_or_retry, retry_s=retry_s)
        await self._call_in_chunks("release failed messages", "released", release, releases)

    async def return_unprocessed(self, messages: Sequence[LeasedMessage]) -> None:
        """Make the messages visible again, without counting this receive."""
        releases = [Release(each.handle, ReleaseOutcome.DEFER) for each in messages]
        await self._call_in_chunks("give messages back", "released", self._source.release, releases)

    async def hold_until(self, until_ms: int) -> None:
        """Wait until then, and keep the messages leased for long enough to return them."""
        wait_ms = max(0, until_ms - self._clock.now_ms())
        extend = partial(self._source.extend, lease_s=wait_ms // 1000 + SLACK_S)
        handles = [message.handle for message in self.messages]
        await self._call_in_chunks("extend leases", "extended", extend, handles)
        await self._clock.sleep(max(0, until_ms - self._clock.now_ms()))

    async def _release_or_retry(self, releases: Sequence[Release], retry_s: int) -> Codes:
        """A rejected message is retried instead if its queue has no dead-letter queue."""
        codes, refused = await self._source.release(releases), UnsupportedOperation.__name__
        retries = [
            each._replace(outcome=ReleaseOutcome.RETRY, delay_s=retry_s, keeps_visibility=True)
            for each, code in zip(releases, codes, strict=True)
            if code == refused
        ]
        if not retries:
            return codes
        log.error("%s has no dead-letter queue, so its rejected messages are retried.", self._queue)
        return [*(code for code in codes if code != refused), *await self._source.release(retries)]

    def _log_failure(self, message: LeasedMessage, failure: Failure, request_id: str) -> None:
        log.log(
            logging.INFO if failure.outcome is ReleaseOutcome.DEFER else logging.WARNING,
            "Message %s (request %s, outcome %s): %s",
            *(message.message_id, request_id or "unknown", failure.outcome, failure.summary),
            extra={"queue": self._queue, "message_id": message.message_id, "request": request_id},
        )

    def _has_caught_up(self) -> bool:
        """Whether the batch is waiting for senders. Older messages were held back by a limit."""
        return self._clock.now_ms() - self._newest_sent_ms < 2 * POLL_MS

    async def _is_at_cap(self) -> bool:
        """A batch holds its places while it fills, so at a cap it would be waiting for itself."""
        if (now_ms := self._clock.now_ms()) < self._next_cap_check_ms:
            return False
        self._next_cap_check_ms = now_ms + POLL_MS
        largest_group = max(self._group_sizes, key=self._group_sizes.__getitem__, default=None)
        try:
            return await self._source.is_at_cap(largest_group)
        except UNAVAILABLE as error:
            self._source.report("read the queue's limits", error)
            return False

    async def _receive(self, limit: int) -> int:
        try:
            deliveries = await self._source.receive(limit, self._lease_s, may_wait=not self.found)
        except UNAVAILABLE as error:
            self._source.report("receive for a consumer", error)
            return 0
        unwanted: list[str] = []
        overflow: list[LeasedMessage] = []
        for delivery in deliveries:
            self.found = True
            sent_ms = int(delivery.system_attributes["SentTimestamp"])
            self._newest_sent_ms = max(self._newest_sent_ms, sent_ms)
            record, message = events.record(delivery, self._source.arn), self._leased(delivery)
            if not self._settings.matches(record):
                unwanted.append(message.handle)
            elif overflow or not self._add(message, events.encode(record)):
                overflow.append(message)
            elif group_id := delivery.system_attributes.get("MessageGroupId"):
                self._group_sizes[group_id] += 1
        drop = partial(self._source.delete, filtered=True)
        await self._call_in_chunks("delete filtered messages", "deleted", drop, unwanted)
        await self.return_unprocessed(overflow)
        return len(deliveries)

    def _add(self, message: LeasedMessage, record: bytes) -> bool:
        size_bytes = len(record) + len(",")
        self._largest_bytes = max(self._largest_bytes, size_bytes)
        if size_bytes > self._free_bytes:
            return False
        self._free_bytes -= size_bytes
        self.messages.append(message)
        self._records.append(record)
        return True

    def _leased(self, delivery: Delivery) -> LeasedMessage:
        in_order = self._source.arn.endswith(".fifo")
        group = delivery.system_attributes["MessageGroupId"] if in_order else None
        return LeasedMessage(delivery.message_id, delivery.receipt_handle, group)

    async def _call_in_chunks(
        self,
        activity: str,
        verb: str,
        call: Callable[[Sequence[T]], Awaitable[Codes]],
        entries: Sequence[T],
    ) -> None:
        """If a call fails, its messages become visible again when their leases end."""
        chunks, stale = chunks_of_ten(entries), list[str]()
        waiting = iter(chunks)

        async def drain() -> None:
            for chunk in waiting:
                try:
                    stale.extend(filter(None, await call(chunk)))
                except UNAVAILABLE as error:
                    self._source.report(activity, error)

        await gather_all([drain() for _ in chunks[:CALLS_AT_ONCE]])
        if stale:
            # Only a warning, because another receiver has them or the function has deleted them.
            log.warning(
                "%d messages of %s were not %s, because the pump no longer held them (%s).",
                *(len(stale), self._queue, verb, ", ".join(sorted(set(stale)))),
            )


def _release(message: LeasedMessage, failure: Failure, retry_s: int) -> Release:
    release = Release(
        message.handle, failure.outcome, cut_error(failure.error), failure.delay_s or 0
    )
    if failure.outcome is ReleaseOutcome.RETRY and failure.delay_s is None:
        # The function may have chosen the time itself, with ChangeMessageVisibility.
        return release._replace(delay_s=retry_s, keeps_visibility=True)
    return release
