"""Waiting and concurrency, on asyncio. `rowq.client.sync.runtime` has the same names on threads."""

import asyncio
import inspect
import signal
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import IO, Any, Generic, Self, TypeVar, TypeVarTuple
from weakref import WeakKeyDictionary

from rowq.client import signals
from rowq.client.errors import InvalidRequest
from rowq.client.outcomes import Defer
from rowq.client.payloads import CHUNK_BYTES
from rowq.client.unawaited import call_checking_awaits

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

DEFAULT_CONCURRENCY = 10
MAX_THREADS = 256

_NOT_ASYNC = "rowq.aio.Worker runs async functions. For a plain function, use rowq.Worker."

Items = Iterable[T] | AsyncIterable[T]
Function = Callable[[T], Awaitable[object]]
Result = Awaitable[T]

Lock = asyncio.Lock
sleep = asyncio.sleep

_executors: WeakKeyDictionary[asyncio.AbstractEventLoop, ThreadPoolExecutor] = WeakKeyDictionary()


async def in_thread(function: Callable[[*Ts], T], *arguments: *Ts) -> T:
    """Handlers can fill the loop's own executor, and a heartbeat must not wait behind them."""
    if (loop := asyncio.get_running_loop()) not in _executors:
        _executors[loop] = ThreadPoolExecutor(MAX_THREADS, "rowq-aio")
    return await loop.run_in_executor(_executors[loop], function, *arguments)


def iterate(items: Items[T]) -> Any:
    return aiter(items) if isinstance(items, AsyncIterable) else iter(items)


async def run_to_end(
    work: Callable[[], Coroutine[Any, Any, None]], on_cancel: Callable[[], object]
) -> None:
    """If the caller is cancelled, call `on_cancel`, and wait for the work before raising."""
    task = asyncio.create_task(work())
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        on_cancel()
        await asyncio.wait([task])
        raise


async def run_all(function: Callable[[T], Coroutine[Any, Any, None]], items: list[T]) -> None:
    """Call `function` with every item at once. Raise the first error, once all have returned."""
    for result in await asyncio.gather(*map(function, items), return_exceptions=True):
        if result is not None:
            raise result


def on_signal(stop: Callable[[], object]) -> AbstractContextManager[None]:
    """A program that handles SIGTERM itself, as a web server does, keeps its signals."""
    is_free = signal.getsignal(signal.SIGTERM) in (signal.SIG_DFL, signals.stop_all)
    return signals.on_signal(stop) if is_free else nullcontext()


class Mailbox(Generic[T]):
    """A queue with one reader. Any thread or signal handler may put to it."""

    def __init__(self) -> None:
        self._items: deque[T] = deque()
        self._wake: Callable[[], object] | None = None

    def put(self, item: T) -> None:
        self._items.append(item)
        if wake := self._wake:
            self._wake = None
            wake()

    async def take(self, timeout_s: float | None = None) -> list[T]:
        """Wait up to `timeout_s` for an item, and return all that there are."""
        loop, arrived = asyncio.get_running_loop(), asyncio.Event()
        self._wake = lambda: loop.call_soon_threadsafe(arrived.set)
        try:
            if not self._items and timeout_s != 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(timeout_s):
                        await arrived.wait()
        finally:
            self._wake = None
        return [self._items.popleft() for _ in range(len(self._items))]


class Pool:
    """Runs functions concurrently. Leaving its block waits for them."""

    def __init__(self, size: int, name: str) -> None:
        self._name = name
        self._tasks: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks)

    def submit(self, function: Callable[..., Coroutine[Any, Any, None]], *arguments: Any) -> None:
        task = asyncio.create_task(function(*arguments), name=self._name)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


class Handler(Generic[T]):
    """A worker's function. A call that is cancelled has not failed, so it raises `Defer`."""

    def __init__(self, function: Function[T]) -> None:
        if not callable(function):
            raise InvalidRequest("A worker takes an async function, and then its queues.")
        # A lambda may well return a coroutine, so it is judged by its result.
        is_def = inspect.isfunction(function) and function.__name__ != "<lambda>"
        if is_def and not any(
            map(inspect.iscoroutinefunction, [function, inspect.unwrap(function)])
        ):
            raise InvalidRequest(_NOT_ASYNC)
        self._function = function
        self._calls: set[asyncio.Task[Any]] = set()
        self._cancelled = False

    async def call(self, message: T) -> object:
        task = asyncio.current_task()
        if self._cancelled or task is None:
            raise Defer(0)
        self._calls.add(task)
        try:
            return await call_checking_awaits(self._start, message)
        except asyncio.CancelledError:
            # The function may only have awaited something else that was cancelled.
            if not task.cancelling():
                raise
            task.uncancel()
            raise Defer(0) from None
        finally:
            self._calls.discard(task)

    def _start(self, message: T) -> Awaitable[object]:
        if not inspect.isawaitable(result := self._function(message)):
            # It could not have awaited a release, so deleting its message might lose it.
            raise TypeError(_NOT_ASYNC)
        return result

    def cancel(self) -> None:
        self._cancelled = True
        for task in self._calls:
            task.cancel()


class Stream:
    """A binary file that is read on a thread. Iterating yields chunks of up to 1 MiB."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while chunk := await self.read(CHUNK_BYTES):
            yield chunk

    async def read(self, size: int = -1) -> bytes:
        return await in_thread(self._file.read, size)

    async def close(self) -> None:
        await in_thread(self._file.close)


as_stream = Stream
