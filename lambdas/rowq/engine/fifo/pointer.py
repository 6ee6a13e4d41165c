"""A group's pointer: its row on the timeline, which says how far the group has been delivered."""

import json
from itertools import takewhile
from typing import NamedTuple

from rowq.engine.base.clock import is_future
from rowq.engine.model.group_limits import FULL_BUCKET, GroupLimits, decode_bucket, encode_bucket
from rowq.engine.model.lease import Lease, LeaseState
from rowq.engine.model.queue import Queue
from rowq.engine.model.rate_limit import Bucket
from rowq.engine.timeline.counters import DELIVERED, NOTE
from rowq.engine.timeline.rows import CONTENT, VERSION, Row
from rowq.store import EXPIRES, Item, Key

# A sequence number is the time of the send, in microseconds, or else the last number plus one.
SEQUENCES_PER_MS = 1_000

# The group's digest is stored as the first slot, so that the counters count each group once.
_GROUP = CONTENT[0]
_CURSOR = "c"
_CANCELLED = "z"
_NEXT_SENT = "n"
_REVISED = "e"
BUCKET = "b"
_OVERRIDE = "q"
# The group's first sequence number since it was last empty. It orders the groups in a peek.
# The head has it too, because 0.1.0 drops it from a pointer.
START_SEQUENCE = "f"
# A queue's record is cached and a call can be slow, so its time of reading is only roughly now.
_RECORD_AGE_MS = 60_000


def sent_ms_of(sequence: int) -> int:
    return sequence // SEQUENCES_PER_MS


def first_sequence_after(time_ms: int) -> int:
    return (time_ms + 1) * SEQUENCES_PER_MS


class Entry(NamedTuple):
    """A message that has been leased and not deleted."""

    sequence: int
    # The last sequence number of its item in the log.
    item: int
    lease: str
    until_ms: int
    # When the lease was last changed, to tell a long extension from one made by a wrong clock.
    revised_ms: int = 0

    @property
    def receives(self) -> int:
        return Lease.decode(self.lease).receives

    def has_lapsed(self, now_ms: int) -> bool:
        return self.until_ms - Lease.decode(self.lease).backoff_ms <= now_ms


class Progress(NamedTuple):
    # No message from here on has been leased.
    cursor: int
    # The leased messages, in order. There are at most ten, as a receive that adds any takes all.
    delivered: tuple[Entry, ...] = ()
    # The highest sequence number that has been cancelled ahead of the cursor.
    cancelled: int = 0
    # After a clock error, sequence numbers run ahead of the time. The next message was then sent
    # no earlier than this.
    next_sent_ms: int = 0
    # The group's tokens and its own limits. The head keeps them while the group is empty.
    bucket: Bucket = FULL_BUCKET
    override: str = ""

    @property
    def oldest(self) -> int:
        """Every message before this sequence number is gone."""
        return self.delivered[0].sequence if self.delivered else self.cursor

    def available_ms(self, queue: Queue) -> int:
        """The next message is not available before this, or is held back until then."""
        if not (self.override or queue.has_group_limits):
            return self.ready_ms(queue)
        limits = GroupLimits.of(queue, self.override)
        next_token_ms = limits.next_token_ms(self.bucket, queue.read_ms + _RECORD_AGE_MS)
        return max(self.ready_ms(queue), next_token_ms)

    def ready_ms(self, queue: Queue) -> int:
        """Whatever the group's limits allow, the next message is not available before this."""
        if self.delivered:
            return self.delivered[0].until_ms
        sent_ms = sent_ms_of(self.cursor)
        sent_ms = min(sent_ms, self.next_sent_ms or sent_ms)
        # A time in the future comes from a wrong clock, and only the log has the real one.
        if not queue.delay_s or sent_ms > queue.read_ms + _RECORD_AGE_MS:
            return 0
        # In a FIFO queue the present delay holds for the waiting messages too.
        return sent_ms + queue.delay_s * 1000

    def corrected(self, now_ms: int) -> "Progress":
        """With the leases that a clock which was ahead has granted starting again now."""

        def corrected(entry: Entry) -> Entry:
            lease = Lease.decode(entry.lease)
            until_ms = lease.corrected_end_ms(entry.until_ms, entry.revised_ms, now_ms)
            is_right = until_ms == entry.until_ms
            return entry if is_right else entry._replace(until_ms=until_ms, revised_ms=now_ms)

        delivered = tuple(map(corrected, self.delivered))
        return self._replace(delivered=delivered)

    def to_item(self, group: str, previous: Item | None, *, version: int, expires_s: int) -> Item:
        """The `previous` pointer's other attributes are kept, even those of a later release."""
        item = dict(previous or {START_SEQUENCE: self.cursor})
        for name in (NOTE, _NEXT_SENT, _REVISED, BUCKET, _OVERRIDE):
            item.pop(name, None)
        if any(self.bucket):
            item[BUCKET] = encode_bucket(self.bucket)
        if self.override:
            item[_OVERRIDE] = self.override
        if self.next_sent_ms:
            item[_NEXT_SENT] = self.next_sent_ms
        if any(entry.revised_ms for entry in self.delivered):
            item[_REVISED] = ",".join(f"{entry.revised_ms:x}" for entry in self.delivered)
        cursor = self.cursor
        # Ten of these must leave the item within one write unit.
        delivered = [
            (cursor - at, last - at, lease, until) for at, last, lease, until, _ in self.delivered
        ]
        return {
            **item,
            _GROUP: group,
            _CURSOR: cursor,
            DELIVERED: json.dumps(delivered, separators=(",", ":")),
            _CANCELLED: self.cancelled,
            VERSION: version,
            EXPIRES: expires_s,
        }


