"""The ASGI application through which uvicorn calls a handler."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from rowq.protocol import Request, Response
from rowq_server.http.guard import Guard
from rowq_server.http.handler import (
    FILE_CHUNK_BYTES,
    BufferedBodies,
    FileResponse,
    Handler,
    Incoming,
    Receive,
)

# The most that responses may occupy in memory while they wait for their clients to read them.
MAX_UNREAD_BYTES = 128 * 1024**2
# A larger body is sent in chunks, because uvicorn waits for a slow client only between writes.
WRITE_BYTES = 64 * 1024

Send = Callable[[Any], Awaitable[None]]

log = logging.getLogger(__name__)


class AsgiAdapter:
    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self._bodies = BufferedBodies()
        # The size of each response that is being sent, oldest first.
        self._unread: dict[Guard, int] = {}

    async def __call__(self, scope: Mapping[str, Any], receive: Receive, send: Send) -> None:
        guard: Guard = scope["state"]["guard"]
        incoming = Incoming(_request_from(scope, guard.header_count), receive, self._bodies)
        try:
            response = await self._handler(incoming)
        except Exception:
            log.exception("A request failed")
            response = Response(500, {}, b"The server's log says what failed.")
        finally:
            incoming.release_body()
        try:
            if isinstance(response, FileResponse):
                self._count_as_unread(guard, FILE_CHUNK_BYTES)
                with response.file:
                    await _send_file(send, response, guard)
            else:
                self._count_as_unread(guard, len(response.body))
                guard.output.holds_next_write = bool(response.body) and scope["method"] != "HEAD"
                await _send_headers(send, response, len(response.body), guard)
                await _send_body(send, response.body, guard, is_last=True)
        finally:
            self._unread.pop(guard, None)
        guard.has_open_request = guard.is_responding = False

    def _count_as_unread(self, guard: Guard, size_bytes: int) -> None:
        """Make room for a response by disconnecting the clients that have been reading longest."""
        self._unread[guard] = size_bytes
        while len(self._unread) > 1 and sum(self._unread.values()) > MAX_UNREAD_BYTES:
            slowest = next(iter(self._unread))
            slowest.abort()
            del self._unread[slowest]


def _request_from(scope: Mapping[str, Any], header_count: int) -> Request:
    headers: dict[str, str] = {}
    # uvicorn appends a chunked body's trailers to the headers, and they must not count as headers.
    for raw_name, raw_value in scope["headers"][:header_count]:
        name, value = raw_name.decode(), raw_value.decode(errors="replace")
        headers[name] = f"{headers[name]},{value}" if name in headers else value
    query = scope["query_string"].decode(errors="surrogateescape")
    return Request(
        scope["method"], scope["raw_path"].decode(), query, headers, b"", scope["scheme"]
    )


async def _send_headers(
    send: Send, response: Response | FileResponse, size_bytes: int, guard: Guard
) -> None:
    headers = [(name.encode(), value.encode()) for name, value in response.headers.items()]
    headers.append((b"content-length", b"%d" % size_bytes))
    guard.is_responding = True
    await send({"type": "http.response.start", "status": response.status, "headers": headers})


async def _send_body(send: Send, body: bytes, guard: Guard, *, is_last: bool) -> None:
    for start in range(0, len(body) or 1, WRITE_BYTES):
        if guard.transport.is_closing():
            guard.abort()
            return
        end = start + WRITE_BYTES
        has_more = end < len(body) or not is_last
        await send({"type": "http.response.body", "body": body[start:end], "more_body": has_more})


async def _send_file(send: Send, response: FileResponse, guard: Guard) -> None:
    left_bytes = response.size_bytes
    await _send_headers(send, response, left_bytes, guard)
    if not left_bytes:
        await _send_body(send, b"", guard, is_last=True)
    while left_bytes and not guard.is_abandoned:
        chunk = await asyncio.to_thread(response.file.read, min(left_bytes, FILE_CHUNK_BYTES))
        if not chunk:
            raise EOFError(f"{response.file.name} was cut short while it was being sent.")
        left_bytes -= len(chunk)
        await _send_body(send, chunk, guard, is_last=not left_bytes)
