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
# Sends leave this much disk free, because receives and deletes need space to drain a queue.
RESERVE_BYTES = 64 * 1024**2

_SCHEMA = [
    # Rows are clustered by key, so a range read is sequential and a write changes one b-tree.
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
    # This lets the file shrink. In an existing database it takes effect after a VACUUM.
    f"auto_vacuum = {_INCREMENTAL}",
    "journal_mode = WAL",
    # SQLite then syncs only at checkpoints. The `Syncer` syncs each commit.
    "synchronous = NORMAL",
    # On macOS a plain fsync leaves the data in the drive's cache.
    "fullfsync = ON",
    "journal_size_limit = 16777216",
    # What is deleted is overwritten with zeros.
    "secure_delete = ON",
]


def connect(path: Path | str) -> sqlite3.Connection:
    """Open a database, and create its tables if it is new."""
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
    """Vacuum a database from 0.1.0, which keeps deleted messages and cannot shrink."""
    if database.execute("PRAGMA auto_vacuum").fetchone() == (_INCREMENTAL,):
        return
    try:
        database.execute("VACUUM")
    except sqlite3.OperationalError as error:
        # VACUUM needs space for a copy. The server must still start, so queues can be drained.
        logging.getLogger(__name__).warning(
            "Cannot erase what earlier releases deleted: %s. The next start tries again.", error
        )


class Folder:
    """Locks a data folder and opens its database, until `close` is called."""

    def __init__(self, path: Path) -> None:
        try:
            with ExitStack() as self._resources:
                self._open(path)
                self._resources = self._resources.pop_all()
        except BlockingIOError:
            raise StoreError(f"The data folder {path} is in use by another process.") from None
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"Cannot open the data folder {path}: {error}") from error

    def _open(self, path: Path) -> None:
        created = [each for each in (path, *path.parents) if not each.exists()]
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder = folder = self._descriptor(path)
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The mode is set on the database, and SQLite copies it to its other files. The folder is
        # left alone, because it may belong to someone else.
        (path / DATABASE).touch(mode=0o600)
        # A restored copy may have a looser mode.
        (path / DATABASE).chmod(0o600)
        # Closing any descriptor of a file drops SQLite's locks on it, so this one closes last.
        database_file = self._descriptor(path / DATABASE, os.O_RDWR)
        self.database = self._resources.enter_context(closing(connect(path / DATABASE)))
        _rebuild_if_old(self.database)
        # This read makes SQLite create the log file if it is missing.
        self.database.execute("PRAGMA user_version").fetchall()
        log, spare = (self._descriptor(path / f"{DATABASE}-wal") for _ in range(2))
        for descriptor in [log, folder, *(self._descriptor(each.parent) for each in created)]:
            flush(descriptor)
        checkpoints = Checkpoints(self.database, database_file, log)
        self.checkpoints = self._resources.enter_context(closing(checkpoints))
        self.syncer = self._resources.enter_context(closing(Syncer(log, spare)))

    def _descriptor(self, path: Path, flags: int = os.O_RDONLY) -> int:
        descriptor = os.open(path, flags)
        self._resources.callback(os.close, descriptor)
        return descriptor

    def shortfall_bytes(self) -> int:
        """How far the disk's free space is below the reserve."""
        disk = os.fstatvfs(self._folder)
        reserve_bytes = min(RESERVE_BYTES, disk.f_blocks * disk.f_frsize // 4)
        return reserve_bytes - disk.f_bavail * disk.f_frsize

    def close(self) -> None:
        self._resources.close()
