"""The interface that the engine uses to store data."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from rowq.store.items import Item, Key, Table
from rowq.store.writes import Action, Write


class Traits(NamedTuple):
    """The differences between stores that the engine adapts to."""

    # Bodies stay inside their timeline row while the row is at most this size.
    row_bytes: int
    # Bodies outside their row are stored as an item up to this size, and as a blob above it.
    item_bytes: int
    # Whether deleting what is no longer needed is cheaper than leaving it to expire.
    deletes_are_cheap: bool
    # Whether other processes, with their own caches and clocks, write here too.
    shared: bool


class Page(NamedTuple):
    # Each item with its sort key, in order.
    items: list[tuple[str, Item]]
    # The `after` of the next page, or None at the end. A page may be short, or even empty,
    # without being the last.
    resume: str | None


class KeyPage(NamedTuple):
    keys: list[Key]
    # The `after` of the next page, or None at the end.
    resume: Key | None


class Blob(NamedTuple):
    name: str
    # Epoch seconds. A store that is not shared gives 0, as its only writer knows which are new.
    written_s: int


class Store(Protocol):
    """Reads are strongly consistent, and a write is durable once it returns.

    Each call makes one attempt. The engine decides what is safe to retry.
    """

    @property
    def traits(self) -> Traits: ...

    async def get(self, key: Key) -> Item | None: ...

    async def range(
        self, table: Table, partition: str, *, after: str, before: str, limit: int
    ) -> Page:
        """Read in order the items whose sort keys lie strictly between the two bounds.

        Sort keys are printable ASCII below `~`, so "" and "~" leave a side open.
        """

    async def write(self, write: Write) -> Item | None:
        """Return the item as it was before, or raise `ConditionFailed`."""

    async def transact(self, writes: Sequence[Action], *, token: str) -> None:
        """Apply all the writes or none. No two may name the same item.

        A retry passes the same `token`. With no writes, this returns once everything that has been
        read is durable.
        """

    async def put_blob(self, name: str, data: bytes, *, expires_s: int) -> None:
        """Keep `data` until epoch second `expires_s` at least.

        S3 expires by prefix, so a name starts with its lifetime class: see `lifetimes`.
        """

    async def get_blob(self, name: str, *, start: int, end: int) -> bytes | None:
        """Return `data[start:end]`, or None if the blob is missing. The range must not be empty."""

    async def delete_blob(self, name: str) -> None: ...

    async def list_blobs(self, prefix: str, *, after: str, limit: int) -> list[Blob]:
        """List blobs in order of name. Fewer than `limit` means that there are no more."""

    async def scan_keys(self, table: Table, *, after: Key | None, limit: int) -> KeyPage:
        """Read one page of a table's keys. A key that was written recently may be missed.

        A store that is not shared returns keys in order, and accepts any key as `after`.
        """

    async def expire(self, now_s: int) -> None:
        """Delete a limited amount of expired data, and erase deleted data from the disk."""

    async def close(self) -> None: ...
