"""A queue's record: its settings, and where its messages are."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from rowq.engine.attributes import MAX_RETENTION_S, SCOPE, SQS_MAX_DELAY_S
from rowq.engine.backoff import Backoff
from rowq.engine.clock import is_future
from rowq.engine.redrive_policies import RedrivePolicy
from rowq.store import EXPIRES, Item

REVISION = "revision"

# Stamped on what a message stores. It allows for any retention that could be set later.
LIFETIME_S = MAX_RETENTION_S + 3600
FIFO_DEDUPLICATION_S = 300
# For each level of priority.
MAX_LANES = 256
# A temporary queue's use is recorded only once this share of its idle time has passed.
IDLE_SLACK = 0.1


class Lanes(NamedTuple):
    """A level's lanes are numbered from 0, and each count here means that many of the first."""

    open: int = 1  # receivers read these
    sending: int = 1  # senders write to these
    occupied: int = 1  # the rest were empty when last read
    growing: bool = False  # senders will double theirs once every cache knows of the open ones
    grown_ms: int = 0  # when the lanes last grew, or a sender last needed the tenants' lanes
    tenants: int = 1  # a tenant keeps to lanes that are this far apart
    levels: int = 1  # the most levels of priority that this epoch has had
    widest: int = 1  # the most that have been open in this epoch
    # The closed lanes that hold rows, each with the time from which receivers must read it again.
    dormant: tuple[tuple[int, int], ...] = ()

    def numbers(self, first: int = 0) -> list[int]:
        """The open lanes of all levels, the highest level first."""
        levels = reversed(range(self.levels))
        return [level * MAX_LANES + index for level in levels for index in range(first, self.open)]

    def closed_numbers(self) -> list[int]:
        return self._replace(open=self.widest).numbers(self.open)

    def all_numbers(self) -> list[int]:
        """Every lane that may hold a row."""
        return self.numbers() + [lane for lane, _ in self.dormant]

    def numbers_due_by(self, time_ms: int) -> list[int]:
        """Every lane that may hold a row which is due by that time."""
        return self.numbers() + [lane for lane, due_ms in self.dormant if due_ms <= time_ms]


class UnknownFields(NamedTuple):
    """What a later release has stored with the queue. It is written back unchanged."""

    item: Item
    record: Mapping[str, Any]
    lanes: Mapping[str, Any]


@dataclass(frozen=True)
class Queue:
    name: str
    attributes: Mapping[str, str]
    tags: Mapping[str, str]
    created_ms: int
    modified_ms: int
    # Part of the key of every message. A purge or a re-creation starts a later one.
    epoch: int
    # Messages sent until then have expired, whatever the retention is now.
    expired_ms: int = 0
    purged_ms: int = 0
    deleted_ms: int = 0
    used_ms: int = 0
    lanes: Lanes = field(default_factory=Lanes)
    # Set, to a mark of the change, while some caches may not know where senders would now write.
    settling: str = ""
    # A FIFO queue's pointers may lie as late as this although they are due, after a cut in delay.
    reach_ms: int = 0
    # Until then duplicates are still judged by the scope that the queue does not have.
    other_scope_until_ms: int = 0

    # Rows that were sent until this time may have been moved to keys from before they were sent.
    redated_until_ms: int = 0
    # The features that a reader must understand to use the queue.
    requires: tuple[str, ...] = ()
    unknown: UnknownFields = field(default_factory=lambda: UnknownFields({}, {}, {}))

    # What follows describes this copy, and is not part of the record.
    revision: str = field(default="", compare=False)
    # The record was the current one at some time after this.
    read_ms: int = field(default=0, compare=False)
    # This revision had been written by then.
    known_ms: int = field(default=0, compare=False)

    @cached_property
    def prefix(self) -> str:
        return f"{self.name}#{self.epoch:x}#"

    @cached_property
    def is_fifo(self) -> bool:
        return "FifoQueue" in self.attributes

    @cached_property
    def is_paused(self) -> bool:
        return self.attributes.get("Paused") == "true"

    @cached_property
    def deduplicates_by_group(self) -> bool:
        return self.attributes.get(SCOPE) == "messageGroup"

    @cached_property
    def deduplication_s(self) -> int:
        return self._number("DeduplicationWindowSeconds", FIFO_DEDUPLICATION_S * self.is_fifo)

    @cached_property
    def delay_s(self) -> int:
        return self._number("DelaySeconds")

    @cached_property
    def idle_s(self) -> int:
        return self._number("IdleExpirySeconds")

    @cached_property
    def max_delay_s(self) -> int:
        return self._number("MaximumDelaySeconds", SQS_MAX_DELAY_S)

    @cached_property
    def max_message_bytes(self) -> int:
        return self._number("MaximumMessageSize")

    @cached_property
    def priority_levels(self) -> int:
        return self._number("PriorityLevels")

    @cached_property
    def retention_s(self) -> int:
        return self._number("MessageRetentionPeriod")

    @cached_property
    def starvation_s(self) -> int:
        return self._number("PriorityStarvationSeconds")

    @cached_property
    def visibility_s(self) -> int:
        return self._number("VisibilityTimeout")

    @cached_property
    def wait_s(self) -> int:
        return self._number("ReceiveMessageWaitTimeSeconds")

    @cached_property
    def backoff(self) -> Backoff | None:
        text = self.attributes.get("RetryBackoff")
        return Backoff.parse(text) if text else None

    @cached_property
    def redrive_policy(self) -> RedrivePolicy | None:
        text = self.attributes.get("RedrivePolicy")
        return RedrivePolicy.parse(text) if text else None

    @cached_property
    def floor_ms(self) -> int:
        """Messages sent until this time have expired.

        It is reckoned from the read and not from now, as the retention may have been raised since.
        """
        expired_ms = 0 if self.has_clock_error else self.expired_ms
        return max(expired_ms, self.read_ms - self.retention_s * 1000)

    @cached_property
    def has_clock_error(self) -> bool:
        """Whether the settings were changed by a clock that was ahead of this one."""
        now_ms = max(self.read_ms, self.known_ms)
        return is_future(self.modified_ms, now_ms) or is_future(self.expired_ms, self.modified_ms)

    @cached_property
    def end_ms(self) -> int:
        """When the queue was deleted, or will be if it stays idle. 0 if neither."""
        idle_ms = round(self.idle_s * 1000 * (1 + IDLE_SLACK))
        return self.deleted_ms or (self.used_ms + idle_ms if idle_ms else 0)

    @cached_property
    def exists(self) -> bool:
        return not (self.deleted_ms or 0 < self.end_ms <= self.read_ms)

    def in_epoch(self, epoch: int) -> "Queue":
        return self if epoch == self.epoch else replace(self, epoch=epoch)

    def expiry(self) -> Item:
        return {EXPIRES: self.end_ms // 1000 + LIFETIME_S} if self.end_ms else {}

    def _number(self, attribute: str, otherwise: int = 0) -> int:
        return int(self.attributes.get(attribute, otherwise))
