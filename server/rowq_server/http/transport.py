"""Sends a response's headers and body in one write, where uvicorn would make two."""

import asyncio
from typing import Any


class JoiningTransport:
    """Wraps a transport. A second write adds up to a tenth to a small request's CPU time."""

    def __init__(self, transport: asyncio.Transport) -> None:
        # Set this only if another write is sure to follow the next one.
        self.holds_next_write = False
        self._transport = transport
        self._held = b""

    def write(self, data: bytes) -> None:
        if self.holds_next_write:
            self._held, self.holds_next_write = data, False
        else:
            data, self._held = self._held + data, b""
            self._transport.write(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
