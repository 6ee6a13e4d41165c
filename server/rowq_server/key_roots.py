"""The root secret from which a server without a stack derives the access keys that it issues."""

import os
import secrets
from pathlib import Path

import click

from rowq.access.issued_keys import MIN_ROOT_CHARACTERS, ReadRoot, fixed_root
from rowq.engine import UnsupportedOperation
from rowq.store.flush import flush, sync_folder

ROOT_FILE = "key-root"


def in_folder(folder: Path) -> ReadRoot:
    """Keep the secret in a file of its own, so that a copy of the database does not reveal it."""
    path = folder / ROOT_FILE
    try:
        if not path.exists():
            _create(path)
        return _checked(path.read_text().strip(), str(path))
    except (OSError, UnicodeError) as error:
        raise click.ClickException(f"Cannot use {path}: {error}") from None


def in_environment() -> ReadRoot:
    """Servers that share tables must share the secret too, so it is never generated here."""
    if (root := os.environ.get("ROWQ_KEY_ROOT")) is not None:
        return _checked(root, "ROWQ_KEY_ROOT")

    async def raise_not_configured() -> str:
        raise UnsupportedOperation(
            "To use issued keys or webhooks on DynamoDB, start the server with ROWQ_KEY_ROOT set "
            f"to a secret of {MIN_ROOT_CHARACTERS} or more characters."
        )

    return raise_not_configured


def _create(path: Path) -> None:
    temporary = path.with_suffix(".new")
    temporary.touch(mode=0o600)
    with temporary.open("w") as file:
        file.write(secrets.token_hex())
        file.flush()
        flush(file.fileno())
    temporary.replace(path)
    sync_folder(path.parent)


def _checked(root: str, source: str) -> ReadRoot:
    if len(root) < MIN_ROOT_CHARACTERS or not root.isprintable():
        raise click.ClickException(
            f"{source} must hold {MIN_ROOT_CHARACTERS} or more printable characters."
        )
    return fixed_root(root)
