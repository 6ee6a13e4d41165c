"""Copies the write-ahead log into the database, and erases deleted data from both files.

SQLite's automatic checkpoints are turned off, because erasure needs to know which pages each
checkpoint wrote.
"""

import logging
import os
import sqlite3

from rowq.store.errors import StoreError
from rowq.store.flush import flush
from rowq.store.sqlite.unused_space import zero_unused_space

# SQLite's own default.
CHECKPOINT_FRAMES = 1_000
# The file is shrunk once its free pages reach both this number and this fraction of it.
MIN_FREE_PAGES = 1_000
MIN_FREE_FRACTION = 0.25
PAGES_PER_STEP = 2_000
# A backup that holds up this many erasures in a row is worth a warning.
BLOCKED_ERASURES = 6

_LOG_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24

log = logging.getLogger(__name__)


class Checkpoints:
    def __init__(self, database: sqlite3.Connection, database_file: int, log_file: int) -> None:
        self._database = database
        self._database_file = database_file
        self._log_file = log_file
        self._page_bytes: int = self._pragma("page_size")[0]
        self._is_erasure_requested = False
        self._is_shrinking = False
        self._blocked = 0
        self._failure: Exception | None = None
        self._pragma("wal_autocheckpoint = 0")
        # While a backup is reading, a checkpoint must stop early instead of waiting.
        self._pragma("busy_timeout = 0")

    def request_erasure(self) -> None:
        """Make the next commit also empty the log and release some free pages."""
        self._is_erasure_requested = True

    def finish_erasure(self) -> bool:
        """Return whether there are more pages to release, or raise the last checkpoint's error."""
        failure, self._failure = self._failure, None
        if failure:
            raise StoreError(f"Cannot checkpoint the database: {failure}") from failure
        return self._is_shrinking

    def after_commit(self, *, has_changed: bool) -> None:
        """Call this while no transaction is open.

        The commit has already succeeded, so an error here is saved for `finish_erasure`.
        """
        try:
            if self._is_erasure_requested:
                self._is_erasure_requested = False
                self._erase()
            elif has_changed and self._log_is_long():
                self._checkpoint()
        except (sqlite3.Error, OSError) as error:
            self._failure = error

    def close(self) -> None:
        try:
            self._database.rollback()
            self._checkpoint()
        except (sqlite3.Error, OSError) as error:
            log.warning("Cannot checkpoint the database before closing it: %s", error)

    def _erase(self) -> None:
        free_pages, pages = self._pragma("freelist_count")[0], self._pragma("page_count")[0]
        is_wasteful = free_pages >= max(MIN_FREE_PAGES, MIN_FREE_FRACTION * pages)
        if is_wasteful or self._is_shrinking:
            # With `execute`, the vacuum would stop after the first page.
            self._database.executescript(f"PRAGMA incremental_vacuum({PAGES_PER_STEP})")
            self._is_shrinking = 0 < self._pragma("freelist_count")[0] < free_pages
        if os.fstat(self._log_file).st_size and self._checkpoint():
            flush(self._database_file)
            self._pragma("wal_checkpoint(TRUNCATE)")
        self._blocked = self._blocked + 1 if os.fstat(self._log_file).st_size else 0
        if self._blocked % BLOCKED_ERASURES == BLOCKED_ERASURES - 1:
            log.warning("Another program is reading the database, so nothing is being erased.")

    def _checkpoint(self) -> bool:
        """Returns whether the whole log has been copied."""
        version = self._pragma("data_version")
        is_busy, frames, copied = self._pragma("wal_checkpoint(PASSIVE)")
        if is_busy or copied < frames:
            return False
        with self._database:
            # Without the write lock, another program could fill the space that is being zeroed.
            self._database.execute("BEGIN IMMEDIATE")
            if self._pragma("data_version") != version:
                return False
            pages = {int.from_bytes(self._frame_header(index)[:4]) for index in range(frames)}
            has_zeroed = zero_unused_space(self._database_file, self._page_bytes, pages)
        if has_zeroed:
            # Drop SQLite's page cache, or it would write the old bytes back.
            self._pragma("shrink_memory")
        return True

    def _log_is_long(self) -> bool:
        """SQLite reuses the log file, so only frames with the header's current salt count."""
        salt = os.pread(self._log_file, 8, 16)
        return bool(salt) and self._frame_header(CHECKPOINT_FRAMES - 1)[8:16] == salt

    def _frame_header(self, index: int) -> bytes:
        offset = _LOG_HEADER_BYTES + index * (_FRAME_HEADER_BYTES + self._page_bytes)
        return os.pread(self._log_file, _FRAME_HEADER_BYTES, offset)

    def _pragma(self, text: str) -> tuple[int, ...]:
        rows = self._database.execute(f"PRAGMA {text}").fetchall()
        return rows[0] if rows else ()
