"""A queue's record: its settings, and where its messages are."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from rowq.engine.base.clock import is_future
from rowq.engine.model.archive_state import ArchiveState
from rowq.engine.model.attribute_table import GROUP_LIMITS, MAX_RETENTION_S, SCOPE, SQS_MAX_DELAY_S
from rowq.engine.model.backoff import Backoff
from rowq.engine.model.rate_limit import RateLimit
from rowq.engine.model.redrive_policies import RedrivePolicy
from rowq.store import EXPIRES, Item

REVISION = "revision"
# Features that a queue requires for good, as its data outlasts the settings that caused it.
GROUP_LANES = "group-lanes"
GROUP_OVERRIDES = "group-overrides"

# The time to live of a message's items. It covers the longest retention that could be set later.
LIFETIME_S = MAX_RETENTION_S + 3600
FIFO_DEDUPLICATION_S = 300
# The limit applies to each priority level.
MAX_LANES = 256
# To save writes, a temporary queue records a use only once per this fraction of its idle time.
USE_RECORDING_FRACTION = 0.1


class Lanes(NamedTuple):
    """How many lanes each priority level uses. A count of n means the lanes numbered 0 to n - 1.

    The fields are stored by name, so renaming one changes the stored format.
    """

    # Receivers read these lanes.
    open: int = 1
    # Senders write to these lanes.
    sending: int = 1
    # The lanes beyond these were empty when they were last read.
    occupied: int = 1
    # If true, `sending` doubles once every cached copy has the new value of `open`.
    growing: bool = False
    # When the lanes last grew, or a sender last needed separate lanes for tenants.
    grown_ms: int = 0
    # The lanes form this many sets for tenants, each of every nth lane.
    tenants: int = 1
    # The highest number of priority levels in this epoch.
    levels: int = 1
    # The highest value of `open` in this epoch.
    widest: int = 1
    # Closed lanes that still hold rows, each with the time from which receivers must read it.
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
    """Fields that a later release stored with the queue. They are written back unchanged."""

    item: Item
    record: Mapping[str, Any]
    lanes: Mapping[str, Any]


def _number(attribute: str, default: int = 0) -> cached_property[int]:
    return cached_property(lambda queue: int(queue.attributes.get(attribute, default)))


@dataclass(frozen=True)
class Queue:
    name: str
    attributes: Mapping[str, str]
    tags: Mapping[str, str]
    created_ms: int
    modified_ms: int
    # The epoch is part of every message's key. A purge or a re-creation starts a new one.
    epoch: int
    # Messages sent up to this time have expired, even if the retention was raised afterwards.
    expired_ms: int = 0
    purged_ms: int = 0
    deleted_ms: int = 0
    used_ms: int = 0
    lanes: Lanes = field(default_factory=Lanes)
    # Identifies a change to where senders write, until every cached copy has picked it up.
    pending_change: str = ""
    # After a FIFO queue's delay is shortened, pointers stored up to this time may already be due.
    read_ahead_until_ms: int = 0
    # After DeduplicationScope changes, the previous scope is also checked until this time.
    other_scope_until_ms: int = 0

    # Rows that were sent until this time may have been moved to keys from before they were sent.
    corrected_until_ms: int = 0
    # How often MaxInFlight has been turned on or lowered since the queue was created.
    cap_generation: int = 0
    archive: ArchiveState = field(default_factory=ArchiveState)
    # The epoch in which a group was first given limits of its own. It is 0 until then.
    overrides_epoch: int = 0
    # The features that a reader must understand to use the queue.
    requires: tuple[str, ...] = ()
    unknown: UnknownFields = field(default_factory=lambda: UnknownFields({}, {}, {}))

    # The remaining fields describe this cached copy, and are not stored in the record.
    revision: str = field(default="", compare=False)
    # When the read of this record started. It decides whether the cached copy is stale.
    read_ms: int = field(default=0, compare=False)
    # A time by which this revision is known to have been written.
    known_ms: int = field(default=0, compare=False)

    archive_s = _number("ArchiveSeconds")
    delay_s = _number("DelaySeconds")
    group_max_in_flight = _number("GroupMaxInFlight")
    idle_s = _number("IdleExpirySeconds")
    max_delay_s = _number("MaximumDelaySeconds", SQS_MAX_DELAY_S)
    max_in_flight = _number("MaxInFlight")
    max_message_bytes = _number("MaximumMessageSize")
    priority_levels = _number("PriorityLevels")
    retention_s = _number("MessageRetentionPeriod")
    starvation_s = _number("PriorityStarvationSeconds")
    visibility_s = _number("VisibilityTimeout")
    wait_s = _number("ReceiveMessageWaitTimeSeconds")

    @cached_property
    def prefix(self) -> str:
        return f"{self.name}#{self.epoch:x}#"

    @cached_property
    def is_fifo(self) -> bool:
        return "FifoQueue" in self.attributes

    @cached_property
    def has_tenants(self) -> bool:
        """Whether it is a fair queue at present."""
        return self.lanes.tenants > 1 and not self.has_group_limits

    @cached_property
    def is_paused(self) -> bool:
        return self.attributes.get("Paused") == "true"

    @cached_property
    def deduplicates_by_group(self) -> bool:
        return self.attributes.get(SCOPE) == "messageGroup"

    @cached_property
    def replaces_duplicates(self) -> bool:
        return self.attributes.get("DeduplicationMode") == "replace"

    @cached_property
    def deduplication_s(self) -> int:
        default_s = FIFO_DEDUPLICATION_S if self.is_fifo else 0
        return int(self.attributes.get("DeduplicationWindowSeconds", default_s))

    @cached_property
    def has_group_limits(self) -> bool:
        return not self.attributes.keys().isdisjoint(GROUP_LIMITS)

    @cached_property
    def has_group_lanes(self) -> bool:
        """Whether it is a standard queue that has had group limits, and may hold their rows."""
        return GROUP_LANES in self.requires

    @cached_property
    def group_rate_limit(self) -> RateLimit | None:
        text = self.attributes.get("GroupRateLimit")
        return RateLimit.parse(text) if text else None

    @cached_property
    def backoff(self) -> Backoff | None:
        text = self.attributes.get("RetryBackoff")
        return Backoff.parse(text) if text else None

    @cached_property
    def rate_limit(self) -> RateLimit | None:
        text = self.attributes.get("RateLimit")
        return RateLimit.parse(text) if text else None

    @cached_property
    def redrive_policy(self) -> RedrivePolicy | None:
        text = self.attributes.get("RedrivePolicy")
        return RedrivePolicy.parse(text) if text else None

    @cached_property
    def retention_cutoff_ms(self) -> int:
        """Messages sent up to this time have expired.

        It counts back from when the record was read, because the retention may have been raised
        since then.
        """
        expired_ms = 0 if self.has_clock_error else self.expired_ms
        return max(expired_ms, self.read_ms - self.retention_s * 1000)

    @cached_property
    def archive_cutoff_ms(self) -> int:
        """The archive no longer has the messages that left the queue up to this time."""
        expired_ms = 0 if self.has_clock_error else self.archive.expired_ms
        return max(expired_ms, self.read_ms - self.archive_s * 1000)

    @cached_property
    def has_clock_error(self) -> bool:
        """Whether the settings were changed by a clock that was ahead of this one."""
        now_ms = max(self.read_ms, self.known_ms)
        return is_future(self.modified_ms, now_ms) or is_future(self.expired_ms, self.modified_ms)

    @cached_property
    def end_ms(self) -> int:
        """When the queue was deleted, or will expire if it stays idle. Otherwise 0."""
        idle_ms = round(self.idle_s * 1000 * (1 + USE_RECORDING_FRACTION))
        return self.deleted_ms or (self.used_ms + idle_ms if idle_ms else 0)

    @cached_property
    def exists(self) -> bool:
        return not (self.deleted_ms or 0 < self.end_ms <= self.read_ms)

    def in_epoch(self, epoch: int) -> "Queue":
        return self if epoch == self.epoch else replace(self, epoch=epoch)

    def expiry(self) -> Item:
        return {EXPIRES: self.end_ms // 1000 + LIFETIME_S} if self.end_ms else {}
