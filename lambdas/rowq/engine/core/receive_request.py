"""What a receive asks of a queue, and what comes of its attempts to lease messages."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from rowq.engine.base.concurrency import Failure
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.model.lease import LeaseTerms
from rowq.engine.timeline.rows import Row

# Escaped for XML, text grows up to five times, and Lambda's response must stay within 6 MB.
RESPONSE_BYTES = 1_150_000

# Rows, each with some of its slots.
RowSlots = list[tuple[Row, list[int]]]


@dataclass(slots=True)
class ResponseBudget:
    """How many more messages and bytes fit in a response."""

    messages: int
    size_bytes: int = RESPONSE_BYTES

    def take(self, size_bytes: int) -> bool:
        """Returns whether the message fits. The first one always does."""
        if self.messages == 0 or (size_bytes > self.size_bytes < RESPONSE_BYTES):
            return False
        self.messages -= 1
        self.size_bytes -= size_bytes
        return True


class DeadLetterRule(NamedTuple):
    """When a message is exhausted, and goes to the dead-letter queue instead of being delivered."""

    # None if the queue has no dead-letter queue.
    max_receives: int | None
    # The identities of the rows whose move has failed. Their messages are delivered once more.
    unmovable: set[str]

    def max_receives_for(self, row: Row) -> int | None:
        return None if row.identity in self.unmovable else self.max_receives


class ReceiveRequest(NamedTuple):
    visibility_s: int
    # A long poll wants to know of the messages that fall due until this time.
    until_ms: int
    dead_letter_rule: DeadLetterRule
    # Under MaxInFlight, the terms for which permits have been taken.
    terms: LeaseTerms | None = None


class LeasedRow(NamedTuple):
    row: Row
    # Each message with its new lease, and its packed content.
    messages: list[tuple[StoredMessage, bytes]]


class Outcome(Enum):
    # The row had nothing to deliver after all, and has been brought up to date or removed.
    CLEARED = "cleared"


# The result of an attempt to lease from one row. None means that another receiver won the race.
Attempt = LeasedRow | Outcome | Failure | None
