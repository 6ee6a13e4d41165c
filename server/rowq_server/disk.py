"""Making changes to a folder durable."""

import os
from pathlib import Path

from rowq.store.flush import flush


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        flush(descriptor)
    finally:
        os.close(descriptor)
