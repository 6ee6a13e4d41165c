"""Deletes expired data. Items are scanned, because an expiry index would slow every write."""

import sqlite3

from rowq.store.items import Table

_ITEMS_PER_STEP = 1_000
_BLOBS_PER_STEP = 16
_START = ("", "")


class Sweep:
    """Scans each table in key order, one step at a time, and starts again at the end."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._last_key = dict.fromkeys(Table, _START)

    def step(self, now_s: int) -> bool:
        """Delete some expired data. Return whether another step is likely to find much more."""
        return any([self._drop_blobs(now_s), *(self._drop_items(table, now_s) for table in Table)])

    def _drop_items(self, table: Table, now_s: int) -> bool:
        rows = self._database.execute(
            f"SELECT p, s, expires_s < ? FROM {table} WHERE (p, s) > (?, ?) ORDER BY p, s LIMIT ?",
            (now_s, *self._last_key[table], _ITEMS_PER_STEP),
        ).fetchall()
        self._last_key[table] = rows[-1][:2] if len(rows) == _ITEMS_PER_STEP else _START
        keys = [(partition, sort) for partition, sort, expired in rows if expired]
        self._database.executemany(f"DELETE FROM {table} WHERE p = ? AND s = ?", keys)
        return len(keys) >= _ITEMS_PER_STEP // 4

    def _drop_blobs(self, now_s: int) -> bool:
        dropped = self._database.execute(
            "DELETE FROM blobs WHERE rowid IN"
            " (SELECT rowid FROM blobs WHERE expires_s < ? LIMIT ?)",
            (now_s, _BLOBS_PER_STEP),
        )
        return dropped.rowcount == _BLOBS_PER_STEP
