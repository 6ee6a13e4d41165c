"""Flushing a file to the drive. Run as a program, this does so whenever its parent asks.

It imports nothing of rowq's, so that the program starts quickly and needs no search path.
"""

import errno
import os
import signal
import sys
from contextlib import suppress

ASK = b"?"
SYNCED = b"."

_NOT_SUPPORTED = (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY)


def flush(descriptor: int, *, data_only: bool = False) -> None:
    """Returns once the file would survive a power cut. `data_only` may leave out its times."""
    if not _flush_drive_cache(descriptor):
        (getattr(os, "fdatasync", os.fsync) if data_only else os.fsync)(descriptor)


def _flush_drive_cache(descriptor: int) -> bool:
    """On macOS, fsync leaves the data in the drive's cache. Returns whether this did the work."""
    if os.name != "posix":
        return False
    import fcntl

    if (full_sync := getattr(fcntl, "F_FULLFSYNC", None)) is None:
        return False
    try:
        fcntl.fcntl(descriptor, full_sync)
    except OSError as error:
        # Some file systems, such as network ones, have only fsync.
        if error.errno in _NOT_SUPPORTED:
            return False
        raise
    return True


def flush_data(descriptor: int) -> bytes:
    """Returns `SYNCED`, or the text of the error."""
    try:
        flush(descriptor, data_only=True)
    except OSError as error:
        return str(error).encode()
    return SYNCED


def serve(asks: int, answers: int, descriptor: int) -> None:
    """Answer requests until the store's end of the pipe closes, however that comes about."""
    with suppress(ConnectionError):
        while os.read(asks, 1):
            os.write(answers, flush_data(descriptor))


if __name__ == "__main__":
    # These reach a whole process group, while the server still has writes to finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    serve(sys.stdin.fileno(), sys.stdout.fileno(), int(sys.argv[1]))
