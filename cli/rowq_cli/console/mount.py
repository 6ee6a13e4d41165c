"""Serves /console on the local server. The console is imported on the first request."""

import asyncio
import shlex
from typing import TYPE_CHECKING

from rowq.protocol import Response
from rowq_server.http import Incoming

if TYPE_CHECKING:
    from rowq_cli.console.app import Console

_NEEDS_KEY = (
    b"This server requires a key, and a browser is never given one. For the console, run:\n\n"
    b"ROWQ_KEY=id:secret rowq console --endpoint-url URL\n"
)


class Mount:
    """The console calls the server as a client without a key, and has only those rights."""

    def __init__(self, endpoint: str, *, has_key: bool) -> None:
        self._endpoint = endpoint
        self._has_key = has_key
        self._console: asyncio.Future[Console] | None = None

    async def __call__(self, incoming: Incoming) -> Response:
        if self._has_key:
            return Response(403, {"content-type": "text/plain"}, _NEEDS_KEY)
        # Importing boto3 is slow, so it runs in a thread while the server keeps serving queues.
        self._console = self._console or asyncio.ensure_future(asyncio.to_thread(self._load))
        console = await self._console
        return await console(incoming)

    def _load(self) -> "Console":
        import rowq
        from rowq_cli.console.app import Console

        client = rowq.connect(self._endpoint, key="console:console")
        return Console(client, None, f" --endpoint-url {shlex.quote(self._endpoint)}")
