"""Group commit: concurrent writes share a transaction, and one sync of the disk."""

import asyncio
import os
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import suppress

from rowq.store.errors import DiskFull, StoreError
from rowq.store.sqlite.syncer import Syncer

# The writes of one transaction. Each has its own future, so that it may be cancelled alone.
Group = list[asyncio.Future[None]]


class Commits:
    """While one group of writes is being synced, the next gathers."""

    def __init__(
        self,
        database: sqlite3.Connection,
        syncer: Syncer | None,
        on_rollback: Callable[[], None],
        after_commit: Callable[[], None],
    ) -> None:
        """`after_commit` runs while no transaction is open, and must not raise."""
        self._after_commit = after_commit
        self._on_rollback = on_rollback
        self._database = database
        self._syncer = syncer
        self._gathering: Group = []
        self._syncing: Group = []
        self._changes_committed = database.total_changes
        self._refusal: str | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        # The loop that is waiting for the syncer's answers.
        self._listener: asyncio.AbstractEventLoop | None = None

    def begin(self) -> None:
        """Call before changing anything, and `durable` after, with no await between."""
        if self._refusal:
            raise StoreError(self._refusal)
        if not self._database.in_transaction:
            self._database.execute("BEGIN")

    def durable(self) -> Awaitable[None]:
        """Done once all that has been written so far is on disk."""
        if not (self._gathering or self._syncing):
            if not self._syncer or self._database.total_changes == self._changes_committed:
                self._commit()
                return _at_once()
            self._loop = asyncio.get_running_loop()
            self._loop.call_soon(self._start_sync, self._syncer)
        waiter: asyncio.Future[None] = asyncio.Future(loop=self._loop)
        self._gathering.append(waiter)
        return waiter

    def abandon(self, error: sqlite3.Error) -> StoreError:
        """Fail the whole group: after an error, SQLite may have rolled back any of it."""
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            return self._fail_gathering("The server's disk is full. Free some space.", DiskFull)
        return self._fail_gathering(f"The database failed: {error}.")

    def close(self) -> None:
        """Settle the writes that are under way, and refuse any more."""
        if self._syncer:
            self._loop = None
            self._listen(self._syncer, None)
            self._start_sync(self._syncer)
            while self._syncing:
                os.set_blocking(self._syncer.fileno(), True)  # The event loop has changed this.
                self._finish_sync(self._syncer)
                self._start_sync(self._syncer)
        self._refusal = "The store is closed."

    def _commit(self) -> None:
        try:
            self._database.commit()
            self._after_commit()
            # At once, so that reads share the transaction's locks rather than each take their own.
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
        if self._syncing or not self._gathering:
            return
        with suppress(StoreError):  # the group has been told
            self._commit()
            self._syncing, self._gathering = self._gathering, []
            if syncer.start():
                self._listen(syncer, self._loop)
            else:
                self._finish_sync(syncer)

    def _finish_sync(self, syncer: Syncer) -> None:
        group, self._syncing = self._syncing, []
        if cause := syncer.finish():
            # The kernel may have dropped pages that every later commit builds on, and a second
            # sync would not say so.
            self._refusal = f"The disk failed to sync: {cause}. Fix that and restart rowq."
            self._fail_gathering(self._refusal)
        if not syncer.is_running:
            self._listen(syncer, None)
        _answer(group, self._refusal)
        if self._gathering and self._loop:
            # After the requests that are ready to run, so that their writes join in.
            self._loop.call_soon(self._start_sync, syncer)

    def _fail_gathering(self, failure: str, kind: type[StoreError] = StoreError) -> StoreError:
        try:
            self._database.rollback()
        except sqlite3.Error as error:
            # A later commit could include the writes that are being reported as failed.
            self._refusal = (
                self._refusal or f"The database cannot roll back: {error}. Restart rowq."
            )
        self._on_rollback()
        group, self._gathering = self._gathering, []
        _answer(group, failure, kind)
        return kind(failure)


async def _at_once() -> None:
    pass


def _answer(group: Group, failure: str | None, kind: type[StoreError] = StoreError) -> None:
    for waiter in group:
        if waiter.cancelled():
            continue
        if failure:
            waiter.set_exception(kind(failure))
        else:
            waiter.set_result(None)
