"""Counts of messages by time, for queues that are too long to count by reading them.

Counters are kept for each minute or second, so a change that is lost or counted twice makes only
that period's count wrong. Each queue type's `count.py` turns them into the three counts.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from rowq.engine.base.clock import CLOCK_BOUND_MS, Clock
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.timeline.rows import (
    LEASE,
    UNTIL,
    VERSION,
    Row,
    has_moved,
    prefix_of,
    queue_name_of,
)
from rowq.store import EXPIRES, Item, Key, Table, Update

DAY_S = 86_400
MAX_ITEMS = 2_000
# Neither a FIFO group's head nor its pointer lists the group's messages. So each change to a group
# leaves a note on one of the two, which tells the counters what it added and removed.
NOTE = "d"
# A pointer's delivered messages, as `Progress.to_item` stores them.
DELIVERED = "w"


class Series(NamedTuple):
    """Counts by period. One item holds a run of periods, so that it takes one write unit."""

    name: str
    period_s: int
    # How long a period's count is of use after the period.
    kept_s: int

    def place(self, prefix: str, time_s: int) -> tuple[Key, int, str]:
        """The item, its expiry, and the attribute."""
        run, period = divmod(time_s // self.period_s, 60)
        expires_s = (run + 1) * 60 * self.period_s + self.kept_s
        return Key(Table.QUEUES, prefix + self.name, f"{run:08x}"), expires_s, str(period)


# A row's messages, or one for a FIFO group's pointer, by the due time in the key.
MINUTES = Series("minutes", 60, LIFETIME_S)
# These three are by the key too, and count only what is not yet due.
DAYS = Series("days", DAY_S, 60)
DELAYED = Series("delayed", 1, 60)
PARKED = Series("parked", 1, 60)
# Leased messages by the end of their lease, wherever their row lies.
LEASED = Series("leased", 1, 60)
# What must be added to MINUTES to count a standard queue's messages by age instead of by key.
SHIFTS = Series("shifts", 60, LIFETIME_S)
# A FIFO queue's messages by age, from the notes on heads and pointers.
NOTES = Series("notes", 60, LIFETIME_S)
# Messages by age. It is read only for a minute that the retention or a FIFO queue's delay cuts.
SECONDS = Series("seconds", 1, LIFETIME_S)


class Change(NamedTuple):
    """A stream record of a row, a pointer or a FIFO group's head."""

    key: Key
    before: Item | None
    after: Item | None


class Counters:
    def __init__(self, store: RetryingStore, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        # Each is by the queue's prefix and a second. Rows are also by age, and by whether parked.
        self._rows: Counter[tuple[str, int, int | None, bool]] = Counter()
        self._leases: Counter[tuple[str, int]] = Counter()
        self._notes: Counter[tuple[str, int]] = Counter()

    def tally_changes(self, changes: Iterable[Change]) -> None:
        for key, before, after in changes:
            prefix, is_fifo = prefix_of(key.partition), queue_name_of(key).endswith(".fifo")
            if is_fifo:
                for sent_s, messages in read_note(before, after).items():
                    self._notes[prefix, sent_s] += messages
            if key.table is Table.VISIBILITY:
                if before:
                    self._tally(prefix, Row(key, before), -1, is_fifo=is_fifo)
                if after:
                    self._tally(prefix, Row(key, after), 1, is_fifo=is_fifo)

    async def flush(self) -> None:
        now_s = self._clock.now_ms() // 1000
        additions: dict[tuple[Key, int], Counter[str]] = defaultdict(Counter)
        for series, prefix, time_s, messages in self._take_pending(now_s):
            if messages and time_s + series.kept_s > now_s:
                key, expires_s, period = series.place(prefix, time_s)
                additions[key, expires_s][period] += messages
        updates = [
            Update(key, {EXPIRES: expires_s}, add={name: n for name, n in amounts.items() if n})
            for (key, expires_s), amounts in additions.items()
        ]
        await gather_all([self._store.write(update) for update in updates if update.add])

    async def read(self, queue: Queue, series: Series, start_s: int, end_s: int) -> Counter[int]:
        """The counts by the start of their period, from the period of `start_s` until `end_s`."""
        first, end = start_s // series.period_s, end_s // series.period_s
        items = await self._store.read(
            Table.QUEUES,
            queue.prefix + series.name,
            after=f"{first // 60 - 1:08x}",
            before=f"{max(first, end) // 60 + 1:08x}",
            limit=MAX_ITEMS,
        )
        return Counter(
            {
                period * series.period_s: messages
                for sort, item in items
                for name, messages in item.items()
                if name.isdigit() and first <= (period := int(sort, 16) * 60 + int(name)) < end
            }
        )

    def _tally(self, prefix: str, row: Row, sign: int, *, is_fifo: bool) -> None:
        if not row.slots:
            return
        item = row.item
        if is_fifo:
            aged_s, ends_ms = None, [entry[3] for entry in json.loads(item[DELIVERED])]
        else:
            aged_s = _age_key_ms(row) // 1000
            # A row that has never been written since its send has no lease.
            slots = row.slots if item[VERSION] else []
            ends_ms = [item[UNTIL[slot]] for slot in slots if LEASE[slot] in item]
        is_parked = bool(ends_ms) and has_moved(row.key)
        self._rows[prefix, row.due_ms // 1000, aged_s, is_parked] += sign * len(row.slots)
        for end_ms in set(ends_ms):
            self._leases[prefix, end_ms // 1000] += sign * ends_ms.count(end_ms)

    def _take_pending(self, now_s: int) -> Iterator[tuple[Series, str, int, int]]:
        rows, leases, notes = self._rows, self._leases, self._notes
        self._rows, self._leases, self._notes = Counter(), Counter(), Counter()
        for (prefix, due_s, aged_s, is_parked), messages in rows.items():
            yield MINUTES, prefix, due_s, messages
            if due_s >= now_s:
                yield PARKED if is_parked else DELAYED, prefix, due_s, messages
            if due_s // DAY_S > now_s // DAY_S:
                yield DAYS, prefix, due_s, messages
            if aged_s is not None:
                yield SECONDS, prefix, aged_s, messages
                yield SHIFTS, prefix, aged_s, messages
                yield SHIFTS, prefix, due_s, -messages
        for (prefix, end_s), messages in leases.items():
            if end_s >= now_s:
                yield LEASED, prefix, end_s, messages
        for (prefix, sent_s), messages in notes.items():
            yield NOTES, prefix, sent_s, messages
            yield SECONDS, prefix, sent_s, messages


def _age_key_ms(row: Row) -> int:
    """Where the row would lie if it had been neither delayed nor parked since it began to age."""
    retention_start_ms = row.retention_start_ms
    return row.due_ms if retention_start_ms >= row.due_ms else retention_start_ms - CLOCK_BOUND_MS


def write_note(amounts: Mapping[int, int], nonce: int) -> Item:
    """`amounts` are by the second of the messages' sequence numbers.

    The nonce tells a new note from an equal one that an earlier write has left on the item.
    """
    entries = [f"{second:x}:{amount}" for second, amount in amounts.items() if amount]
    return {NOTE: " ".join([f"{nonce:x}", *entries])} if entries else {}


def read_note(before: Item | None, after: Item | None) -> dict[int, int]:
    note = (after or {}).get(NOTE)
    if not note or note == (before or {}).get(NOTE):
        return {}
    entries = (entry.split(":") for entry in note.split()[1:])
    return {int(second, 16): int(amount) for second, amount in entries}
