"""Counts of sent, received and deleted messages, defined as in SQS's metrics."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(slots=True)
class Traffic:
    """Only successful entries are counted. A deduplicated send counts as successful."""

    sent: int = 0
    # The size of the bodies and attributes, by SQS's rule.
    sent_bytes: int = 0
    received: int = 0
    empty_receives: int = 0
    deleted: int = 0
    # The deleted messages that matched none of a push consumer's filters.
    filtered: int = 0

    def add(self, other: "Traffic") -> None:
        self.sent += other.sent
        self.sent_bytes += other.sent_bytes
        self.received += other.received
        self.empty_receives += other.empty_receives
        self.deleted += other.deleted
        self.filtered += other.filtered


class TopicTraffic(NamedTuple):
    topic: str
    # By the name of SNS's metric.
    counts: dict[str, int]
    # The copies that each queue was sent.
    by_queue: dict[str, Traffic]
