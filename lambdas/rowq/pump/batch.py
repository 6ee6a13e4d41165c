"""One batch: receiving its messages, and deleting or returning them after the function has run."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

from rowq.engine import CLOCK_BOUND_MS, MAX_BATCH, Clock, Delivery, chunks_of_ten, gather_all
from rowq.pump import events
from rowq.pump.interfaces import UNAVAILABLE, Source
from rowq.pump.settings import Settings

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
    def __init__(self, source: Source, settings: Settings, clock: Clock) -> None:
        self.messages: list[LeasedMessage] = []
        # Whether any message was received, even one that the filters dropped.
        self.found = False
        # Whether the last receives were full, so that the queue probably has more.
        self.backlog = False
        self._source = source
        self._settings = settings
        self._clock = clock
        self._records: list[bytes] = []
        self._free_bytes = events.MAX_EVENT_BYTES - len(events.event([]))
        self._largest_bytes = 1
        self._visibility_s = 0
        self._lease_s = 0
        self._leased_until_ms = 0

    @property
    def capacity(self) -> int:
        """How many more messages should fit."""
        by_size = self._free_bytes // self._largest_bytes
        return min(self._settings.batch_size - len(self.messages), by_size)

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
            wanted = min(self.capacity, receives * MAX_BATCH)
            limits = map(len, chunks_of_ten(range(wanted)))
            received = sum(await gather_all([self._receive(limit) for limit in limits]))
            self.backlog = received == wanted
            receives = min(2 * receives, CALLS_AT_ONCE) if self.backlog else 1
            if not received:
                await clock.sleep(max(0, min(POLL_MS, closes_ms - clock.now_ms())))

    def take_event(self) -> bytes:
        """Call this only once. It drops the records, so that the pump holds one copy of them."""
        records, self._records = self._records, []
        return events.event(records)

    async def finish(self, failed: Collection[str], *, started_ms: int) -> None:
        """Delete the messages that succeeded. The others return after the visibility timeout."""
        done, retried, blocked = [], [], []
        stopped_groups = set()
        for message in self.messages:
            if message.message_id in failed:
                retried.append(message)
                stopped_groups.add(message.group)
            elif message.group is not None and message.group in stopped_groups:
                # Deleting this message would let it overtake the failed one in its group.
                blocked.append(message)
            else:
                done.append(message)
        await self._call_in_chunks("delete handled messages", self._source.delete, done)
        await self.return_unprocessed(blocked)
        if self._lease_s > self._visibility_s:
            left_s = max(0, self._visibility_s - (self._clock.now_ms() - started_ms) // 1000)
            release = partial(self._source.change_visibility, after_s=left_s, counted=True)
            await self._call_in_chunks("release failed messages", release, retried)

    async def return_unprocessed(self, messages: Sequence[LeasedMessage]) -> None:
        """Make the messages visible again, without counting this receive."""
        release = partial(self._source.change_visibility, after_s=0, counted=False)
        await self._call_in_chunks("give messages back", release, messages)

    async def _receive(self, limit: int) -> int:
        try:
            deliveries = await self._source.receive(limit, self._lease_s, may_wait=not self.found)
        except UNAVAILABLE as error:
            self._source.report("receive for a consumer", error)
            return 0
        unwanted: list[LeasedMessage] = []
        overflow: list[LeasedMessage] = []
        for delivery in deliveries:
            self.found = True
            record, message = events.record(delivery, self._source.arn), self._leased(delivery)
            if not self._settings.matches(record):
                unwanted.append(message)
            elif overflow or not self._add(message, events.encode(record)):
                overflow.append(message)
        drop = partial(self._source.delete, filtered=True)
        await self._call_in_chunks("delete filtered messages", drop, unwanted)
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
        call: Callable[[Sequence[str]], Awaitable[None]],
        messages: Sequence[LeasedMessage],
    ) -> None:
        """If a call fails, its messages become visible again when their leases end."""
        chunks = chunks_of_ten([message.handle for message in messages])
        waiting = iter(chunks)

        async def drain() -> None:
            for chunk in waiting:
                try:
                    await call(chunk)
                except UNAVAILABLE as error:
                    self._source.report(activity, error)

        await gather_all([drain() for _ in chunks[:CALLS_AT_ONCE]])
