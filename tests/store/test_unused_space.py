"""Zeroing the unused space of SQLite's pages never touches a byte that SQLite reads."""

import os
import sqlite3
from contextlib import closing

import pytest

from rowq.store import Delete, Key, Put, Table
from rowq.store.sqlite import SqliteStore
from rowq.store.sqlite.folder import DATABASE

PAGE_BYTES = 4096


def create_empty_database(path, reserved_bytes):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = 2")
    page = bytearray(path.read_bytes())
    # These are the header's count of reserved bytes, and the start of the first page's content.
    page[20], page[105:107] = reserved_bytes, (PAGE_BYTES - reserved_bytes).to_bytes(2)
    path.write_bytes(page)


def integrity(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA integrity_check").fetchall()


async def churn(store):
    keys = [Key(Table.MESSAGES, "a", f"{number * 7919 % 1000:03}") for number in range(1000)]
    await store.transact([Put(key, {"body": b"x" * 300}) for key in keys], token="")
    await store.transact([Delete(key) for key in keys[::2]], token="")


@pytest.mark.parametrize("reserved_bytes", [0, 12, 32])
async def test_pointer_maps_survive_whatever_each_page_reserves(tmp_path, reserved_bytes):
    """The SQLite that comes with macOS reserves bytes, which moves the pointer maps."""
    create_empty_database(tmp_path / DATABASE, reserved_bytes)
    store = SqliteStore(tmp_path)
    await store.put_blob("freed", b"x" * 900 * PAGE_BYTES, expires_s=1)
    await store.delete_blob("freed")
    await churn(store)
    await store.close()
    assert integrity(tmp_path / DATABASE) == [("ok",)]


async def test_no_other_program_can_write_while_pages_are_zeroed(tmp_path, monkeypatch):
    store, pwrite, outcomes = SqliteStore(tmp_path), os.pwrite, set()

    def write_from_elsewhere_first(*arguments):
        with closing(sqlite3.connect(tmp_path / DATABASE, timeout=0)) as other:
            try:
                other.executescript("BEGIN IMMEDIATE; ROLLBACK")
                outcomes.add("could write")
            except sqlite3.OperationalError as error:
                outcomes.add(str(error))
        return pwrite(*arguments)

    monkeypatch.setattr(os, "pwrite", write_from_elsewhere_first)
    await churn(store)
    await store.close()
    assert outcomes == {"database is locked"}
