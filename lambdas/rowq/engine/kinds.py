"""What a kind of queue does in its own way. The packages `standard` and `fifo` each provide it."""

from collections.abc import AsyncGenerator, Awaitable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, Protocol

from rowq.engine.concurrency import Failure
from rowq.engine.handles import Handle
from rowq.engine.leases import Revision
from rowq.engine.messages import Delivery, Sent
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.stored import Found, Letter
from rowq.engine.timeline.census import Counts
from rowq.engine.timeline.rows import Row
from rowq.engine.transactions import Transaction
from rowq.engine.walking import Place, Stops
from rowq.store import Item, Key

# Escaped for XML, text swells up to five times, and Lambda's answer must stay within 6 MB.
ANSWER_BYTES = 1_150_000

# Rows, each with some of its slots.
Plan = list[tuple[Row, list[int]]]


@dataclass(slots=True)
class Room:
    """What is left of an answer."""

    messages: int
    size_bytes: int = ANSWER_BYTES

    def take(self, size_bytes: int) -> bool:
        """The first message always fits."""
        if self.messages == 0 or (size_bytes > self.size_bytes < ANSWER_BYTES):
            return False
        self.messages -= 1
        self.size_bytes -= size_bytes
        return True

    def copy(self) -> "Room":
        return Room(self.messages, self.size_bytes)


@dataclass(slots=True)
class Wish:
    """One look at a queue for a receiver, and what it has got so far."""

    queue: Queue
    room: Room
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


class Won(NamedTuple):
    row: Row
    # Each with its new lease, and its content.
    messages: list[tuple[Found, bytes]]


class Outcome(Enum):
    # The row had nothing to deliver after all, and has been brought up to date or removed.
    CLEARED = "cleared"


# What came of an attempt to lease from a row. None is a lost race.
Attempt = Won | Outcome | Failure | None


class Kind(Protocol):
    # Whether a row that is dead or spent may stand in front of messages that are neither.
    ROWS_HIDE_MESSAGES: bool

    def parse(self, queue: Queue, key: Key, item: Item) -> Row: ...

    async def send(self, parts: Parts, queue: Queue, letters: Sequence[Letter]) -> list[Sent]: ...

    async def append(
        self, transaction: Transaction, queue: Queue, letters: Sequence[Letter]
    ) -> list[Sent]: ...

    async def lane_of(self, parts: Parts, queue: Queue, message_id: str) -> int:
        """The lane from which that message will be delivered."""

    def lease(self, parts: Parts, wish: Wish, plan: Plan) -> Awaitable[Sequence[Attempt]]: ...

    def handles(self, queue: Queue, row: Row, leased: Sequence[Found]) -> list[Handle]: ...

    async def park(self, parts: Parts, queue: Queue, row: Row) -> Row: ...

    async def clear(self, parts: Parts, queue: Queue, row: Row) -> None: ...

    async def redate(self, parts: Parts, queue: Queue, row: Row) -> None:
        """Move a row that a wrong clock has dated to where receivers will find it in time."""

    async def hides_message(
        self, parts: Parts, queue: Queue, row: Row, spent: Sequence[int]
    ) -> bool:
        """Whether a message may wait behind a row that is dead, or spent at these positions."""

    def walk(
        self, parts: Parts, queue: Queue, start: Place | None, *, after: str = "", before: str = "~"
    ) -> Stops:
        """The messages from `start` on. The bounds on rows' keys apply to a standard queue."""

    async def delete(
        self, parts: Parts, queue: Queue, handles: Sequence[Handle], *, latest_lease_only: bool
    ) -> Sequence[bool]:
        """The handles are of one row or group. Return whether each was still good."""

    async def revise(
        self, parts: Parts, queue: Queue, revisions: Sequence[tuple[Handle, Revision]]
    ) -> Sequence[bool]:
        """The handles are of one row or group. Return whether each lease was still held."""

    async def find(self, parts: Parts, queue: Queue, own_id: str) -> Found | None: ...

    async def holding(self, parts: Parts, queue: Queue, handle: Handle) -> Found | None:
        """The handle's message, whoever has leased it last."""

    def messages(
        self, parts: Parts, queue: Queue, row: Row, after: int
    ) -> AsyncGenerator[tuple[int, Found | None], None]:
        """The live messages of a row or group after a position, each with its own."""

    async def remove(
        self, transaction: Transaction, queue: Queue, found: Sequence[Found], *, served: bool
    ) -> None:
        """On condition that they are as they were found. `served`: it ends their group's turn."""

    async def count(self, parts: Parts, queue: Queue) -> Counts: ...
