"""Copying a data folder, which a server may be using."""

import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from rowq.store import NewerFormat, StoreError
from rowq.store.flush import flush, sync_folder
from rowq.store.payloads import DAYS
from rowq.store.sqlite.folder import DATABASE, FORMAT
from rowq_server.key_roots import ROOT_FILE
from rowq_server.payload_folder import FOLDER, SENT, erasure_paused


class Backup(NamedTuple):
    payloads: int
    size_bytes: int


def back_up(source: Path, target: Path) -> Backup:
    """Make `target` a data folder. It appears only once it is complete and on disk."""
    if not (source / DATABASE).is_file():
        raise StoreError(f"{source} is not a data folder: it has no {DATABASE}.")
    if target.exists():
        raise StoreError(f"{target} already exists. A backup needs a new folder.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", f"{target.name}.", target.parent) as name:
            draft = Path(name)
            # Every payload that the copied database points to then stays until it is copied too.
            with erasure_paused(source / FOLDER):
                _copy_database(source / DATABASE, draft / DATABASE)
                payloads = _copy_payloads(source / FOLDER, draft / FOLDER)
            if (source / ROOT_FILE).exists():
                shutil.copyfile(source / ROOT_FILE, draft / ROOT_FILE)
            size_bytes = _protect_and_sync(draft)
            draft.rename(target)
        sync_folder(target.parent)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"Cannot back up {source} to {target}: {error}") from error
    return Backup(payloads, size_bytes)


def _copy_database(source: Path, target: Path) -> None:
    # A connection that could write would checkpoint as it closed, without the server's erasure.
    with closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True)) as database:
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise NewerFormat(str(source), found, FORMAT)
        database.execute("VACUUM INTO ?", [str(target.absolute())])


def _copy_payloads(source: Path, target: Path) -> int:
    """The server moves a payload only to a longer lifetime, so going upwards misses none."""
    copies: dict[str, Path] = {}
    for folder in (*map(str, DAYS), SENT):
        (target / folder).mkdir(parents=True)
        for path in _files_in(source / folder):
            copy = target / folder / path.name
            if path.name in copies:
                copies[path.name] = copies[path.name].rename(copy)
                continue
            # A file that has just moved is found again in its new folder.
            with suppress(FileNotFoundError):
                shutil.copyfile(path, copy)
                if folder != SENT:
                    copies[path.name] = copy
    return len(copies)


def _files_in(folder: Path) -> list[Path]:
    return list(folder.iterdir()) if folder.exists() else []


def _protect_and_sync(folder: Path) -> int:
    """Returns the size of the files."""
    size_bytes = 0
    for path in folder.iterdir():
        if path.is_dir():
            size_bytes += _protect_and_sync(path)
            continue
        path.chmod(0o600)
        size_bytes += path.stat().st_size
        with path.open("rb") as file:
            flush(file.fileno())
    folder.chmod(0o700)
    sync_folder(folder)
    return size_bytes
