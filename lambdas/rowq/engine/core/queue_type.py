"""What a kind of queue does in its own way. The packages `standard` and `fifo` each provide it."""

from collections.abc import AsyncGenerator, Awaitable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, Protocol

from rowq.engine.base.concurrency import Failure
from rowq.engine.core.context import EngineContext
from rowq.engine.core.iteration import Cursor, Entries
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.lease import LeaseState
from rowq.engine.model.messages import Delivery, Sent
from rowq.engine.model.queue import Queue
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.timeline.counts import Counts
from rowq.engine.timeline.rows import Row
from rowq.store import Item, Key

# Escaped for XML, text swells up to five times, and Lambda's answer must stay within 6 MB.
RESPONSE_BYTES = 1_150_000

# Rows, each with some of its slots.
Plan = list[tuple[Row, list[int]]]


@dataclass(slots=True)
class ResponseBudget:
    """What is left of an answer."""

    messages: int
    size_bytes: int = RESPONSE_BYTES

    def take(self, size_bytes: int) -> bool:
        """The first message always fits."""
        if self.messages == 0 or (size_bytes > self.size_bytes < RESPONSE_BYTES):
            return False
        self.messages -= 1
        self.size_bytes -= size_bytes
        return True

    def copy(self) -> "ResponseBudget":
        return ResponseBudget(self.messages, self.size_bytes)


@dataclass(slots=True)
class ReceiveRequest:
    """One look at a queue for a receiver, and what it has got so far."""

    queue: Queue
    budget: ResponseBudget
    visibility_s: int
    # The receiver would like to know what falls due until then.
    until_ms: int
    # Where a message goes that has been received as often as the redrive policy allows.
    dead_letter_queue: Queue | None = None
    deliveries: list[Delivery] = field(default_factory=list)
    # The rows that could not be moved there, by identity. Their messages are delivered instead.
    unmovable: set[str] = field(default_factory=set)

    def max_receives(self, row: Row) -> int | None:
        policy = self.queue.redrive_policy
        applies = self.dead_letter_queue and row.identity not in self.unmovable
        return policy.max_receives if policy and applies else None


class LeasedRow(NamedTuple):
    row: Row
    # Each with its new lease, and its content.
    messages: list[tuple[StoredMessage, bytes]]


class Outcome(Enum):
    # The row had nothing to deliver after all, and has been brought up to date or removed.
    CLEARED = "cleared"


# What came of an attempt to lease from a row. None is a lost race.
Attempt = LeasedRow | Outcome | Failure | None


class QueueType(Protocol):
    # Whether a row that is dead or spent may stand in front of messages that are neither.
    ROWS_HIDE_MESSAGES: bool

    def parse(self, queue: Queue, key: Key, item: Item) -> Row: ...

    async def send(
        self, context: EngineContext, queue: Queue, pending_messages: Sequence[PendingMessage]
    ) -> list[Sent]: ...

    async def append(
        self, transaction: Transaction, queue: Queue, pending_messages: Sequence[PendingMessage]
    ) -> list[Sent]: ...

    async def lane_of(self, context: EngineContext, queue: Queue, message_id: str) -> int:
        """The lane from which that message will be delivered."""

    def lease(
        self, context: EngineContext, request: ReceiveRequest, plan: Plan
    ) -> Awaitable[Sequence[Attempt]]: ...

    def handles(
        self, queue: Queue, row: Row, leased: Sequence[StoredMessage]
    ) -> list[ReceiptHandle]: ...

    async def park(self, context: EngineContext, queue: Queue, row: Row) -> Row: ...

    async def clear(self, context: EngineContext, queue: Queue, row: Row) -> None: ...

    async def redate(self, context: EngineContext, queue: Queue, row: Row) -> None:
        """Move a row that a wrong clock has dated to where receivers will find it in time."""

    async def hides_message(
        self, context: EngineContext, queue: Queue, row: Row, exhausted: Sequence[int]
    ) -> bool:
        """Whether a message may wait behind a row that is dead, or spent at these positions."""

    def walk(
        self,
        context: EngineContext,
        queue: Queue,
        start: Cursor | None,
        *,
        after: str = "",
        before: str = "~",
    ) -> Entries:
        """The messages from `start` on. The bounds on rows' keys apply to a standard queue."""

    async def delete(
        self,
        context: EngineContext,
        queue: Queue,
        handles: Sequence[ReceiptHandle],
        *,
        latest_lease_only: bool,
    ) -> Sequence[bool]:
        """The handles are of one row or group. Return whether each was still good."""

    async def revise(
        self,
        context: EngineContext,
        queue: Queue,
        revisions: Sequence[tuple[ReceiptHandle, LeaseState]],
    ) -> Sequence[bool]:
        """The handles are of one row or group. Return whether each lease was still held."""

    async def find(
        self, context: EngineContext, queue: Queue, own_id: str
    ) -> StoredMessage | None: ...

    async def holding(
        self, context: EngineContext, queue: Queue, handle: ReceiptHandle
    ) -> StoredMessage | None:
        """The handle's message, whoever has leased it last."""

    def messages(
        self, context: EngineContext, queue: Queue, row: Row, after: int
    ) -> AsyncGenerator[tuple[int, StoredMessage | None], None]:
        """The live messages of a row or group after a position, each with its own."""

    async def remove(
        self,
        transaction: Transaction,
        queue: Queue,
        found: Sequence[StoredMessage],
        *,
        served: bool,
    ) -> None:
        """On condition that they are as they were found. `served`: it ends their group's turn."""

    async def count(self, context: EngineContext, queue: Queue) -> Counts: ...
