"""Implements the store with SQL."""

import asyncio
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from rowq.store.errors import ConditionFailed, DiskFull, StoreError
from rowq.store.interface import Blob, KeyPage, Page, Traits
from rowq.store.items import EXPIRES, Item, Key, Table
from rowq.store.sqlite.checkpoints import Checkpoints
from rowq.store.sqlite.commits import Commits
from rowq.store.sqlite.expiry import Sweep
from rowq.store.sqlite.folder import Folder, connect
from rowq.store.writes import Action, Check, UserWrite, Write

_SWEEP_STEPS = 32
_ERASE_INTERVAL_S = 10
_SHRINK_STEPS = 256

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder().decode


class SqliteStore:
    """Keeps its data in `folder`, or in memory if `folder` is None.

    Each call does all its reading and writing before it yields to the event loop, so no other task
    can run between a read and the write that follows it. A write then waits for the disk. A read
    does not wait, and sees writes that are not yet on disk.
    """

    # The sizes are equal because, outside a row, an item costs the same extra write as a blob.
    traits = Traits(row_bytes=16384, item_bytes=16384, deletes_are_cheap=True, shared=False)

    def __init__(self, folder: Path | None) -> None:
        self._folder = Folder(folder) if folder else None
        database = self._folder.database if self._folder else connect(":memory:")
        self._cursor = database.cursor()
        self._commits = Commits(database, self._folder)
        self._erased_s = 0
        self._sweep = Sweep(database)

    async def get(self, key: Key) -> Item | None:
        return self._get(key)

    async def range(
        self, table: Table, partition: str, *, after: str, before: str, limit: int
    ) -> Page:
        select = f"SELECT s, item FROM {table} WHERE p = ? AND s > ? AND s < ? ORDER BY s LIMIT ?"
        rows = self._run(select, (partition, after, before, limit))
        items = [(sort, _decode(data)) for sort, data in rows]
        return Page(items, rows[-1][0] if len(rows) == limit else None)

    async def write(self, write: Write) -> Item | None:
        (before,) = await self._write_all([write])
        return before

    async def transact(self, writes: Sequence[Action], *, token: str) -> None:
        # The token is not needed: no outcome is ever uncertain, so no transaction is retried.
        await self._write_all(writes)

    async def put_blob(self, name: str, data: bytes, *, expires_s: int) -> None:
        self._commits.begin()
        self._run("REPLACE INTO blobs VALUES (?, ?, ?)", (name, expires_s, data))
        await self._commits.durable()

    async def get_blob(self, name: str, *, start: int, end: int) -> bytes | None:
        rows = self._run(
            "SELECT substr(data, ?, ?) FROM blobs WHERE name = ?", (start + 1, end - start, name)
        )
        return rows[0][0] if rows else None

    async def delete_blob(self, name: str) -> None:
        self._commits.begin()
        self._run("DELETE FROM blobs WHERE name = ?", (name,))
        await self._commits.durable()

    async def list_blobs(self, prefix: str, *, after: str, limit: int) -> list[Blob]:
        rows = self._run(
            "SELECT name FROM blobs WHERE name > ? AND name < ? ORDER BY name LIMIT ?",
            (max(prefix, after), f"{prefix}~", limit),
        )
        return [Blob(name, 0) for (name,) in rows]

    async def scan_keys(self, table: Table, *, after: Key | None, limit: int) -> KeyPage:
        select = f"SELECT p, s FROM {table} WHERE (p, s) > (?, ?) ORDER BY p, s LIMIT ?"
        rows = self._run(select, (*(after[1:] if after else ("", "")), limit))
        keys = [Key(table, partition, sort) for partition, sort in rows]
        return KeyPage(keys, keys[-1] if len(keys) == limit else None)

    async def expire(self, now_s: int) -> None:
        for _ in range(_SWEEP_STEPS):
            try:
                self._commits.begin()
                more = self._sweep.step(now_s)
            except sqlite3.Error as error:
                raise self._commits.abandon(error) from error
            await self._commits.durable()
            if not more:
                break
            # An in-memory store never waits for a disk, so yield to let requests run.
            await asyncio.sleep(0)
        if self._folder and abs(now_s - self._erased_s) >= _ERASE_INTERVAL_S:
            self._erased_s = now_s
            await self._erase_from_files(self._folder.checkpoints)

    async def _erase_from_files(self, checkpoints: Checkpoints) -> None:
        for _ in range(_SHRINK_STEPS):
            checkpoints.request_erasure()
            await self._write_all([])
            if not checkpoints.finish_erasure():
                return
            await asyncio.sleep(0)

    def check_room(self) -> None:
        """Raise `DiskFull` if space is low. The database's free pages count as space."""
        if self._folder and (shortfall_bytes := self._folder.shortfall_bytes()) > 0:
            free = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
            if self._run(free, ())[0][0] < shortfall_bytes:
                raise DiskFull(
                    "The server's disk is nearly full. Free some space, or drain or purge a queue."
                )

    async def close(self) -> None:
        self._commits.close()
        (self._folder or self._cursor.connection).close()

    def _get(self, key: Key) -> Item | None:
        rows = self._run(f"SELECT item FROM {key.table} WHERE p = ? AND s = ?", key[1:])
        return _decode(rows[0][0]) if rows else None

    def _run(self, sql: str, parameters: tuple[object, ...]) -> list[Any]:
        try:
            return self._cursor.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._commits.abandon(error) from error

    async def _write_all(self, writes: Sequence[Action]) -> list[Item | None]:
        """Apply all the writes or none, and return the items as they were before."""
        self._commits.begin()
        befores, statements = [], []
        for index, write in enumerate(writes):
            if isinstance(write, UserWrite):
                raise StoreError("A transaction with the caller's own writes needs DynamoDB.")
            befores.append(before := self._get(write.key))
            if write.when and not write.when.holds(before or {}):
                # The item that failed the condition may not be on disk yet, so wait until it is.
                await self._commits.durable()
                raise ConditionFailed(before, index)
            if not isinstance(write, Check):
                statements.append(_statement(write.key, write.apply(before)))
        for statement in statements:
            self._run(*statement)
        await self._commits.durable()
        return befores


def _statement(key: Key, item: Item | None) -> tuple[str, tuple[object, ...]]:
    if item is None:
        return f"DELETE FROM {key.table} WHERE p = ? AND s = ?", key[1:]
    replace = f"REPLACE INTO {key.table} (p, s, expires_s, item) VALUES (?, ?, ?, ?)"
    return replace, (*key[1:], item.get(EXPIRES), _encode(item))
