"""Runs coroutines on an event loop in a background thread."""

import asyncio
import logging
import os
import threading
import weakref
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from typing import TypeVar

from rowq.client.errors import ConfigurationError, Unavailable

T = TypeVar("T")

_CLOSED = "The client was closed during the call."

log = logging.getLogger(__name__)


class LoopThread:
    """Any thread may call `run`, even from another event loop.

    The background thread stops when this object is closed or garbage collected.
    """

    def __init__(self, on_close: Callable[[], Awaitable[None]] | None = None) -> None:
        self._loop = asyncio.new_event_loop()
        self._process = os.getpid()
        # This stops a call from being submitted while the loop is being stopped.
        self._lock = threading.Lock()
        self._thread = threading.Thread(
            target=_run, args=[self._loop, on_close], name="rowq-engine", daemon=True
        )
        self._thread.start()
        self._stop = weakref.finalize(self, self._loop.call_soon_threadsafe, self._loop.stop)
        self._stop.atexit = False

    def run(self, call: Callable[[], Awaitable[T]]) -> T:
        future = self._submit(call)
        try:
            return future.result()
        except CancelledError:
            raise Unavailable(_CLOSED) from None
        finally:
            # After Ctrl-C, a long poll that kept running would lease a message that nobody gets.
            future.cancel()

    async def run_async(self, call: Callable[[], Awaitable[T]]) -> T:
        try:
            return await asyncio.wrap_future(self._submit(call))
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            raise Unavailable(_CLOSED) from None

    def _submit(self, call: Callable[[], Awaitable[T]]) -> Future[T]:
        async def awaited() -> T:
            return await call()

        if os.getpid() != self._process:
            # A forked child has none of the threads, and would generate the same ids as its parent.
            raise ConfigurationError("A direct client does not survive a fork. Connect after it.")
        with self._lock:
            if not self._stop.alive:
                raise ConfigurationError("The client has been closed.")
            return asyncio.run_coroutine_threadsafe(awaited(), self._loop)

    def close(self) -> None:
        if os.getpid() == self._process:
            with self._lock:
                self._stop()
            self._thread.join()


def _run(loop: asyncio.AbstractEventLoop, on_close: Callable[[], Awaitable[None]] | None) -> None:
    async def shut_down() -> None:
        calls = asyncio.all_tasks() - {asyncio.current_task()}
        for call in calls:
            call.cancel()
        for outcome in await asyncio.gather(*calls, return_exceptions=True):
            if isinstance(outcome, Exception):
                log.error("A call failed while the client was closing", exc_info=outcome)
        if on_close:
            await on_close()

    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        loop.run_forever()
        runner.run(shut_down())
