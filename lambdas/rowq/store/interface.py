"""What the engine needs of a store."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from rowq.store.items import Item, Key, Table
from rowq.store.writes import Action, Write


class Traits(NamedTuple):
    """What is cheap in a store, and who else uses it."""

    # The size up to which a timeline row keeps its bodies.
    row_bytes: int
    # The size up to which bodies outside their row are an item rather than a blob.
    item_bytes: int
    # Whether deleting what is no longer needed is cheaper than leaving it to expire.
    deletes_are_cheap: bool
    # Whether other processes, with their own caches and clocks, write here too.
    shared: bool


class Page(NamedTuple):
    items: list[tuple[str, Item]]  # by sort key
    # The `after` of the next page, or None at the end. A page may be short, or even empty,
    # without being the last.
    resume: str | None


class KeyPage(NamedTuple):
    keys: list[Key]
    # The `after` of the next page, or None at the end.
    resume: Key | None


class Blob(NamedTuple):
    name: str
    # In epoch seconds. 0 in a store that is not shared, whose one writer knows what is new.
    written_s: int


class Store(Protocol):
    """Reads are strongly consistent, and a write is durable once it returns.

    Each call makes one attempt. What may be repeated is for the engine to say.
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
        """Apply all or none, one write to an item. A repeat carries the same `token`.

        With no writes it returns once all that has been read is durable.
        """

    async def put_blob(self, name: str, data: bytes, *, expires_s: int) -> None:
        """Keep `data` until epoch second `expires_s` at least.

        S3 expires by prefix, so a name starts with its lifetime class: see `lifetimes`.
        """

    async def get_blob(self, name: str, *, start: int, end: int) -> bytes | None:
        """Return `data[start:end]`, a range that is not empty, or None if there is no such blob."""

    async def delete_blob(self, name: str) -> None: ...

    async def list_blobs(self, prefix: str, *, after: str, limit: int) -> list[Blob]:
        """In order of name. Fewer than `limit` means that there are no more."""

    async def scan_keys(self, table: Table, *, after: Key | None, limit: int) -> KeyPage:
        """Go through a whole table. A key that was written lately may be missed.

        A store that is not shared gives keys in order, and takes any key as `after`.
        """

    async def expire(self, now_s: int) -> None:
        """Take a bounded step in dropping what has expired, and in erasing it from the disk."""

    async def close(self) -> None: ...
