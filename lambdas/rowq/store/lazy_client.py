"""Clients of AWS that are made when first used: each lengthens a cold start, and few are needed."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")

# A boto3 session may make only one client at a time.
_making = threading.Lock()


class LazyClient(Generic[T]):
    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self.made: T | None = None

    def __call__(self) -> T:
        if self.made is None:
            with _making:
                self.made = self.made or self._make()
        return self.made
