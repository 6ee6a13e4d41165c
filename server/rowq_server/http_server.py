"""Listening, and stopping without cutting short what is under way."""

import asyncio
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import click

from rowq_server.connection import Connection
from rowq_server.crowd import MAX_CONNECTIONS, Crowd
from rowq_server.exchange import Application

# How long a stop waits for requests that are under way.
GRACE_S = 5
_GRACE_STEP_S = 0.01


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        raise click.ClickException(f"Cannot listen on port {port} of {host}: {error}") from None
    # An answer may take several writes. Connections inherit this.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class HttpServer:
    def __init__(
        self,
        app: Application,
        *,
        on_start: Callable[[], object],
        on_stop: Callable[[], object] = lambda: None,
        max_connections: int = MAX_CONNECTIONS,
    ) -> None:
        self.crowd = Crowd(app, max_connections)
        self._on_start = on_start
        self._on_stop = on_stop
        self._stopping = asyncio.Event()
        self._is_hurried = False

    def stop(self) -> None:
        """Call this on the server's loop. A second call cuts short the requests under way."""
        self._is_hurried = self._stopping.is_set()
        self._stopping.set()

    async def serve_until_signalled(self, listener: socket.socket) -> None:
        with _on_signals(partial(asyncio.get_running_loop().call_soon_threadsafe, self.stop)):
            await self.serve(listener)

    async def serve(self, listener: socket.socket) -> None:
        accepting = await asyncio.get_running_loop().create_server(
            partial(Connection, self.crowd), sock=listener, backlog=MAX_CONNECTIONS
        )
        try:
            self._on_start()
            while not self._stopping.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), 1)
                self.tick()
        finally:
            accepting.close()
            self._on_stop()
            await self._finish()

    def tick(self) -> None:
        self.crowd.tick()

    async def _finish(self) -> None:
        crowd = self.crowd
        with suppress(TimeoutError):
            async with asyncio.timeout(GRACE_S):
                while (crowd.connections or crowd.workers) and not self._is_hurried:
                    for connection in list(crowd.connections):
                        connection.close_when_idle()
                    await asyncio.sleep(_GRACE_STEP_S)
        for connection in list(crowd.connections):
            connection.transport.abort()
        for worker in crowd.workers:
            worker.cancel()
        await asyncio.gather(*crowd.workers, return_exceptions=True)


@contextmanager
def _on_signals(call: Callable[[], object]) -> Iterator[None]:
    with ExitStack() as restoring:
        for number in (signal.SIGINT, signal.SIGTERM):
            restoring.callback(signal.signal, number, signal.signal(number, lambda *_: call()))
        yield
