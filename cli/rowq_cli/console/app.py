"""The console as an application: static files under /console/, calls under /console/api/."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import msgspec

import rowq
from rowq.protocol import Response
from rowq_cli.console import guard
from rowq_cli.console.calls import CALLS
from rowq_cli.console.calls.errors import described
from rowq_cli.console.calls.queues import Service
from rowq_cli.console.guard import Sessions
from rowq_server.http import Incoming

HOME = "/console/"
API = f"{HOME}api/"
# A call to a service that hangs keeps its thread long after the page has given up on it.
CALLS_AT_ONCE = 64
STATIC = Path(__file__).with_name("static")

_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_STATUSES = {"AccessDenied": 403, "QueueNotFound": 404, "MessageNotFound": 404, "Unavailable": 503}


class Console:
    """Without `sessions`, any program on this machine may use it with the client's rights.

    The page appends `connection_options` to each command that it suggests.
    """

    def __init__(
        self, client: rowq.Client, sessions: Sessions | None, connection_options: str
    ) -> None:
        self._client = client
        self._connection_options = connection_options
        self._sessions = sessions
        # The local server needs the loop's default executor to serve these threads' requests.
        self._threads = ThreadPoolExecutor(CALLS_AT_ONCE)
        self._files = {
            HOME + file.relative_to(STATIC).as_posix().removesuffix("index.html"): (
                _TYPES[file.suffix],
                file.read_bytes(),
            )
            for file in STATIC.rglob("*")
            if file.suffix in _TYPES
        }
        # A browser would otherwise learn of each module only from the one that imports it.
        self._preloads = ", ".join(
            f"<{path}>; rel=modulepreload" for path in self._files if path.endswith(".js")
        )

    async def __call__(self, incoming: Incoming) -> Response:
        response = await self._route(incoming)
        response.headers |= guard.HEADERS
        return response

    async def _route(self, incoming: Incoming) -> Response:
        request = incoming.request
        if not guard.is_for_loopback(request.headers):
            return _error_response(403, "Forbidden", "The console answers only to localhost.")
        if request.method == "POST" and request.path.startswith(API):
            return await self._call(incoming)
        if request.method == "GET" and request.path in self._files:
            kind, content = self._files[request.path]
            headers = {"content-type": f"{kind}; charset=utf-8"}
            if request.path == HOME:
                headers["link"] = self._preloads
            return Response(200, headers, content)
        if request.method == "GET" and request.path in ("/", HOME.rstrip("/")):
            return Response(302, {"location": HOME}, b"")
        return _error_response(404, "NotFound", "The console has no such page.")

    async def _call(self, incoming: Incoming) -> Response:
        request = incoming.request
        if not guard.is_from_own_page(request.headers):
            return _error_response(403, "Forbidden", "Only the console's own page may call it.")
        name, secret = request.path.removeprefix(API), request.headers[guard.SESSION_HEADER]
        if self._sessions is not None:
            if name == "SignIn" and (session := self._sessions.redeem(secret)):
                return _json(200, {"session": session})
            if name == "SignIn" or secret not in self._sessions:
                return _error_response(
                    401, "SignedOut", "Open the latest link that `rowq console` printed."
                )
        if name not in CALLS:
            return _error_response(404, "NotFound", "The console has no such call.")
        if failure := await incoming.read_body():
            return _error_response(failure.status, "InvalidRequest", failure.message)
        return await asyncio.wrap_future(self._threads.submit(self._run, name, request.body))

    def _run(self, name: str, body: bytes) -> Response:
        try:
            call = msgspec.json.decode(body, type=CALLS[name])
        except (msgspec.DecodeError, UnicodeError) as error:
            return _error_response(400, "InvalidRequest", f"The request cannot be read: {error}.")
        try:
            if isinstance(call, Service):
                options = {"connection_options": self._connection_options}
                return _json(200, call.run(self._client) | options)
            return _json(200, call.run(self._client))
        except click.ClickException as error:  # The calls share the command line's parsers.
            return _json(400, described(rowq.InvalidRequest(error.message), call.FIELDS))
        except rowq.RowqError as error:
            return _json(_STATUSES.get(type(error).__name__, 400), described(error, call.FIELDS))


def _json(status: int, value: object) -> Response:
    return Response(status, {"content-type": "application/json"}, json.dumps(value).encode())


def _error_response(status: int, kind: str, text: str) -> Response:
    return _json(status, {"kind": kind, "text": text})
