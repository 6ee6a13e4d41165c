"""Shortening a cold start."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For loading what will stay. The collector is then never to look through it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
