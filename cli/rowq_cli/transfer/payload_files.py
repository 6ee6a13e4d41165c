"""An export's large payloads, stored in a folder beside it and named by their checksums.

A payload pointer is valid only for its own message, so an import uploads the bytes again.
"""

import hashlib
from pathlib import Path

from rowq.store.payloads import Payload


def folder_of(export: Path | None) -> Path | None:
    return export and export.with_name(f"{export.name}.payloads")


def path_of(body: str, folder: Path | None) -> Path | None:
    """Return None if the body is not a rowq payload. Raise ValueError if there is no folder."""
    if (payload := Payload.in_body(body)) is None:
        return None
    if folder is None:
        raise ValueError("It has a large payload, which only an export in a named file can carry.")
    return folder / payload.sha256


def check(path: Path) -> None:
    try:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ValueError(f"Cannot read its payload, {path}: {error.strerror}.") from None
    if digest != path.name:
        raise ValueError(f"Its payload, {path}, does not match its checksum.")
