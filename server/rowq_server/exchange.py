"""What a connection gives the application, and what it takes back."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import IO, NamedTuple

from rowq.protocol import MAX_REQUEST_BYTES, TOO_LARGE, Failure, Request, Response

# Of the bodies that are read whole, over all connections, but for small ones that came at once.
MAX_HELD_BYTES = 128 * 1024**2
# A body this small is never refused, so large ones cannot crowd out receives and deletes.
SMALL_BYTES = 16 * 1024
# A payload goes to and from its file in pieces of this size.
PIECE_BYTES = 1024**2

_BUSY = Failure(
    "ServiceUnavailable", f"The server is holding {MAX_HELD_BYTES} bytes of requests. Try again."
)
# Nobody reads this one.
_HUNG_UP = Failure("ServiceUnavailable", "The caller has hung up.")


@dataclass(slots=True)
class Bodies:
    held_bytes: int = 0


class Exchange:
    """One request, from the end of its head until it has been answered."""

    def __init__(
        self, request: Request, bodies: Bodies, transport: asyncio.Transport, is_last: bool
    ) -> None:
        self.request = request
        self.transport = transport
        # The connection closes after the answer.
        self.is_last = is_last
        self.is_streaming = False
        self.is_whole = False
        self.is_abandoned = False
        # What has come of the body and has not been read.
        self.unread = bytearray()
        self.held_bytes = 0
        self._bodies = bodies
        self._has_asked = False
        self._news: asyncio.Event | None = None

    async def read(self) -> bytes:
        """The body's next piece. Empty at its end, which is early if the caller has hung up."""
        while not (self.unread or self.is_whole or self.is_abandoned):
            self._ask_for_more()
            await self._wait()
        piece, self.unread = bytes(self.unread), bytearray()
        return piece

    async def read_body(self) -> Failure | None:
        """Put the whole body in the request, or say why not. The rest is then discarded."""
        if self.is_abandoned:
            return _HUNG_UP
        if self.is_whole and len(self.unread) <= SMALL_BYTES:
            self.request.body = bytes(self.unread)
            return None
        # The parser has already refused a length that is not a number.
        if int(self.request.headers.get("content-length", "").lstrip("0") or 0) > MAX_REQUEST_BYTES:
            return TOO_LARGE
        body = bytearray()
        while piece := await self.read():
            body += piece
            self.held_bytes += len(piece)
            self._bodies.held_bytes += len(piece)
            if self.held_bytes > MAX_REQUEST_BYTES:
                return TOO_LARGE
            if self.held_bytes > SMALL_BYTES and self._bodies.held_bytes > MAX_HELD_BYTES:
                return _BUSY
        self.request.body = bytes(body)
        return _HUNG_UP if self.is_abandoned else None

    async def hung_up(self) -> None:
        """Return once the caller has gone."""
        while not self.is_abandoned:
            await self._wait()

    def is_wanted(self) -> bool:
        return not (self.is_abandoned or self.transport.is_closing())

    def notify(self) -> None:
        """For the connection to call when more has come, or nothing more will."""
        if self._news:
            self._news.set()

    def _ask_for_more(self) -> None:
        if self.transport.is_closing():
            return
        if not self._has_asked and self.request.headers.get("expect", "").lower() == "100-continue":
            self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        self._has_asked = True
        self.transport.resume_reading()

    async def _wait(self) -> None:
        self._news = self._news or asyncio.Event()
        self._news.clear()
        await self._news.wait()


class Stream(NamedTuple):
    """An answer too large to hold in memory. The connection closes the file."""

    status: int
    headers: dict[str, str]
    size_bytes: int
    file: IO[bytes]


Application = Callable[[Exchange], Awaitable[Response | Stream]]
