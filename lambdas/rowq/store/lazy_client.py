"""Creates an AWS client on first use, because each client lengthens a cold start."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

# A boto3 session cannot safely create two clients at once.
_lock = threading.Lock()


class LazyClient(Generic[T]):
    def __init__(self, create: Callable[[], T]) -> None:
        self._create = create
        self.created: T | None = None

    def __call__(self) -> T:
        if self.created is None:
            with _lock:
                self.created = self.created or self._create()
        return self.created