class Pointer(Row):
    """To a receiver it is a row with one slot: the group's next messages."""

    __slots__ = ("_available_ms", "group", "progress")

    def __init__(self, queue: Queue, key: Key, item: Item) -> None:
        super().__init__(key, item)
        cursor = item[_CURSOR]
        delivered = tuple(
            Entry(cursor - back, cursor - back + ahead, lease, until_ms)
            for back, ahead, lease, until_ms in json.loads(item[DELIVERED])
        )
        if _REVISED in item:
            times = [int(text, 16) for text in item[_REVISED].split(",")]
            delivered = tuple(
                each._replace(revised_ms=ms) for each, ms in zip(delivered, times, strict=True)
            )
        self.group: str = item[_GROUP]
        self.progress = Progress(
            cursor,
            delivered,
            item[_CANCELLED],
            item.get(_NEXT_SENT, 0),
            decode_bucket(item.get(BUCKET, "")),
            item.get(_OVERRIDE, ""),
        )
        self._available_ms = self.progress.available_ms(queue)

    @property
    def identity(self) -> str:
        return self.group

    @property
    def sent_ms(self) -> int:
        """No message of the group was sent before this."""
        return sent_ms_of(self.progress.oldest)

    @property
    def start_sequence(self) -> int:
        return int(self.item.get(START_SEQUENCE, 0))

    @property
    def has_come_back(self) -> bool:
        """A group that was leased in place has not gone to the back of the timeline yet."""
        return bool(self.progress.delivered and self.item[VERSION])

    def leases(self) -> dict[int, LeaseState]:
        delivered = self.progress.delivered
        return {each.sequence: LeaseState(each.lease, each.until_ms) for each in delivered}

    def is_misdated(self, now_ms: int) -> bool:
        too_late = is_future(self.due_ms, max(now_ms, self._available_ms))
        return too_late or self.progress.corrected(now_ms) != self.progress

    def available(self, now_ms: int) -> list[int]:
        return self.slots if self._available_ms <= now_ms else []

    def available_ms(self) -> int:
        return self._available_ms

    def is_expired(self, retention_cutoff_ms: int, now_ms: int) -> bool:
        """Whether its first message has expired. One that is in flight blocks the group anyway."""
        delivered = self.progress.delivered
        is_in_flight = delivered and delivered[0].until_ms > now_ms
        return self.sent_ms <= retention_cutoff_ms and not is_in_flight

    def exhausted(self, available: list[int], max_receives: int) -> tuple[list[int], list[int]]:
        def is_exhausted(entry: Entry) -> bool:
            # The first one's lease has ended, and so has any that ends no later.
            return entry.until_ms <= self._available_ms and entry.receives >= max_receives

        exhausted = [entry.sequence for entry in takewhile(is_exhausted, self.progress.delivered)]
        return exhausted, [] if exhausted else available


def as_pointer(row: Row) -> Pointer:
    assert isinstance(row, Pointer)
    return row
