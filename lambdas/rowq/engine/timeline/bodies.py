"""Where a row's contents are kept: in the row, in one item beside it, or in one blob."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from rowq.engine.clock import Clock
from rowq.engine.concurrency import side_by_side
from rowq.engine.queue import Queue
from rowq.engine.retries import RetryingStore
from rowq.engine.timeline.rows import CONTENT, OUTSIDE, Row, companion_key
from rowq.store import EXPIRES, Delete, Item, Key, Put, StoreError, lifetimes

# Room for what a row has besides its partition key, its sender and its contents: its sort key
# after a move, its times, and for each slot a lease.
ROW_OVERHEAD_BYTES = 88
SLOT_OVERHEAD_BYTES = 60

_IN_ITEM = "item"
_DATA = "d"


class BodyMissing(StoreError):
    """Unless the store has lost data, the message has been deleted since its row was read."""


class Bodies:
    def __init__(self, store: RetryingStore, clock: Clock) -> None:
        self._store = store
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
        if size <= self._store.traits.item_bytes:
            place = _IN_ITEM
            await self._store.write(Put(_item_key(key), {_DATA: data, EXPIRES: expires_s}))
        else:
            place = lifetimes.covering(expires_s - self._clock.now_ms() // 1000)
            name = _blob_name(key, place)
            await self._store.repeat(
                lambda: self._store.once.put_blob(name, data, expires_s=expires_s)
            )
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

    def forget(self, queue: Queue) -> None:
        """Call this once the queue's epoch has ended."""
        blobs = [_blob_prefix(queue.prefix, lifetime) for lifetime in lifetimes.DAYS]
        self._store.once.forget(queue.prefix, blobs)

    async def discard(self, row: Row) -> None:
        """Call this only once the row is gone."""
        place = row.item.get(OUTSIDE)
        if place is None:
            return
        if place == _IN_ITEM:
            await self._store.write(Delete(_item_key(row.key)))
        else:
            name = _blob_name(row.key, place)
            await self._store.repeat(lambda: self._store.once.delete_blob(name))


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
    return _blob_prefix(_item_key(key).partition, lifetime)


def _blob_prefix(partition: str, lifetime: str) -> str:
    return f"{lifetime}/{partition.replace('#', '/')}"
