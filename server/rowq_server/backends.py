"""Opening the store that the server was asked to use."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click

from rowq.access.issued_keys import ReadRoot, fixed_root
from rowq.engine import SystemClock
from rowq.protocol.actions import CheckKmsKey
from rowq.store import Key, Store, StoreError, Table
from rowq.store.payloads import Payloads
from rowq.store.sqlite import SqliteStore
from rowq_server import key_roots
from rowq_server.payload_folder import FOLDER, PayloadFolder

LOCAL_ACCOUNT = "000000000000"
LOCAL_REGION = "us-east-1"


class Backend(NamedTuple):
    store: Store
    # Where the queues are kept, for the banner and for error messages.
    description: str
    read_root: ReadRoot
    payloads: Payloads
    account: str = LOCAL_ACCOUNT
    region: str = LOCAL_REGION
    stream_counts: bool = False
    check_kms_key: CheckKmsKey | None = None
    check_room: Callable[[], None] | None = None

    @property
    def payload_folder(self) -> PayloadFolder | None:
        return self.payloads if isinstance(self.payloads, PayloadFolder) else None


def on_sqlite(folder: Path) -> Backend:
    store = SqliteStore(folder)  # This comes first, because it locks the folder.
    try:
        (folder / FOLDER).mkdir(mode=0o700, exist_ok=True)  # A backup locks it.
    except OSError as error:
        raise StoreError(f"Cannot open the data folder {folder}: {error}") from error
    payloads = PayloadFolder(folder / FOLDER, SystemClock())
    description, read_root = str(folder.absolute()), key_roots.in_folder(folder)
    return Backend(store, description, read_root, payloads, check_room=store.check_room)


def in_memory() -> Backend:
    payloads = PayloadFolder(None, SystemClock())
    return Backend(SqliteStore(None), "memory only", fixed_root(secrets.token_hex()), payloads)


async def check_readable(backend: Backend) -> None:
    """Stop at start-up if a table or the bucket is missing, instead of failing a later request."""
    try:
        for table in Table:
            await backend.store.get(Key(table, "#probe", "#probe"))
        await backend.store.get_blob("#probe", start=0, end=1)
    except StoreError as error:
        can_create = backend.store.traits.shared and not backend.stream_counts
        hint = " (--create-tables creates what is missing)" if can_create else ""
        raise click.ClickException(f"Cannot read {backend.description}: {error}{hint}") from None
