"""A data folder: its lock, its database and the database's format."""

import fcntl
import logging
import os
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from rowq.store.errors import NewerFormat, StoreError
from rowq.store.flush import flush
from rowq.store.items import Table
from rowq.store.sqlite.checkpoints import Checkpoints
from rowq.store.sqlite.syncer import Syncer

FORMAT = 1
DATABASE = "rowq.db"
# Receiving and deleting write too, so on a disk that sends had filled no queue could be drained.
RESERVE_BYTES = 64 * 1024**2

_SCHEMA = [
    # Clustered by key, so that a range is read in one sweep and a write touches one tree.
    *(
        f"CREATE TABLE {table} (p TEXT, s TEXT, expires_s INTEGER, item BLOB NOT NULL,"
        " PRIMARY KEY (p, s)) WITHOUT ROWID"
        for table in Table
    ),
    "CREATE TABLE blobs (name TEXT PRIMARY KEY, expires_s INTEGER NOT NULL, data BLOB NOT NULL)",
    "CREATE INDEX blobs_by_expiry ON blobs (expires_s)",
    f"PRAGMA user_version = {FORMAT}",
]

_INCREMENTAL = 2
_SETTINGS = [
    # It lets the file shrink. In a database that exists, it takes effect with a VACUUM.
    f"auto_vacuum = {_INCREMENTAL}",
    "journal_mode = WAL",
    # SQLite then syncs around checkpoints only. Syncing each commit is left to the `Syncer`.
    "synchronous = NORMAL",
    # On macOS a plain fsync leaves the data in the drive's cache.
    "fullfsync = ON",
    "journal_size_limit = 16777216",
    # What is deleted is overwritten with zeros.
    "secure_delete = ON",
]


def connect(path: Path | str) -> sqlite3.Connection:
    """Open a database, laying it out if it is new."""
    with ExitStack() as on_failure:
        # The thread that opens a store need not be the one that runs its event loop.
        database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        on_failure.callback(database.close)
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise NewerFormat(str(path), found, FORMAT)
        for setting in _SETTINGS:
            database.execute(f"PRAGMA {setting}")
        if not found:
            database.executescript(f"BEGIN; {'; '.join(_SCHEMA)}; COMMIT")
        on_failure.pop_all()
    return database


def _rebuild_if_old(database: sqlite3.Connection) -> None:
    """A database that 0.1.0 made holds deleted messages in its free pages, and cannot shrink."""
    if database.execute("PRAGMA auto_vacuum").fetchone() == (_INCREMENTAL,):
        return
    try:
        database.execute("VACUUM")
    except sqlite3.OperationalError as error:
        # It needs room for a copy, and on a full disk the queues must still be drained.
        logging.getLogger(__name__).warning(
            "Cannot erase what earlier releases deleted: %s. The next start tries again.", error
        )


class Folder:
    """Holds the folder for this process until it is closed."""

    def __init__(self, path: Path) -> None:
        try:
            with ExitStack() as self._held:
                self._open(path)
                self._held = self._held.pop_all()
        except BlockingIOError:
            raise StoreError(f"The data folder {path} is in use by another process.") from None
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"Cannot open the data folder {path}: {error}") from error

    def _open(self, path: Path) -> None:
        created = [each for each in (path, *path.parents) if not each.exists()]
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder = self._descriptor(path)
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # SQLite gives its other files the database's mode. The folder may not be ours to change.
        (path / DATABASE).touch(mode=0o600)
        (path / DATABASE).chmod(0o600)  # it may be a restored copy
        # Closing any descriptor of a file drops SQLite's locks on it, so this one closes last.
        database_file = self._descriptor(path / DATABASE, os.O_RDWR)
        self.database = self._held.enter_context(closing(connect(path / DATABASE)))
        _rebuild_if_old(self.database)
        self.database.execute("PRAGMA user_version").fetchall()  # a read creates a missing log
        log, spare = (self._descriptor(path / f"{DATABASE}-wal") for _ in range(2))
        for descriptor in [log, folder, *(self._descriptor(each.parent) for each in created)]:
            flush(descriptor)
        checkpoints = Checkpoints(self.database, database_file, log)
        self.checkpoints = self._held.enter_context(closing(checkpoints))
        self.syncer = self._held.enter_context(closing(Syncer(log, spare)))

    def _descriptor(self, path: Path, flags: int = os.O_RDONLY) -> int:
        descriptor = os.open(path, flags)
        self._held.callback(os.close, descriptor)
        return descriptor

    def shortfall_bytes(self) -> int:
        """How far the disk's free space is below the reserve."""
        disk = os.fstatvfs(self._folder)
        reserve_bytes = min(RESERVE_BYTES, disk.f_blocks * disk.f_frsize // 4)
        return reserve_bytes - disk.f_bavail * disk.f_frsize

    def close(self) -> None:
        self._held.close()
