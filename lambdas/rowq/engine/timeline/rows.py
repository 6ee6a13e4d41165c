"""A row of the timeline as it is stored: up to ten messages, one in each slot."""

from itertools import compress

from rowq.engine.base.clock import CLOCK_BOUND_MS, due_after, is_future
from rowq.engine.base.limits import MAX_BATCH
from rowq.engine.model.attribute_table import SQS_MAX_DELAY_S
from rowq.engine.model.ids import ROW_ID_DIGITS, lane_of
from rowq.engine.model.lease import Lease, LeaseState, StoredLease
from rowq.engine.model.queue import Queue
from rowq.store import Item, Key, Table

VERSION = "v"
SENT = "t"
SENDER = "u"
# When its retention began, if not when it was sent.
RETENTION_START = "r"
# When the row was last moved to an earlier key, which a peek may have passed already.
MOVED_BACK = "b"
# Where the contents are, if they are not in the row.
BODY_LOCATION = "o"
# For each slot: its content (or its byte range in the body), its lease, and the lease's end.
CONTENT = tuple(f"m{slot}" for slot in range(MAX_BATCH))
LEASE = tuple(f"l{slot}" for slot in range(MAX_BATCH))
UNTIL = tuple(f"e{slot}" for slot in range(MAX_BATCH))
# When its lease was last changed, to tell a long extension from one made by a wrong clock.
REVISED = tuple(f"c{slot}" for slot in range(MAX_BATCH))
_SLOTS = range(MAX_BATCH)


def lane_partition(queue: Queue, lane: int) -> str:
    return f"{queue.prefix}{lane}"


def prefix_of(partition: str) -> str:
    return partition[: partition.rindex("#") + 1]


def queue_name_of(key: Key) -> str:
    return key.partition.partition("#")[0]


def lane_in(key: Key) -> int:
    return int(key.partition.rpartition("#")[2])


def row_key(queue: Queue, sort: str, group_lane: int = 0) -> Key:
    """A row's id names its lane, unless that is the lane of a limited group."""
    lane = group_lane or lane_of(sort[-ROW_ID_DIGITS:])
    return Key(Table.VISIBILITY, lane_partition(queue, lane), sort)


def time_bound(time_ms: int) -> str:
    """Sorts after the rows that are due before that time, and before all others."""
    return f"{time_ms:012x}"


def due_ms_of(key: Key) -> int:
    return int(key.sort[:12], 16)


def row_id_of(key: Key) -> str:
    return key.sort[-ROW_ID_DIGITS:]


def has_moved(key: Key) -> bool:
    return len(key.sort) > ROW_ID_DIGITS


def moved_to(key: Key, due_ms: int) -> Key:
    return key._replace(sort=f"{time_bound(due_ms)}.{row_id_of(key)}")


def companion_key(key: Key, what: str) -> Key:
    """The key of an item that belongs to a row, wherever the row moves."""
    return Key(Table.MESSAGES, prefix_of(key.partition) + row_id_of(key), what)


def filled_slots(item: Item) -> list[int]:
    return list(compress(_SLOTS, map(item.__contains__, CONTENT)))


class Row:
    """The due time in a row's key is never later than when any of its slots is available."""

    __slots__ = ("due_ms", "item", "key", "slots")

    def __init__(self, key: Key, item: Item) -> None:
        self.key = key
        self.item = item
        self.due_ms = due_ms_of(key)
        self.slots = filled_slots(item)

    @property
    def identity(self) -> str:
        """The row's id, which stays the same when the row moves."""
        return row_id_of(self.key)

    @property
    def sent_ms(self) -> int:
        return int(self.item[SENT])

    @property
    def retention_start_ms(self) -> int:
        retention_start_ms: int = self.item.get(RETENTION_START) or self.item[SENT]
        return retention_start_ms

    def lease(self, slot: int) -> str | None:
        return self.item.get(LEASE[slot])

    def stored_lease(self, slot: int) -> StoredLease | None:
        changed_until_ms = self.until_ms(slot) if REVISED[slot] in self.item else None
        return StoredLease(lease, changed_until_ms) if (lease := self.lease(slot)) else None

    def leases(self) -> dict[int, LeaseState]:
        """The last lease of each message that has had one, by the message's position."""
        held = {slot: self.lease(slot) for slot in self.slots}
        return {slot: LeaseState(each, self.until_ms(slot)) for slot, each in held.items() if each}

    def until_ms(self, slot: int) -> int:
        return int(self.item.get(UNTIL[slot], self.due_ms))

    def available(self, now_ms: int) -> list[int]:
        item, due_ms = self.item, self.due_ms
        if not item[VERSION]:  # No slot has ever been leased.
            return self.slots if due_ms <= now_ms else []
        return [slot for slot in self.slots if item.get(UNTIL[slot], due_ms) <= now_ms]

    def available_ms(self) -> int:
        """When the first slot is available. For an empty row, its due time."""
        item, due_ms = self.item, self.due_ms
        return int(min([item.get(UNTIL[slot], due_ms) for slot in self.slots] or [due_ms]))

    def last_parking_ms(self) -> int:
        """A range read can miss a row while it moves, so it must move before it is available."""
        return self.available_ms() - CLOCK_BOUND_MS

    @property
    def has_come_back(self) -> bool:
        """Whether it must wait behind the rows that were due before it became available again."""
        return False

    def corrected_times(self, now_ms: int) -> dict[int, int]:
        """When each slot is available, once times set by a clock that was ahead restart now."""
        return {
            slot: Lease.decode(held).corrected_end_ms(
                self.until_ms(slot), self.item.get(REVISED[slot], 0), now_ms
            )
            if (held := self.lease(slot))
            else self._corrected_due_ms(now_ms)
            for slot in self.slots
        }

    def is_misdated(self, now_ms: int) -> bool:
        times = self.corrected_times(now_ms).items()
        return any(time_ms != self.until_ms(slot) for slot, time_ms in times)

    def _corrected_due_ms(self, now_ms: int) -> int:
        """A long schedule keeps its date, in case the wrong clock is this one."""
        due_ms, longest_ms = self.due_ms, SQS_MAX_DELAY_S * 1000
        if not is_future(due_ms, now_ms):
            return due_ms
        # A scheduled row ages from its first due time, and a dead letter from its arrival.
        is_scheduled = (
            self.retention_start_ms == int(self.identity[:12], 16) and RETENTION_START in self.item
        )
        arrived_ms = self.sent_ms if is_scheduled else self.retention_start_ms
        delay_ms = due_ms - arrived_ms
        if is_scheduled and delay_ms > longest_ms:
            return due_ms
        if has_moved(self.key) or delay_ms > longest_ms:
            return due_after(now_ms, 0) if is_future(due_ms, now_ms + longest_ms) else due_ms
        return now_ms + delay_ms if is_future(arrived_ms, now_ms) else due_ms

    def is_expired(self, retention_cutoff_ms: int, now_ms: int) -> bool:
        return not self.slots or self.retention_start_ms <= retention_cutoff_ms

    def exhausted(self, available: list[int], max_receives: int) -> tuple[list[int], list[int]]:
        """Of the available slots, those that have used up their receives, and the others."""
        leases = {slot: self.lease(slot) for slot in available}
        exhausted = [
            slot
            for slot, held in leases.items()
            if held and Lease.decode(held).receives >= max_receives
        ]
        return exhausted, [slot for slot in available if slot not in exhausted]
