"""Exporting a queue's messages without receiving or deleting them."""

import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO

import rowq
from rowq.engine import MAX_PEEKED
from rowq.store.flush import flush
from rowq_cli.each_message import each_message
from rowq_cli.terminal import Failure, progress
from rowq_cli.transfer import payload_files, records


def export(
    queue: rowq.Queue,
    path: Path | None,
    *,
    state: str | None,
    pattern: str | None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Counter[rowq.State]:
    """Write to `path`, or to standard output if it is None. Return the count for each state."""
    expected = sum(queue.counts())
    found = each_message(queue, state, pattern, MAX_PEEKED, since=since, until=until)
    states: Counter[rowq.State] = Counter()
    payloads = None if _is_stream(path) else payload_files.folder_of(path)
    total = None if state or pattern or since or until else expected
    # Piped output may reach the terminal, where a progress bar would garble it.
    with (
        _writing(path) as file,
        progress("Exporting", total, hidden=_is_stream(path)) as on_progress,
    ):
        file.write(_line(records.header(queue.name)))
        for done, message in enumerate(found, 1):
            try:
                _save_payload(message, payloads)
            except rowq.MessageNotFound:  # It has been deleted since its page was read.
                continue
            file.write(_line(records.of(message, message.failures)))
            states[message.state] += 1
            on_progress(done)
        file.write(_line(records.trailer(states.total())))
    return states


def _line(record: object) -> bytes:
    return f"{json.dumps(record)}\n".encode()


def _save_payload(message: rowq.Peeked, folder: Path | None) -> None:
    try:
        path = payload_files.path_of(message.body, folder)
    except ValueError as problem:
        raise Failure(f"Cannot export {message.id}. {problem}") from None
    if path:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with message.open() as payload, _atomic_file(path) as file:
            shutil.copyfileobj(payload, file)


def _is_stream(path: Path | None) -> bool:
    """A pipe or device cannot be replaced atomically. Only the trailer shows it is complete."""
    return path is None or (path.exists() and not path.is_file())


@contextmanager
def _writing(path: Path | None) -> Iterator[IO[bytes]]:
    if path is None:
        yield sys.stdout.buffer
        return
    try:
        with path.open("wb") if _is_stream(path) else _atomic_file(path) as file:
            yield file
    except OSError as error:
        raise Failure(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def _atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """Write the file atomically, readable only by its owner."""
    path = path.resolve()
    descriptor, draft = tempfile.mkstemp(".partial", f"{path.name}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            flush(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
