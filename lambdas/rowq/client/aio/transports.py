"""How asyncio reaches a service: over aiohttp, or through the direct transport's own loop."""

import asyncio
import ssl
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Protocol

from botocore.awsrequest import AWSRequest
from botocore.httpsession import get_cert_path

from rowq.client.aio.runtime import in_thread
from rowq.client.endpoint import (
    CONNECT_TIMEOUT_S,
    MAX_CONNECTIONS,
    READ_TIMEOUT_S,
    Endpoint,
    Response,
)
from rowq.client.errors import ConfigurationError
from rowq.client.transport import Members

if TYPE_CHECKING:
    from rowq.client.direct import DirectTransport

try:
    import aiohttp
    from yarl import URL
except ModuleNotFoundError as error:
    error.add_note("rowq.aio needs the extra `aio`: pip install 'rowq[aio]'")
    raise


class Transport(Protocol):
    """Calls the API's actions."""

    async def call(self, action: str, members: Members) -> Members:
        """Raises only the library's errors. See `errors.from_service`."""

    async def close(self) -> None: ...


class Connections:
    """Sends HTTP requests. It is made on a thread, because loading certificates blocks."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        url = URL(endpoint.url)
        self._proxy = endpoint.proxies.get(url.scheme)
        if self._proxy and "://" not in self._proxy:
            self._proxy = f"http://{self._proxy}"
        self._tls: ssl.SSLContext | bool = True
        if url.scheme == "https":
            ca_bundle = endpoint.ca_bundle or get_cert_path(True)
            try:
                self._tls = ssl.create_default_context(cafile=ca_bundle)
            except OSError as error:
                raise ConfigurationError(f"Cannot use the CA bundle {ca_bundle}: {error}") from None
        self._session: aiohttp.ClientSession | None = None
        self._limit = asyncio.Semaphore(MAX_CONNECTIONS)

    async def send(self, request: AWSRequest, *, is_poll: bool) -> Response:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT_S, sock_read=READ_TIMEOUT_S),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._proxy,
        )
        try:
            async with (
                # Long polls must not keep sends and heartbeats waiting for a connection.
                nullcontext() if is_poll else self._limit,
                # aiohttp has no time limit of its own on writing a request.
                asyncio.timeout(2 * READ_TIMEOUT_S),
                self._session.post(
                    URL(str(request.url), encoded=True).with_user(None),
                    data=request.data,
                    headers=request.headers.items(),
                    allow_redirects=False,
                ) as response,
            ):
                return Response(response.status, response.headers, await response.read())
        except (aiohttp.ClientError, TimeoutError) as error:
            # aiohttp's error can quote the proxy's password, so a traceback must leave it out.
            raise self._endpoint.no_answer(error) from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()


class Direct:
    """The engine runs on a loop and a thread of its own, so it never holds up the caller's."""

    def __init__(self, transport: "DirectTransport") -> None:
        self._transport = transport

    def __repr__(self) -> str:
        return repr(self._transport)

    async def call(self, action: str, members: Members) -> Members:
        return await self._transport.call_async(action, members)

    async def close(self) -> None:
        await in_thread(self._transport.close)


direct = Direct


class OpenedOnFirstUse:
    """Opening reads AWS's settings and may call CloudFormation, so it is done on a thread."""

    def __init__(self, open_transport: Callable[[], Transport]) -> None:
        self._open_transport = open_transport
        self._opening: asyncio.Task[Transport] | None = None
        self._closed = False

    def __repr__(self) -> str:
        return repr(self._opening.result()) if self._is_open() and self._opening else "not open"

    async def open(self, *, reopen: bool) -> Transport:
        if self._closed and not reopen:
            raise ConfigurationError("The client has been closed.")
        self._closed = False
        if self._opening is None or (self._opening.done() and not self._is_open()):
            self._opening = asyncio.create_task(in_thread(self._open_transport))
        if self._opening.get_loop() is not asyncio.get_running_loop():
            raise ConfigurationError("The client is open on another event loop. Close it there.")
        # Other callers may be waiting for the same task.
        return await asyncio.shield(self._opening)

    async def call(self, action: str, members: Members) -> Members:
        return await (await self.open(reopen=False)).call(action, members)

    async def close(self) -> None:
        self._closed = True
        if opening := self._opening:
            await asyncio.wait([opening])
            was_open, self._opening = self._is_open(), None
            if was_open:
                await opening.result().close()

    def _is_open(self) -> bool:
        task = self._opening
        return bool(task and task.done() and not task.cancelled() and not task.exception())


opening = OpenedOnFirstUse


async def opened(transport: Transport, *, reopen: bool = False) -> Transport:
    if isinstance(transport, OpenedOnFirstUse):
        return await transport.open(reopen=reopen)
    return transport
