"""A limited group's head: the one item on which its limits are enforced. This does no I/O.

The head holds the group's token bucket, and a permit for each message in flight. A permit is taken
before its lease is written and given back after the message has gone, so a crash between the two
can hold a group back until the lease would have ended, but never lets it exceed a limit.
"""

from base64 import urlsafe_b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Self

from rowq.engine.base.clock import due_after, is_future
from rowq.engine.model.group_limits import (
    FULL_BUCKET,
    NEVER_MS,
    GroupLimits,
    decode_bucket,
    encode_bucket,
)
from rowq.engine.model.lease import Lease
from rowq.engine.model.rate_limit import Bucket
from rowq.engine.timeline.guards import (
    HEAD_VERSION,
    LAST_RELEASE,
    LAST_ROW_CHANGE,
    OVERRIDE,
    POINTER_DUE,
    READY,
)
from rowq.store import EXPIRES, Item

MESSAGES = "n"
_GROUP_ID = "g"
_POINTER = "k"
_SUPERSEDED = "j"
_SINCE = "f"
_BUCKET = "b"
_WRITTEN = "t"

# Each permit is an attribute, whose name is a digest of its message and then a digest of its lease.
MESSAGE_CHARACTERS = 4
_PERMIT_CHARACTERS = 7
# Without a cap, permits only keep two receivers from spending tokens on one message.
UNCAPPED_PERMITS = 20
# An empty group's head is kept for this long after its bucket is full again.
EMPTY_HEAD_S = 3_600


def message_digest(row_id: str, slot: int) -> str:
    return _digest(f"{row_id}{slot}")


def permit_name(row_id: str, slot: int, lease: Lease) -> str:
    name = message_digest(row_id, slot) + _digest(f"{lease.token} {lease.received_ms}")
    return name[:_PERMIT_CHARACTERS]


def _digest(text: str) -> str:
    return urlsafe_b64encode(sha256(text.encode()).digest()[:3]).decode()


@dataclass(frozen=True, slots=True)
class Head:
    group_id: str = ""
    override: str = ""
    # No message of the group is available before this. `NEVER_MS` if the group is empty.
    ready_ms: int = NEVER_MS
    bucket: Bucket = FULL_BUCKET
    # By name, when each permit ends.
    permits: Mapping[str, int] = field(default_factory=dict)
    # The sort key of the pointer, unless the group is empty.
    pointer: str = ""
    # An earlier pointer, which a sender has left for a consumer to delete.
    superseded: str = ""
    since_ms: int = 0
    # An estimate, by which `ListGroups` ranks the group.
    messages: int = 0
    written_ms: int = 0
    # Random tokens, which the guards compare. A head that is not stored has no version.
    version: str = ""
    last_row_change: str = ""
    last_release: str = ""

    @classmethod
    def from_item(cls, item: Item) -> Self:
        return cls(
            item.get(_GROUP_ID, ""),
            item.get(OVERRIDE, ""),
            item.get(READY, NEVER_MS),
            decode_bucket(item.get(_BUCKET, "")),
            {name: end_ms for name, end_ms in item.items() if len(name) == _PERMIT_CHARACTERS},
            item.get(_POINTER, ""),
            item.get(_SUPERSEDED, ""),
            item.get(_SINCE, 0),
            item.get(MESSAGES, 0),
            item.get(_WRITTEN, 0),
            item.get(HEAD_VERSION, ""),
            item.get(LAST_ROW_CHANGE, ""),
            item.get(LAST_RELEASE, ""),
        )

    def versioned_attributes(self) -> Item:
        """The attributes that may be written only together with a new version."""
        attributes = {
            _GROUP_ID: self.group_id,
            OVERRIDE: self.override,
            _BUCKET: encode_bucket(self.bucket),
            _WRITTEN: self.written_ms,
            HEAD_VERSION: self.version,
            **self.permits,
        }
        if self.pointer:
            attributes |= {
                READY: self.ready_ms,
                _POINTER: self.pointer,
                POINTER_DUE: self.pointer_ms,
                _SUPERSEDED: self.superseded,
                _SINCE: self.since_ms,
            }
        elif self.version:
            full_ms = max(self.written_ms, self.bucket.full_at_us // 1000)
            attributes[EXPIRES] = full_ms // 1000 + EMPTY_HEAD_S
        return {name: value for name, value in attributes.items() if value}

    @property
    def is_empty(self) -> bool:
        return self.ready_ms == NEVER_MS

    @property
    def pointer_ms(self) -> int:
        return int(self.pointer[:12], 16) if self.pointer else NEVER_MS

    def at(self, now_ms: int) -> Self:
        """The head without its expired permits, and with a wrong clock's times corrected."""
        error_ms = self.written_ms - now_ms if is_future(self.written_ms, now_ms) else 0
        ends = ((name, end_ms - error_ms) for name, end_ms in self.permits.items())
        head = replace(self, permits={name: end_ms for name, end_ms in ends if end_ms > now_ms})
        return head.ready_by(due_after(now_ms, 0)) if error_ms and not self.is_empty else head

    def ready_by(self, time_ms: int) -> Self:
        return replace(self, ready_ms=min(self.ready_ms, time_ms))

    def with_permits(self, permits: Mapping[str, int], limits: GroupLimits) -> Self:
        held = list({**self.permits, **permits}.items())
        if not limits.max_in_flight:
            held = sorted(held, key=lambda each: (each[0] in permits, each[1]))[-UNCAPPED_PERMITS:]
        return replace(self, permits=dict(held))

    def without_permits(self, names: Iterable[str]) -> Self:
        return replace(self, permits={n: self.permits[n] for n in self.permits.keys() - {*names}})

    def allowance(self, limits: GroupLimits, now_ms: int, wanted: int) -> int:
        """How many of the wanted messages may be leased now."""
        if limits.max_in_flight:
            wanted = min(wanted, max(0, limits.max_in_flight - len(self.permits)))
        return limits.tokens(self.bucket, now_ms, wanted)

    def next_permit_ms(self, limits: GroupLimits) -> int:
        """When the cap next allows a lease, unless a permit is returned. It is 0 below the cap."""
        if not 0 < limits.max_in_flight <= len(self.permits):
            return 0
        return sorted(self.permits.values())[-limits.max_in_flight]

    def due_ms(self, limits: GroupLimits, now_ms: int) -> int:
        """The due time for the pointer. A group that can deliver now goes behind the others."""
        next_token_ms = limits.next_token_ms(self.bucket, now_ms)
        return max(self.ready_ms, next_token_ms, self.next_permit_ms(limits), due_after(now_ms, 0))
