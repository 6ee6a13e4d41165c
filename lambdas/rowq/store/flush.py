"""Flushes a file to the drive. Run as a program, it flushes each time that its parent requests.

It imports nothing from rowq, so that the program starts quickly and needs no search path.
"""

import errno
import os
import signal
import sys
from contextlib import suppress

REQUEST = b"?"
SYNCED = b"."

_NOT_SUPPORTED = (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY)


def flush(descriptor: int, *, data_only: bool = False) -> None:
    """Return once the file would survive a power cut. `data_only` may skip its timestamps."""
    if not _flush_drive_cache(descriptor):
        (getattr(os, "fdatasync", os.fsync) if data_only else os.fsync)(descriptor)


def sync_folder(folder: os.PathLike[str]) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        flush(descriptor)
    finally:
        os.close(descriptor)


def _flush_drive_cache(descriptor: int) -> bool:
    """Use F_FULLFSYNC, since macOS's fsync stops at the drive's cache. False if unsupported."""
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


def serve(requests: int, responses: int, descriptor: int) -> None:
    """Flush once for each request, until the parent closes the pipe or exits."""
    with suppress(ConnectionError):
        while os.read(requests, 1):
            os.write(responses, flush_data(descriptor))


if __name__ == "__main__":
    # These signals go to the whole process group, and the server still has writes to finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    serve(sys.stdin.fileno(), sys.stdout.fileno(), int(sys.argv[1]))
