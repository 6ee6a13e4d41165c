"""uvicorn's configuration, and a stop that lets requests in progress finish."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from functools import partial
from typing import cast

import uvicorn

from rowq_server.http.asgi import AsgiAdapter
from rowq_server.http.guard import Guard
from rowq_server.http.handler import Handler

MAX_CONNECTIONS = 4_096
# This is longer than SDKs keep an idle connection, so that none reuses one just as it closes.
KEEP_ALIVE_S = 75
# How long a stop waits for requests in progress.
GRACE_S = 5
_IDLE_CHECK_S = 0.25


class HttpServer(uvicorn.Server):
    def __init__(
        self,
        handler: Handler,
        *,
        on_start: Callable[[], object],
        on_stop: Callable[[], object] = lambda: None,
        max_connections: int = MAX_CONNECTIONS,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.connections: set[Guard] = set()
        self._on_start = on_start
        self._on_stop = on_stop
        config = uvicorn.Config(
            AsgiAdapter(handler),
            http=cast(type[Guard], partial(Guard, self.connections, max_connections)),
            ssl_context_factory=(lambda *_: tls) if tls else None,
            backlog=MAX_CONNECTIONS,
            timeout_keep_alive=KEEP_ALIVE_S,
            timeout_graceful_shutdown=GRACE_S,
            # A queue policy can require TLS, so a client's X-Forwarded-Proto must not be believed.
            proxy_headers=False,
            server_header=False,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            workers=1,
        )
        super().__init__(config)

    def stop(self) -> None:
        """Stop serving, from any thread. A second call cuts short the requests in progress."""
        self.force_exit = self.should_exit
        self.should_exit = True

    def handle_exit(self, sig: int, frame: object) -> None:
        # uvicorn's own handler raises the signal again, killing the process with its store open.
        self.stop()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._on_stop()
        closing = asyncio.create_task(super().shutdown(sockets))
        while (await asyncio.wait([closing], timeout=_IDLE_CHECK_S))[1]:
            # Closing a TLS connection waits for the client's reply, which an idle SDK never sends.
            for guard in list(self.connections):
                if self.force_exit or (self.config.ssl and not guard.has_open_request):
                    guard.abort()
        for guard in list(self.connections):
            guard.abort()
        for task in self.server_state.tasks:
            task.cancel()
        await asyncio.gather(closing, *self.server_state.tasks)
