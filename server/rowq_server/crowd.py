"""What the connections of one server share, and the bounds on them all together."""

import asyncio
from dataclasses import dataclass, field
from email.utils import formatdate
from typing import TYPE_CHECKING

from rowq_server.exchange import Application, Bodies

if TYPE_CHECKING:
    from rowq_server.connection import Connection

MAX_CONNECTIONS = 4_096
# Of answers that their clients have not read yet.
MAX_UNREAD_BYTES = 128 * 1024**2


@dataclass
class Crowd:
    app: Application
    most: int
    connections: set["Connection"] = field(default_factory=set)
    # One for each connection. It outlives its connection to finish a request.
    workers: set[asyncio.Task[None]] = field(default_factory=set)
    bodies: Bodies = field(default_factory=Bodies)
    # The transports whose answers are backed up, the longest first, each with who waits for it.
    backed_up: dict[asyncio.Transport, asyncio.Event] = field(default_factory=dict)
    # SDKs correct their clocks by an answer's date.
    date: str = field(default_factory=lambda: formatdate(usegmt=True))

    def back_up(self, transport: asyncio.Transport) -> None:
        self.backed_up[transport] = asyncio.Event()
        while sum(each.get_write_buffer_size() for each in self.backed_up) > MAX_UNREAD_BYTES:
            slowest = next(iter(self.backed_up))
            slowest.abort()
            self.clear(slowest)

    def clear(self, transport: asyncio.Transport) -> None:
        if cleared := self.backed_up.pop(transport, None):
            cleared.set()

    def tick(self) -> None:
        """For the server to call once a second."""
        self.date = formatdate(usegmt=True)
        for connection in list(self.connections):
            connection.tick()
