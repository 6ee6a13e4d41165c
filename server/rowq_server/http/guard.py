"""Limits that uvicorn lacks, checked before it is given a connection's bytes.

uvicorn's httptools protocol buffers headers and pipelined requests without limit, and loses the
body of a request that offers HTTP/2. Its h11 protocol does neither, but is much slower.
"""

import asyncio
import re
from contextlib import suppress
from http import HTTPStatus
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from rowq_server.http.transport import JoiningTransport

MAX_HEAD_BYTES = 64 * 1024
MAX_HEADERS = 200
# A client that is still sending would lose the error response if its connection closed at once.
LINGER_S = 2

_HEAD_TOO_LARGE = (
    f"A request has at most {MAX_HEADERS} headers, of {MAX_HEAD_BYTES} bytes with its URL."
)
_NOT_HTTP = "The request is not valid HTTP/1.1."
_UPGRADE_HEADER = re.compile(rb"\r\nupgrade:[^\r]*", re.IGNORECASE)


class Guard(asyncio.Protocol):
    """One connection. It finds where requests begin and end, and leaves the rest to uvicorn."""

    def __init__(self, connections: set["Guard"], max_connections: int, **options: Any) -> None:
        # The application clears this once it has responded.
        self.has_open_request = False
        # The application sets this while it sends a response.
        self.is_responding = False
        # Once this is set, input is ignored and uvicorn writes nothing more.
        self.is_abandoned = False
        self.header_count = 0
        self._connections = connections
        self._max_connections = max_connections
        # uvicorn copies `app_state` into each request's scope, where the application finds it.
        options["app_state"] = {"guard": self}
        self._uvicorn = HttpToolsProtocol(**options)
        self._parser = self._new_parser()
        self._head_bytes = self._field_count = 0
        # Input is held back until it completes the headers, a part of the body, or the request.
        self._held = bytearray()
        self._can_forward = False
        self._is_in_request = False
        self._held_starts_request = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.output = JoiningTransport(self.transport)
        self._connections.add(self)
        self._uvicorn.connection_made(cast(asyncio.Transport, self.output))
        if len(self._connections) > self._max_connections * 9 // 8:
            self.transport.abort()  # Even an error response occupies a file descriptor for a while.
        elif len(self._connections) > self._max_connections:
            reason = f"The server has its {self._max_connections} connections open. Try again."
            self._reject(HTTPStatus.SERVICE_UNAVAILABLE, reason)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.discard(self)
        self._abandon(exc)
        # The parser refers back to the guard, so its buffers would wait for the garbage collector.
        del self._parser

    def abort(self) -> None:
        self._abandon(ConnectionAbortedError())
        self.transport.abort()

    def pause_writing(self) -> None:
        self._uvicorn.pause_writing()

    def resume_writing(self) -> None:
        self._uvicorn.resume_writing()

    def data_received(self, data: bytes) -> None:
        if self.is_abandoned:
            return
        self._held += data
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            self._decline_upgrade()
        except httptools.HttpParserError:
            self._reject(HTTPStatus.BAD_REQUEST, _NOT_HTTP)
        if self._can_forward and not self.is_abandoned:
            data, self._held, self._can_forward = bytes(self._held), bytearray(), False
            self._held_starts_request = not self._is_in_request
            self._uvicorn.data_received(data)
        elif len(self._held) > MAX_HEAD_BYTES:
            self._reject(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, _HEAD_TOO_LARGE)

    # The parser calls the methods whose names begin with "on_".

    def on_message_begin(self) -> None:
        if self.has_open_request:
            self._reject(HTTPStatus.BAD_REQUEST, "Wait for each response before the next request.")
        self._is_in_request = True
        self._head_bytes = self._field_count = 0

    def on_url(self, url: bytes) -> None:
        self._head_bytes += len(url)

    def on_header(self, name: bytes, value: bytes) -> None:
        self._head_bytes += len(name) + len(value)
        self._field_count += 1

    def on_headers_complete(self) -> None:
        if self._head_bytes > MAX_HEAD_BYTES or self._field_count > MAX_HEADERS:
            self._reject(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, _HEAD_TOO_LARGE)
        self.header_count = self._field_count
        self.has_open_request = self._can_forward = True

    def on_body(self, body: bytes) -> None:
        self._can_forward = True

    def on_message_complete(self) -> None:
        self._is_in_request, self._can_forward = False, True

    def _new_parser(self) -> httptools.HttpRequestParser:
        parser = httptools.HttpRequestParser(self)
        # As in uvicorn, whatever follows a request with "Connection: close" is ignored.
        parser.set_dangerous_leniencies(lenient_data_after_close=True)
        return parser

    def _decline_upgrade(self) -> None:
        """Parse the request again without its Upgrade header, which Java and curl may send."""
        head, separator, body = bytes(self._held).partition(b"\r\n\r\n")
        head, removed = _UPGRADE_HEADER.subn(b"", head)
        if self._parser.get_method() == b"CONNECT":
            self._reject(HTTPStatus.METHOD_NOT_ALLOWED, "This server is not a proxy.")
        elif not (removed and self._held_starts_request):
            self._reject(HTTPStatus.BAD_REQUEST, _NOT_HTTP)
        else:
            self._parser, self._held = self._new_parser(), bytearray()
            self.has_open_request = self._can_forward = False
            self.data_received(head + separator + body)

    def _abandon(self, cause: Exception | None) -> None:
        """Tell uvicorn that the client has gone. It closes the socket only if there is no cause."""
        self.is_abandoned = True
        self._held.clear()
        self._uvicorn.connection_lost(cause)

    def _reject(self, status: HTTPStatus, reason: str) -> None:
        """Send an error response, ignore further input, and close the connection soon after."""
        if self.is_abandoned:
            return
        self._abandon(ConnectionAbortedError(reason))
        if self.transport.is_closing():
            return
        if not self.is_responding:
            self.transport.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: text/plain\r\n"
                f"content-length: {len(reason)}\r\nconnection: close\r\n\r\n{reason}".encode()
            )
        if self.transport.can_write_eof():
            with suppress(OSError):  # The client may have disconnected already.
                self.transport.write_eof()
        self.transport.resume_reading()
        asyncio.get_running_loop().call_later(LINGER_S, self.transport.abort)
