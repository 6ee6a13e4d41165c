"""What a request handler is given, and what it returns."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from rowq.protocol import MAX_REQUEST_BYTES, TOO_LARGE, Failure, Request, Response

# The most that the request bodies of all connections may occupy in memory.
MAX_BUFFERED_BYTES = 128 * 1024**2
# A body this small is always accepted, so that large sends cannot block receives and deletes.
SMALL_BODY_BYTES = 16 * 1024
# Payloads are read from and written to their files in chunks of this size.
FILE_CHUNK_BYTES = 1024**2

_BUSY = Failure(
    "ServiceUnavailable",
    f"The server is holding {MAX_BUFFERED_BYTES} bytes of requests. Try again.",
)
_DISCONNECTED = Failure("ServiceUnavailable", "The client has disconnected.")

Receive = Callable[[], Awaitable[Mapping[str, Any]]]


@dataclass
class BufferedBodies:
    """The size of the request bodies that one server has in memory."""

    total_bytes: int = 0


class Incoming:
    """A request whose headers have arrived. The handler decides whether to read its body."""

    def __init__(self, request: Request, receive: Receive, bodies: BufferedBodies) -> None:
        self.request = request
        self._receive = receive
        self._bodies = bodies
        self._buffered_bytes = 0
        self._has_more = True
        self._is_disconnected = False

    async def read(self) -> bytes:
        """Return the body's next chunk, or nothing at its end or once the client has gone."""
        chunk = b""
        while self._has_more and not chunk:
            event = await self._receive()
            self._is_disconnected = event["type"] == "http.disconnect"
            chunk, self._has_more = event.get("body", b""), event.get("more_body", False)
        return chunk

    async def read_body(self) -> Failure | None:
        """Read the whole body into `request.body`, or return the reason for rejecting it."""
        # The parser has already rejected a length that is not a number.
        if int(self.request.headers.get("content-length", "").lstrip("0") or 0) > MAX_REQUEST_BYTES:
            return TOO_LARGE
        body = bytearray()
        while chunk := await self.read():
            body += chunk
            self._buffered_bytes += len(chunk)
            self._bodies.total_bytes += len(chunk)
            if len(body) > MAX_REQUEST_BYTES:
                return TOO_LARGE
            if len(body) > SMALL_BODY_BYTES and self._bodies.total_bytes > MAX_BUFFERED_BYTES:
                return _BUSY
        self.request.body = bytes(body)
        return _DISCONNECTED if self._is_disconnected else None

    async def wait_for_disconnect(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass

    def release_body(self) -> None:
        self.request.body = b""
        self._bodies.total_bytes -= self._buffered_bytes


class FileResponse(NamedTuple):
    """A response that is too large to hold in memory. The server closes the file."""

    status: int
    headers: dict[str, str]
    size_bytes: int
    file: IO[bytes]


Handler = Callable[[Incoming], Awaitable[Response | FileResponse]]
