"""A small process that syncs one file whenever it is asked to. This file is its program too.

A thread would need the interpreter's lock before and after each sync, and on a fast disk those
hand-overs cost the event loop more than the sync itself takes.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress

_ASK = b"?"
_SYNCED = b"."


class Syncer:
    def __init__(self, descriptor: int) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, str(descriptor)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[descriptor],
        )
        assert self._process.stdin
        assert self._process.stdout
        self._asks, self._answers = self._process.stdin.fileno(), self._process.stdout.fileno()

    def fileno(self) -> int:
        """Readable once a sync has ended."""
        return self._answers

    def start(self) -> None:
        """Begin to sync all that has been written to the file."""
        with suppress(ConnectionError):  # `finish` says so
            os.write(self._asks, _ASK)

    def finish(self) -> str | None:
        """Call this once that sync has ended. Returns why it failed, if it did."""
        answer = os.read(self._answers, 1024)
        return None if answer == _SYNCED else answer.decode() or "the process that syncs has ended"

    def close(self) -> None:
        with self._process:  # closes the pipes, and waits
            self._process.kill()


def serve(asks: int, answers: int, descriptor: int) -> None:
    """Answer requests until the store's end of the pipe closes, however that comes about."""
    sync = getattr(os, "fdatasync", os.fsync)
    with suppress(ConnectionError):
        while os.read(asks, 1):
            answer = _SYNCED
            try:
                sync(descriptor)
            except OSError as error:
                answer = str(error).encode()
            os.write(answers, answer)


if __name__ == "__main__":
    # These reach a whole process group, while the server still has writes to finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    serve(sys.stdin.fileno(), sys.stdout.fileno(), int(sys.argv[1]))
