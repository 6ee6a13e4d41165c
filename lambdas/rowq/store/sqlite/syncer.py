"""Syncs a file from a child process, which is restarted if it dies.

A thread would need the GIL before and after each sync. On a fast disk, passing the GIL back and
forth costs the event loop more time than the sync takes.
"""

import logging
import os
import subprocess
import sys
from contextlib import suppress

from rowq.store import flush

log = logging.getLogger(__name__)


class Syncer:
    """`descriptor` and `spare` are the same file, opened twice.

    The kernel reports a failed write only once for each time that a file was opened. A child that
    dies may have consumed that report, so the sync that replaces its work uses `spare`.
    """

    def __init__(self, descriptor: int, spare: int) -> None:
        self._descriptor = descriptor
        self._spare = spare
        self.is_running = False
        self._spawn()

    def fileno(self) -> int:
        """Becomes readable when a sync ends or the child dies. `start` may change it."""
        return self._responses

    def start(self) -> bool:
        """Start a sync. Return False if the child cannot start, in which case `finish` syncs."""
        if not self.is_running:
            self.close()
            try:
                self._spawn()
            except OSError as error:
                log.warning("Cannot start a process to sync the database: %s", error)
                return False
        # If the child has died, `finish` notices and does the sync itself.
        with suppress(ConnectionError):
            os.write(self._requests, flush.REQUEST)
        return True

    def finish(self) -> str | None:
        """Call this when the sync has ended. Return its error message, or None if it succeeded."""
        response = os.read(self._responses, 1024) if self.is_running else b""
        if not response:
            if self.is_running:
                log.warning("The process that syncs the database has ended, and will be replaced.")
            self.is_running = False
            response = flush.flush_data(self._spare)
        return _error_in(response)

    def sync_here(self) -> str | None:
        """Sync without the child, while it has no sync running. Returns what `finish` does."""
        return _error_in(flush.flush_data(self._spare))

    def close(self) -> None:
        # Leaving the block closes the pipes and waits for the child.
        with self._process:
            self._process.kill()

    def _spawn(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", flush.__file__, str(self._descriptor)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[self._descriptor],
        )
        assert self._process.stdin
        assert self._process.stdout
        self._requests = self._process.stdin.fileno()
        self._responses = self._process.stdout.fileno()
        self.is_running = True


def _error_in(response: bytes) -> str | None:
    return None if response == flush.SYNCED else response.decode()
