"""Large payloads as files, in one folder for each retention period, and signed links to them."""

import asyncio
import fcntl
import hashlib
import heapq
import hmac
import os
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import IO

from rowq.engine import Clock
from rowq.store import StoreError
from rowq.store.flush import flush, sync_folder
from rowq.store.payloads import DAYS, LINK_S, PREFIX, UNSENT_DAYS, Link, Payload

# The name of this folder inside a data folder.
FOLDER = "payloads"
DAY_S = 86_400
SWEEP_INTERVAL_S = 3_600
# This folder holds an empty marker file, named for its queue, for each payload that has been sent.
SENT = "sent"
# Whatever deletes a payload shares this lock of the folder. A backup holds the lock alone.
_UNLESS_PAUSED = fcntl.LOCK_SH | fcntl.LOCK_NB


class PayloadMismatch(Exception):
    """An upload does not have the size or the checksum that was announced."""


class PayloadFolder:
    """If `path` is None, a temporary folder is created on first use."""

    bucket = "rowq-local"

    def __init__(self, path: Path | None, clock: Clock) -> None:
        self._path = path
        self._clock = clock
        self._is_temporary = path is None
        # The secret is not stored, so a restart invalidates every link.
        self._secret = secrets.token_bytes()
        self._next_sweep_s = 0

    async def upload_link(self, payload: Payload, origin: str) -> Link:
        return Link(self._url("PUT", payload, origin), {"content-length": str(payload.size_bytes)})

    async def download_link(self, payload: Payload, origin: str) -> Link:
        return Link(self._url("GET", payload, origin), {})

    def is_valid_link(self, method: str, payload: Payload, query: str) -> bool:
        expires = query.removeprefix("expires=").partition("&")[0]
        expected = self._query(method, payload, expires)
        is_signed = query.isascii() and hmac.compare_digest(query, expected)
        return is_signed and self._now_s() <= int(expires)

    async def keep(self, payload: Payload, days: int) -> bool:
        try:
            if (path := self._find(payload)) is None:
                return False
            if int(path.parent.name) < days:
                path = self._move(path, payload, days)
            self._sent_marker(payload).touch(mode=0o600)
            # Sync even if a concurrent call moved the file, because its sync may not have finished.
            for folder in (self._root / SENT, path.parent):
                await asyncio.to_thread(sync_folder, folder)
        except OSError as error:
            raise StoreError(f"Cannot keep a payload: {error}") from error
        return True

    async def list(self, *, after: str, limit: int) -> Sequence[str]:
        if not (self._path and self._path.exists()):
            return []
        names = await asyncio.to_thread(os.listdir, self._root / SENT)
        keys = (PREFIX + name.replace("+", "/") for name in names)
        return heapq.nsmallest(limit, (key for key in keys if key > after))

    async def erase(self, payload: Payload) -> None:
        """During a backup the payload stays listed, so a later round of erasure finds it again."""
        try:
            with suppress(BlockingIOError), _locked(self._root, _UNLESS_PAUSED):
                while path := self._find(payload):
                    await asyncio.to_thread(path.unlink, missing_ok=True)
                self._sent_marker(payload).unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"Cannot erase a payload: {error}") from error

    async def store(self, payload: Payload, chunks: AsyncIterator[bytes]) -> None:
        """Return once the payload is safely on disk. A failed upload leaves no file behind."""
        digest, size_bytes = hashlib.sha256(), 0

        def write(chunk: bytes) -> None:
            digest.update(chunk)
            draft.write(chunk)

        with tempfile.NamedTemporaryFile(dir=self._root / "drafts", delete=False) as draft:
            path = Path(draft.name)
            try:
                async for chunk in chunks:
                    if (size_bytes := size_bytes + len(chunk)) > payload.size_bytes:
                        raise PayloadMismatch
                    await asyncio.to_thread(write, chunk)
                if (size_bytes, digest.hexdigest()) != (payload.size_bytes, payload.sha256):
                    raise PayloadMismatch
                draft.flush()
                await asyncio.to_thread(flush, draft.fileno())
                placed = self._find(payload) or self._move(path, payload, UNSENT_DAYS)
                await asyncio.to_thread(sync_folder, placed.parent)
            finally:
                await asyncio.to_thread(path.unlink, missing_ok=True)

    def open(self, payload: Payload) -> IO[bytes] | None:
        path = self._find(payload)
        return path.open("rb") if path else None

    async def run_maintenance(self) -> None:
        now_s = self._now_s()
        if now_s >= self._next_sweep_s and self._path and self._path.exists():
            self._next_sweep_s = now_s + SWEEP_INTERVAL_S
            with suppress(BlockingIOError), _locked(self._root, _UNLESS_PAUSED):
                await asyncio.to_thread(_delete_expired, self._root, now_s)

    def close(self) -> None:
        if self._is_temporary and self._path:
            shutil.rmtree(self._path)

    @cached_property
    def _root(self) -> Path:
        root = self._path = self._path or Path(tempfile.mkdtemp(prefix="rowq-payloads-"))
        # Any drafts are uploads that were in progress when an earlier server died.
        shutil.rmtree(root / "drafts", ignore_errors=True)
        for folder in (root, root / "drafts", root / SENT, *(root / str(days) for days in DAYS)):
            folder.mkdir(mode=0o700, exist_ok=True)
        for folder in (root, root.parent):
            sync_folder(folder)
        return root

    def _sent_marker(self, payload: Payload) -> Path:
        return self._root / SENT / f"{payload.queue}+{payload.name}"

    def _find(self, payload: Payload) -> Path | None:
        paths = (self._root / str(days) / payload.name for days in reversed(DAYS))
        return next((path for path in paths if path.exists()), None)

    def _move(self, path: Path, payload: Payload, days: int) -> Path:
        """Rename on the event loop, so that `_find` never misses a file that is being moved."""
        return path.rename(self._root / str(days) / payload.name)

    def _url(self, method: str, payload: Payload, origin: str) -> str:
        return f"{origin}/{payload.key}?{self._query(method, payload, str(self._now_s() + LINK_S))}"

    def _query(self, method: str, payload: Payload, expires: str) -> str:
        signed = f"{method} {payload.key} {expires}".encode(errors="replace")
        return f"expires={expires}&signature={hmac.digest(self._secret, signed, 'sha256').hex()}"

    def _now_s(self) -> int:
        return self._clock.now_ms() // 1000


@contextmanager
def erasure_paused(root: Path) -> Iterator[None]:
    """Keep a server in any process from deleting payloads."""
    # A server creates the folder as it starts, so without the folder no server is running.
    with _locked(root, fcntl.LOCK_EX) if root.exists() else nullcontext():
        yield


@contextmanager
def _locked(folder: Path, operation: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)


def _delete_expired(root: Path, now_s: int) -> None:
    for days in DAYS:
        for path in (root / str(days)).glob("[0-9]*-*"):
            if int(path.name.partition("-")[0]) + days * DAY_S < now_s:
                path.unlink(missing_ok=True)
                for marker in (root / SENT).glob(f"*+{path.name}"):
                    marker.unlink(missing_ok=True)
