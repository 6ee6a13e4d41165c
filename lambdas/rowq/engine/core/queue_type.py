"""A queue's messages, as the operations see them. `StandardQueue` and `FifoQueue` implement it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar, TypeVar

from rowq.engine.base.batches import split
from rowq.engine.base.concurrency import Failure, gather_all
from rowq.engine.base.errors import QueueDoesNotExist
from rowq.engine.core.context import EngineContext
from rowq.engine.core.iteration import Cursor, Entries
from rowq.engine.core.receive_request import Attempt, ReceiveRequest, ResponseBudget, RowSlots
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import Transaction, atomically
from rowq.engine.model.contents import Content
from rowq.engine.model.lease import LeaseState, LeaseTerms, StoredLease
from rowq.engine.model.messages import Sent
from rowq.engine.model.queue import Queue
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.timeline.bodies import BodyMissing
from rowq.engine.timeline.counts import Counts
from rowq.engine.timeline.rows import Row, lane_partition
from rowq.store import Item, Key, Table

T = TypeVar("T")


class QueueType(ABC):
    """One queue, as of one reading of its record. It is cheap to make, and lasts for one call."""

    # Whether a deliverable message can wait behind a row that is expired or exhausted.
    ROWS_HIDE_MESSAGES: ClassVar[bool]

    def __init__(self, context: EngineContext, record: Queue) -> None:
        self.record = record
        self.name = record.name
        self.clock = context.clock
        self.rng = context.rng
        self.store = context.store
        self.bodies = context.bodies
        self._context = context

    @abstractmethod
    def parse_row(self, key: Key, item: Item) -> Row: ...

    @abstractmethod
    async def send(self, messages: Sequence[PendingMessage]) -> list[Sent]: ...

    @abstractmethod
    async def append(
        self, transaction: Transaction, messages: Sequence[PendingMessage]
    ) -> list[Sent]:
        """Store the messages as part of a transaction, without deduplicating them."""

    @abstractmethod
    async def lease(
        self, rows: RowSlots, request: ReceiveRequest, budget: ResponseBudget
    ) -> Sequence[Attempt]:
        """Lease messages, and read their bodies concurrently."""

    @abstractmethod
    def receipt_handle(self, row: Row, message: StoredMessage) -> ReceiptHandle: ...

    @abstractmethod
    def stored_id_in(self, handle: ReceiptHandle) -> str: ...

    @abstractmethod
    async def read_leases(self, handles: Sequence[ReceiptHandle]) -> list[StoredLease | None]:
        """The handles are of one row or group. Returns the lease that each message has now."""

    @abstractmethod
    async def delete(
        self, handles: Sequence[ReceiptHandle], *, latest_lease_only: bool
    ) -> Sequence[bool]:
        """The handles are of one row or group. Returns whether each was still valid."""

    @abstractmethod
    async def change_visibility(
        self, changes: Sequence[tuple[ReceiptHandle, LeaseState]]
    ) -> Sequence[bool]:
        """The handles are of one row or group. Returns whether each lease was still held."""

    @abstractmethod
    async def remove(
        self, transaction: Transaction, messages: Sequence[StoredMessage], *, ends_turn: bool
    ) -> None:
        """Remove messages if they are still as they were read.

        With `ends_turn`, a FIFO group goes behind the other groups, as it does after a delete.
        """

    @abstractmethod
    async def find(self, stored_id: str) -> StoredMessage | None: ...

    @abstractmethod
    async def find_by_handle(self, handle: ReceiptHandle) -> StoredMessage | None:
        """The handle's message, even if it has been received again since."""

    @abstractmethod
    async def lane_of(self, message_id: str) -> int:
        """The lane from which that message will be delivered."""

    @abstractmethod
    def messages_in(
        self, row: Row, after: int
    ) -> AsyncGenerator[tuple[int, StoredMessage | None], None]:
        """The live messages of a row or group after a position, each with its own position."""

    @abstractmethod
    def iterate(self, start: Cursor | None, *, after: str = "", before: str = "~") -> Entries:
        """All messages from `start` on. The bounds on rows' keys apply only to a standard queue."""

    @abstractmethod
    async def count(self) -> Counts: ...

    @abstractmethod
    async def park(self, row: Row) -> Row:
        """Move a leased row to the time at which its lease ends."""

    @abstractmethod
    async def remove_expired(self, row: Row) -> object: ...

    @abstractmethod
    async def needs_body(self, row_id: str) -> bool:
        """Whether a message still needs the body that was stored under this id.

        An expired message is removed first. If a wrong clock only made it seem expired, it would
        otherwise come back without a body, and fail every receive that reached it.
        """

    @abstractmethod
    async def correct_date(self, row: Row) -> None:
        """Move a row that a wrong clock has dated to where receivers will find it in time."""

    async def hides_message(self, row: Row, exhausted: Sequence[int]) -> bool:
        """Whether a message may wait behind a row that is expired, or exhausted at these places."""
        return False

    async def find_leased(self, handles: Sequence[ReceiptHandle]) -> list[StoredMessage | None]:
        """Each handle's message, or None if it is gone or has been received again."""
        messages = await gather_all([self.find_by_handle(handle) for handle in handles])
        return [
            message if message and message.is_held_by(handle.lease) else None
            for message, handle in zip(messages, handles, strict=True)
        ]

    def lease_terms(self, request: ReceiveRequest) -> LeaseTerms:
        """Call this just before writing leases."""
        now_ms = self.clock.now_ms()
        return request.terms or LeaseTerms(self.record, request.visibility_s, now_ms, self.rng)

    def in_epoch(self, epoch: int) -> "QueueType":
        return self.with_record(self.record.in_epoch(epoch))

    def split_handles(self, handles: Sequence[ReceiptHandle]) -> list[list[int]]:
        """The indexes of the handles that share a row or a group."""
        is_fifo = self.record.is_fifo
        return split(
            handles, lambda each: (each.epoch, each.row_slots_or_group if is_fifo else each.sort)
        )

    def with_record(self, record: Queue) -> "QueueType":
        queue: QueueType = self._context.open_queue(record)
        return queue

    async def refreshed(self) -> "QueueType":
        return self.with_record(await self._context.queues.fresh(self.name))

    def use_new_lanes(self) -> Awaitable[None]:
        """Call this before a send, so that senders spread to the lanes that have been opened."""
        return self._context.lanes.spread(self.record)

    async def dead_letter_queue(self) -> "QueueType | None":
        """The dead-letter queue, ready for sends. None if there is none, or it was deleted."""
        if (policy := self.record.redrive_policy) is None:
            return None
        try:
            return self.with_record(await self._context.lifecycle.ready_for_sends(policy.target))
        except QueueDoesNotExist:
            return None

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """For one attempt, which the caller commits. `atomically` retries."""
        with self._context.erasure_candidates.writing():
            yield Transaction(self._context)

    def atomically(
        self, build: Callable[[Transaction], Awaitable[T]], *, repeatable: bool = False
    ) -> Awaitable[T]:
        return atomically(self._context, build, repeatable=repeatable)

    def best_effort(self, activity: str, call: Awaitable[T]) -> Awaitable[T | Failure]:
        """Run a call that must not fail its caller. A failure is reported and returned."""
        return self._context.errors.attempt(self.name, activity, call)

    async def was_purged_or_deleted(self) -> bool:
        """Whether that has happened since the call read the queue's record."""
        current = await self._context.queues.find(self.name, fresh=True)
        return current is None or current.epoch != self.record.epoch

    def notify_long_polls(self) -> None:
        self._context.long_polls.notify(self.name)

    async def lanes_with_rows(self, first: int = 0) -> AsyncGenerator[int, None]:
        """In order, every lane that may hold a row, even one that receivers do not scan."""
        for lane in sorted(self.record.lanes.all_numbers()):
            if lane >= first:
                yield lane

    async def pages(
        self, lane: int, *, after: str = "", before: str = "~", rows: int
    ) -> AsyncGenerator[list[Row], None]:
        """A lane's rows in order, a page at a time."""
        partition = lane_partition(self.record, lane)
        resume: str | None = after
        while resume is not None and resume < before:
            items, resume = await self.store.range(
                Table.VISIBILITY, partition, after=resume, before=before, limit=rows
            )
            yield [
                self.parse_row(Key(Table.VISIBILITY, partition, sort), item) for sort, item in items
            ]
            await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.

    async def read_contents(self, messages: Sequence[StoredMessage]) -> list[Content | None]:
        """For messages that the caller has not leased. None stands for one that has left since."""
        try:
            packed = await self._context.bodies.fetch_all(
                [(each.content_row, each.slot) for each in messages]
            )
            return [Content.unpack(each) for each in packed]
        except BodyMissing:
            if len(messages) > 1:
                return [(await self.read_contents([each]))[0] for each in messages]
            if await (await self.refreshed()).find(messages[0].stored_id):
                raise
            return [None]


OpenQueue = Callable[[Queue], QueueType]
