"""A small process that syncs one file whenever it is asked to, and is replaced if it dies.

A thread would need the interpreter's lock before and after each sync, and on a fast disk those
hand-overs cost the event loop more than the sync itself takes.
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

    The kernel reports a failed write once to each opening of a file. A process that dies may take
    its report with it, so the sync that stands in for it uses the spare.
    """

    def __init__(self, descriptor: int, spare: int) -> None:
        self._descriptor = descriptor
        self._spare = spare
        self.is_running = False
        self._spawn()

    def fileno(self) -> int:
        """Readable once a sync has ended, or the process has. `start` may change it."""
        return self._answers

    def start(self) -> bool:
        """Begin to sync all that has been written. Returns False if `finish` will have to."""
        if not self.is_running:
            self.close()
            try:
                self._spawn()
            except OSError as error:
                log.warning("Cannot start a process to sync the database: %s", error)
                return False
        with suppress(ConnectionError):  # The process has died, which `finish` will find.
            os.write(self._asks, flush.ASK)
        return True

    def finish(self) -> str | None:
        """Call this once that sync has ended. Returns why it failed, if it did."""
        answer = os.read(self._answers, 1024) if self.is_running else b""
        if not answer:
            if self.is_running:
                log.warning("The process that syncs the database has ended, and will be replaced.")
            self.is_running = False
            answer = flush.flush_data(self._spare)
        return None if answer == flush.SYNCED else answer.decode()

    def close(self) -> None:
        with self._process:  # closes the pipes, and waits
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
        self._asks, self._answers = self._process.stdin.fileno(), self._process.stdout.fileno()
        self.is_running = True
