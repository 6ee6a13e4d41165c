"""Shortening a cold start."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Wrap imports in this. Their objects live for ever, so scanning them only wastes time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
