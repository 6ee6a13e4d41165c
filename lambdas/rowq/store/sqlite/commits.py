"""Group commit: concurrent writes share a transaction, and one sync of the disk."""

import asyncio
import os
import sqlite3
import time
from contextlib import suppress

from rowq.store.errors import DiskFull, StoreError
from rowq.store.sqlite.folder import Folder
from rowq.store.sqlite.syncer import Syncer

# After this many quick syncs of one write each, the event loop does the next such sync itself. It
# has nothing else to do meanwhile, and handing a sync to the child can take longer than the sync.
LONE_SYNCS = 16
QUICK_SYNC_S = 0.002

# One future for each write of a transaction, so that each can be cancelled separately.
Group = list[asyncio.Future[None]]


class Commits:
    """While one group of writes is being synced, new writes collect in the next group."""

    def __init__(self, database: sqlite3.Connection, folder: Folder | None) -> None:
        self._checkpoints = folder.checkpoints if folder else None
        self._database = database
        self._syncer = folder.syncer if folder else None
        self._pending: Group = []
        self._syncing: Group = []
        self._sync_started_s = 0.0
        self._lone_syncs = 0
        self._changes_committed = database.total_changes
        self._fatal_error: str | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        # The event loop that is watching the syncer's pipe.
        self._listener: asyncio.AbstractEventLoop | None = None

    def begin(self) -> None:
        """Call `begin`, make the changes, then call `durable`, with no await in between."""
        if self._fatal_error:
            raise StoreError(self._fatal_error)
        if not self._database.in_transaction:
            self._database.execute("BEGIN")

    async def durable(self) -> None:
        """Return once everything written so far is on disk."""
        if not (self._pending or self._syncing):
            if not self._syncer or self._database.total_changes == self._changes_committed:
                self._commit()
                return
            self._loop = asyncio.get_running_loop()
            self._loop.call_soon(self._start_sync, self._syncer)
        waiter: asyncio.Future[None] = asyncio.Future(loop=self._loop)
        self._pending.append(waiter)
        await waiter

    def abandon(self, error: sqlite3.Error) -> StoreError:
        """Fail the whole group: after an error, SQLite may have rolled back any of it."""
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            return self._fail_pending("The server's disk is full. Free some space.", DiskFull)
        return self._fail_pending(f"The database failed: {error}.")

    def close(self) -> None:
        """Finish the writes in progress, and reject any later ones."""
        if self._syncer:
            self._loop = None
            self._listen(self._syncer, None)
            self._start_sync(self._syncer)
            while self._syncing:
                # The event loop made the pipe non-blocking.
                os.set_blocking(self._syncer.fileno(), True)
                self._finish_sync(self._syncer)
                self._start_sync(self._syncer)
        self._fatal_error = "The store is closed."

    def _commit(self) -> None:
        try:
            self._database.commit()
            if self._checkpoints:
                has_changed = self._database.total_changes != self._changes_committed
                self._checkpoints.after_commit(has_changed=has_changed)
            # Begin the next transaction now, so that reads do not each take their own locks.
            self._database.execute("BEGIN")
        except sqlite3.Error as error:
            raise self.abandon(error) from error
        self._changes_committed = self._database.total_changes

    def _listen(self, syncer: Syncer, loop: asyncio.AbstractEventLoop | None) -> None:
        if loop is self._listener:
            return
        if self._listener and not self._listener.is_closed():
            self._listener.remove_reader(syncer.fileno())
        if loop:
            loop.add_reader(syncer.fileno(), self._finish_sync, syncer)
        self._listener = loop

    def _start_sync(self, syncer: Syncer) -> None:
        if self._syncing or not self._pending:
            return
        # If the commit fails, `abandon` has already passed the error to every waiting write.
        with suppress(StoreError):
            self._commit()
            self._syncing, self._pending = self._pending, []
            self._sync_started_s = time.monotonic()
            if len(self._syncing) == 1 and self._lone_syncs >= LONE_SYNCS:
                self._end_sync(syncer, syncer.sync_here())
            elif syncer.start():
                self._listen(syncer, self._loop)
            else:
                self._finish_sync(syncer)

    def _finish_sync(self, syncer: Syncer) -> None:
        self._end_sync(syncer, syncer.finish())

    def _end_sync(self, syncer: Syncer, cause: str | None) -> None:
        group, self._syncing = self._syncing, []
        is_lone = len(group) == 1 and not self._pending
        is_quick = time.monotonic() - self._sync_started_s < QUICK_SYNC_S
        self._lone_syncs = self._lone_syncs + 1 if is_lone and is_quick else 0
        if cause:
            # The kernel may have dropped pages that later commits depend on, and a second sync
            # would not report that.
            self._fatal_error = f"The disk failed to sync: {cause}. Fix that and restart rowq."
            self._fail_pending(self._fatal_error)
        if not syncer.is_running:
            self._listen(syncer, None)
        _resolve(group, self._fatal_error)
        if self._pending and self._loop:
            # Requests that are ready to run go first, so that their writes join this group.
            self._loop.call_soon(self._start_sync, syncer)

    def _fail_pending(self, failure: str, kind: type[StoreError] = StoreError) -> StoreError:
        try:
            self._database.rollback()
        except sqlite3.Error as error:
            # A later commit could include the writes that are being reported as failed.
            self._fatal_error = (
                self._fatal_error or f"The database cannot roll back: {error}. Restart rowq."
            )
        group, self._pending = self._pending, []
        _resolve(group, failure, kind)
        return kind(failure)


def _resolve(group: Group, failure: str | None, kind: type[StoreError] = StoreError) -> None:
    for waiter in group:
        if waiter.cancelled():
            continue
        if failure:
            waiter.set_exception(kind(failure))
        else:
            waiter.set_result(None)
