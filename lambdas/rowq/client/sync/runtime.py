"""Waiting and concurrency, on threads. `rowq.client.aio.runtime` has the same names on asyncio."""

import inspect
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Annotated, Generic, TypeVar, TypeVarTuple

from rowq.client import signals
from rowq.client.errors import InvalidRequest

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

DEFAULT_CONCURRENCY = 1

Items = Iterable[T]
Function = Callable[[T], object]
Result = Annotated[T, "returned at once"]
Stream = IO[bytes]

Lock = threading.Lock
Pool = ThreadPoolExecutor
sleep = time.sleep
iterate = iter
on_signal = signals.on_signal


def in_thread(function: Callable[[*Ts], T], *arguments: *Ts) -> T:
    """The caller's own thread may block."""
    return function(*arguments)


def run_to_end(work: Callable[[], None], on_cancel: Callable[[], object]) -> None:
    """Nothing cancels a thread."""
    work()


def run_all(function: Callable[[T], None], items: list[T]) -> None:
    """Call `function` with every item at once. Raise the first error, once all have returned."""
    with ThreadPoolExecutor(len(items), "rowq-request") as pool:
        others = pool.map(function, items[1:])
        function(items[0])
        list(others)


def as_stream(file: IO[bytes]) -> Stream:
    return file


class Mailbox(Generic[T]):
    """A queue with one reader. Any thread or signal handler may put to it."""

    def __init__(self) -> None:
        self._items: SimpleQueue[T] = SimpleQueue()

    def put(self, item: T) -> None:
        self._items.put(item)

    def take(self, timeout_s: float | None = None) -> list[T]:
        """Wait up to `timeout_s` for an item, and return all that there are."""
        taken = []
        with suppress(Empty):
            taken.append(self._items.get(timeout=timeout_s))
        return taken + [self._items.get() for _ in range(self._items.qsize())]


class Handler(Generic[T]):
    """A worker's function."""

    def __init__(self, function: Function[T]) -> None:
        if not callable(function):
            raise InvalidRequest("A worker takes a plain function, and then its queues.")
        if inspect.iscoroutinefunction(function):
            raise InvalidRequest(
                "rowq.Worker runs plain functions. For an async function, use rowq.aio.Worker with "
                "a queue from rowq.aio.connect(), or the command `rowq worker`."
            )
        self.call = function

    def cancel(self) -> None:
        """Nothing cancels a thread."""
