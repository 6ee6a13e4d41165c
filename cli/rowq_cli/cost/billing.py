"""AWS's billing rules for DynamoDB on demand and S3, and a store that keeps a bill by them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from functools import lru_cache
from math import ceil

from rowq.store import (
    PARTITION,
    SORT,
    Action,
    Blob,
    Check,
    ConditionFailed,
    Item,
    Key,
    KeyPage,
    Page,
    Store,
    Table,
    Traits,
    UserWrite,
    Value,
    Write,
)

# Dollars for a million, in us-east-1.
WRITE_UNIT_PRICE = 0.625
READ_UNIT_PRICE = 0.125
S3_PUT_PRICE = S3_LIST_PRICE = 5.0
S3_GET_PRICE = 0.4

MAX_ITEM_BYTES = 400 * 1024
TRANSACTION_FACTOR = 2


def value_bytes(value: Value) -> int:
    return len(value) if isinstance(value, bytes) else _scalar_bytes(value)


# The simulation sizes the same names and values again and again.
@lru_cache(maxsize=65_536)
def _scalar_bytes(value: str | int) -> int:
    if isinstance(value, int):
        # Two digits to a byte, less the pairs of zeros at the end, after a byte of exponent.
        digits = str(abs(value) or "")
        pairs = ceil(len(digits) / 2) - (len(digits) - len(digits.rstrip("0"))) // 2
        return 1 + pairs + (value < 0)
    return len(value.encode())


def item_bytes(key: Key, item: Item | None) -> int:
    """The billed size: every name and value, the key's too. A missing item has none."""
    if item is None:
        return 0
    texts = "".join([PARTITION, key.partition, SORT, key.sort, *item])
    return len(texts.encode()) + sum(map(value_bytes, item.values()))


def read_units(size_bytes: int) -> int:
    """For one consistent get or query, given the size of all that it read."""
    return max(1, ceil(size_bytes / 4096))


def scan_units(size_bytes: int) -> float:
    """A scan is eventually consistent, and is billed on whole items even if it returns keys."""
    return read_units(size_bytes) / 2


def write_units(size_bytes: int) -> int:
    return max(1, ceil(size_bytes / 1024))


def units_to_get(key: Key, item: Item | None) -> int:
    return read_units(item_bytes(key, item))


def units_to_range(table: Table, partition: str, items: Iterable[tuple[str, Item]]) -> int:
    return read_units(sum(item_bytes(Key(table, partition, sort), item) for sort, item in items))


def units_to_write(write: Write | Check, before: Item | None) -> int:
    """On the larger of the item before and after, even if the condition fails."""
    return write_units(max(item_bytes(write.key, item) for item in (before, write.apply(before))))


@dataclass
class Bill:
    requests: float = 0
    write_units: float = 0
    read_units: float = 0
    s3_puts: float = 0
    s3_gets: float = 0
    s3_lists: float = 0

    def __add__(self, other: "Bill") -> "Bill":
        return Bill(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def __sub__(self, other: "Bill") -> "Bill":
        return self + other * -1

    def __mul__(self, times: float) -> "Bill":
        return Bill(*(count * times for count in astuple(self)))

    def __str__(self) -> str:
        return (
            f"{self.write_units:.3f} write + {self.read_units:.3f} read units, "
            f"{self.s3_puts:.3g} PUT, {self.s3_gets:.3g} GET, {self.s3_lists:.3g} LIST"
        )

    @property
    def s3_microdollars(self) -> float:
        """Deletes are free."""
        return (
            self.s3_puts * S3_PUT_PRICE
            + self.s3_gets * S3_GET_PRICE
            + self.s3_lists * S3_LIST_PRICE
        )

    @property
    def total(self) -> float:
        """The whole cost, as the number of write units that cost the same."""
        others = self.read_units * READ_UNIT_PRICE + self.s3_microdollars
        return self.write_units + others / WRITE_UNIT_PRICE


class MeteredStore:
    """Passes calls on to `store`, and adds to `bill` what AWS would charge for them.

    `round_trips` is the longest chain of calls in which each began after the last had ended.
    Assign a new `Bill` to start afresh. Give `traits` to have another store used as DynamoDB is.
    """

    def __init__(
        self, store: Store, traits: Traits | None = None, *, side_door: Store | None = None
    ) -> None:
        """`side_door` is another store on the same data, for the meter's own reads."""
        self._store = store
        self._side_door = side_door or store
        self.traits = traits or store.traits
        self.bill = Bill()
        self.round_trips = 0

    async def get(self, key: Key) -> Item | None:
        with self._request():
            item = await self._store.get(key)
        self.bill.read_units += units_to_get(key, item)
        return item

    async def range(
        self, table: Table, partition: str, *, after: str, before: str, limit: int
    ) -> Page:
        with self._request():
            page = await self._store.range(
                table, partition, after=after, before=before, limit=limit
            )
        self.bill.read_units += units_to_range(table, partition, page.items)
        return page

    async def write(self, write: Write) -> Item | None:
        try:
            with self._request():
                before = await self._store.write(write)
        except ConditionFailed as failure:
            self.bill.write_units += units_to_write(write, failure.item)
            raise
        self.bill.write_units += units_to_write(write, before)
        return before

    async def transact(self, writes: Sequence[Action], *, token: str) -> None:
        if not writes:
            return
        with self._request():
            # A transaction does not say what it found, so the meter looks, free of charge.
            # The caller's own writes are not rowq's cost.
            for write in (each for each in writes if not isinstance(each, UserWrite)):
                before = await self._side_door.get(write.key)
                self.bill.write_units += TRANSACTION_FACTOR * units_to_write(write, before)
            await self._store.transact(writes, token=token)

    async def put_blob(self, name: str, data: bytes, *, expires_s: int) -> None:
        self.bill.s3_puts += 1
        with self._request():
            await self._store.put_blob(name, data, expires_s=expires_s)

    async def get_blob(self, name: str, *, start: int, end: int) -> bytes | None:
        self.bill.s3_gets += 1
        with self._request():
            return await self._store.get_blob(name, start=start, end=end)

    async def delete_blob(self, name: str) -> None:
        with self._request():
            await self._store.delete_blob(name)

    async def list_blobs(self, prefix: str, *, after: str, limit: int) -> list[Blob]:
        self.bill.s3_lists += 1
        with self._request():
            return await self._store.list_blobs(prefix, after=after, limit=limit)

    async def scan_keys(self, table: Table, *, after: Key | None, limit: int) -> KeyPage:
        with self._request():
            page = await self._store.scan_keys(table, after=after, limit=limit)
        sizes = [item_bytes(key, await self._side_door.get(key)) for key in page.keys]
        self.bill.read_units += scan_units(sum(sizes))
        return page

    async def expire(self, now_s: int) -> None:
        await self._store.expire(now_s)

    async def close(self) -> None:
        await self._store.close()

    @contextmanager
    def _request(self) -> Iterator[None]:
        self.bill.requests += 1
        place_in_chain = self.round_trips + 1
        try:
            yield
        finally:
            self.round_trips = max(self.round_trips, place_in_chain)
