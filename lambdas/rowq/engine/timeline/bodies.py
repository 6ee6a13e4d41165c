"""Where a row's contents are kept: in the row, in one item beside it, or in one blob."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from rowq.engine.clock import Clock
from rowq.engine.concurrency import side_by_side
from rowq.engine.leftovers import Leftovers
from rowq.engine.retries import RetryingStore
from rowq.engine.timeline.rows import CONTENT, OUTSIDE, Row, companion_key
from rowq.store import EXPIRES, Delete, Item, Key, Put, StoreError, Uncertain, lifetimes

# Room for what a row has besides its partition key, its sender and its contents: its sort key
# after a move, its times, and for each slot a lease.
ROW_OVERHEAD_BYTES = 88
SLOT_OVERHEAD_BYTES = 60

# In a shared store, a blob that is this old and has no row will never get one.
ORPHAN_AGE_MS = 3 * 3600 * 1000

_IN_ITEM = "item"
_DATA = "d"


class BodyMissing(StoreError):
    """Unless the store has lost data, the message has been deleted since its row was read."""


DROPPING_ERASED = "deliver a message whose body has been erased, so it was dropped"


class Bodies:
    def __init__(self, store: RetryingStore, leftovers: Leftovers, clock: Clock) -> None:
        self._store = store
        self._leftovers = leftovers
        self._clock = clock

    def room_in_row(self, key: Key, slots: int, sender: str) -> int:
        overhead = ROW_OVERHEAD_BYTES + SLOT_OVERHEAD_BYTES * slots
        return self._store.traits.row_bytes - overhead - len(key.partition) - len(sender)

    async def keep(
        self, key: Key, contents: Sequence[bytes], *, room_bytes: int, expires_s: int
    ) -> Item:
        """Store what will not fit in the row, and return the attributes that the row needs."""
        size = sum(map(len, contents))
        if size <= room_bytes:
            return dict(zip(CONTENT, contents, strict=False))
        data = b"".join(contents)
        traits = self._store.traits
        if size <= traits.item_bytes and traits.item_bytes > traits.row_bytes:
            place = _IN_ITEM
            await self._store.write(Put(_item_key(key), {_DATA: data, EXPIRES: expires_s}))
        else:
            place = lifetimes.covering(expires_s - self._clock.now_ms() // 1000)
            name, started_ms = _blob_name(key, place), self._clock.now_ms()
            self._leftovers.add_blob(name)
            await self._store.repeat(
                lambda: self._store.once.put_blob(name, data, expires_s=expires_s)
            )
            if traits.shared and self._clock.now_ms() - started_ms > ORPHAN_AGE_MS // 2:
                raise Uncertain("Storing the body took so long that it may be taken for an orphan.")
        spans = (
            f"{start}:{end}" for start, end in pairwise(accumulate(map(len, contents), initial=0))
        )
        return {OUTSIDE: place, **dict(zip(CONTENT, spans, strict=False))}

    async def fetch(self, row: Row, slots: Sequence[int]) -> dict[int, bytes]:
        place = row.item.get(OUTSIDE)
        if place is None:
            return {slot: row.item[CONTENT[slot]] for slot in slots}
        spans = {slot: _span(row, slot) for slot in slots}
        offset = 0
        if place == _IN_ITEM:
            item = await self._store.get(_item_key(row.key))
            data = item[_DATA] if item else None
        else:
            name = _blob_name(row.key, place)
            offset, end = spans[min(slots)][0], spans[max(slots)][1]
            data = await self._store.repeat(
                lambda: self._store.once.get_blob(name, start=offset, end=end)
            )
        if data is None:
            raise BodyMissing(f"The body of row {row.key.sort} is missing.")
        return {slot: data[start - offset : end - offset] for slot, (start, end) in spans.items()}

    async def fetch_all(self, places: Sequence[tuple[Row, int]]) -> list[bytes]:
        """The content at each slot of each row, with one read for a row."""
        wanted: dict[Key, tuple[Row, list[int]]] = {}
        for row, slot in places:
            wanted.setdefault(row.key, (row, []))[1].append(slot)
        fetched = await side_by_side([self.fetch(*each) for each in wanted.values()])
        contents = dict(zip(wanted, fetched, strict=True))
        return [contents[row.key][slot] for row, slot in places]

    async def discard(self, row: Row) -> None:
        """Call this only once the row is gone."""
        place = row.item.get(OUTSIDE)
        if place is None:
            return
        if place == _IN_ITEM:
            await self._store.write(Delete(_item_key(row.key)))
        else:
            name = _blob_name(row.key, place)
            # If this fails, the erasure job deletes it.
            self._leftovers.add_blob(name)
            await self._store.repeat(lambda: self._store.once.delete_blob(name))
            self._leftovers.remove_blob(name)


def erased_contents(row: Row) -> Item:
    """Attributes that keep the row's slots, and lead to a body that does not exist."""
    return {OUTSIDE: _IN_ITEM, **{CONTENT[slot]: "0:1" for slot in row.slots}}


def is_in_blob(item: Item) -> bool:
    return bool(item.get(OUTSIDE, _IN_ITEM) != _IN_ITEM)


def size_bytes(row: Row, slot: int) -> int:
    if OUTSIDE not in row.item:
        return len(row.item[CONTENT[slot]])
    start, end = _span(row, slot)
    return end - start


def _span(row: Row, slot: int) -> tuple[int, int]:
    start, end = row.item[CONTENT[slot]].split(":")
    return int(start), int(end)


def _item_key(key: Key) -> Key:
    return companion_key(key, "body")


def _blob_name(key: Key, lifetime: str) -> str:
    return f"{lifetime}/{_item_key(key).partition.replace('#', '/')}"
