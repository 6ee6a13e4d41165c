"""Posting over HTTP, only to addresses that the policy allows. Import this only in order to post.

httpcore2 is the transport beneath HTTPX2. On its own it follows no redirect, keeps no cookie,
decompresses nothing and takes no proxy from the environment.
"""

import asyncio
import logging
import os
import socket
import ssl
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from typing import Any

import httpcore2

from rowq.pump.webhooks.reply import NoReply, Reply
from rowq.webhooks.addresses import AddressPolicy, Url, refusal

# Takes a host and a port, and returns IP addresses.
Resolve = Callable[[str, int], Awaitable[Sequence[str]]]

# The time allowed for each of a host's addresses, if another remains to be tried.
CONNECT_TIMEOUT_S = 3
# Many servers close an idle connection after five seconds, which would race with its next use.
KEEP_ALIVE_S = 4
# The status decides the outcome, so little of the body is read, and not for long.
MAX_BODY_BYTES = 16_384
BODY_TIMEOUT_S = 1

_BROKEN = (httpcore2.NetworkError, httpcore2.ProtocolError, httpcore2.TimeoutException)
_default_tls = cache(httpcore2.default_ssl_context)

# Its debug lines quote each response's headers, which may hold secrets.
logging.getLogger("httpcore2").setLevel(logging.INFO)


async def resolve_in_dns(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


class HttpConnection:
    """A pool of connections to one URL."""

    def __init__(
        self,
        url: Url,
        policy: AddressPolicy,
        resolve: Resolve = resolve_in_dns,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._url = url
        self._target = httpcore2.URL(
            scheme=url.scheme, host=url.host, port=url.port, target=url.target
        )
        self._pool = httpcore2.AsyncConnectionPool(
            ssl_context=(tls or _default_tls()) if url.scheme == "https" else None,
            max_connections=None,  # The pump limits the requests.
            keepalive_expiry=KEEP_ALIVE_S,
            network_backend=_GuardedNetwork(url, policy, resolve),
        )

    async def post(self, headers: Mapping[str, str], body: bytes, timeout_s: int) -> Reply:
        """The library's errors may quote either side's bytes, so their text is not passed on."""
        framing = {"host": self._url.authority, "content-length": str(len(body))}
        request = httpcore2.Request(
            "POST", self._target, headers=[*framing.items(), *headers.items()], content=body
        )
        origin, loop = self._url.origin, asyncio.get_running_loop()
        deadline_s = loop.time() + timeout_s
        try:
            async with asyncio.timeout_at(deadline_s):
                response = await self._pool.handle_async_request(request)
        except TimeoutError:
            raise NoReply(f"{origin} did not respond within the timeout.") from None
        except httpcore2.ConnectError as error:
            raise NoReply(f"The TLS handshake with {origin} failed{_why(error)}.") from None
        except _BROKEN:
            raise NoReply(f"{origin} closed the connection, or did not respond in HTTP.") from None
        return await _read(response, min(deadline_s, loop.time() + BODY_TIMEOUT_S))

    async def close(self) -> None:
        await self._pool.aclose()


class _GuardedNetwork(httpcore2.AsyncNetworkBackend):
    """Resolves the host once for each connection, and connects to an address that it has checked.

    The pool then starts TLS with the URL's host, so SNI and the certificate check use the name.
    """

    def __init__(self, url: Url, policy: AddressPolicy, resolve: Resolve) -> None:
        self._url = url
        self._policy = policy
        self._resolve = resolve

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore2.AsyncNetworkStream:
        url, reason = self._url, ""
        try:
            addresses = list(dict.fromkeys(await self._resolve(url.host, url.port)))
        except (OSError, UnicodeError):
            raise NoReply(f"The host of {url.origin} could not be resolved.") from None
        if not all(self._policy.allows(url, ip_address(each)) for each in addresses):
            raise NoReply(refusal(url))
        for address in addresses:
            timeout_s = None if address == addresses[-1] else CONNECT_TIMEOUT_S
            try:
                return await httpcore2.AnyIOBackend().connect_tcp(address, url.port, timeout_s)
            except _BROKEN as error:
                reason = _why(error)
        raise NoReply(f"Could not connect to {url.origin}{reason}.")


async def _read(response: httpcore2.Response, deadline_s: float) -> Reply:
    body, is_whole = bytearray(), False
    try:
        with suppress(TimeoutError, *_BROKEN):
            async with asyncio.timeout_at(deadline_s):
                async for chunk in response.aiter_stream():
                    body += chunk
                    if len(body) > MAX_BODY_BYTES:
                        break
                else:
                    is_whole = True
    finally:
        await response.aclose()
    headers = {name.decode().lower(): value.decode("latin-1") for name, value in response.headers}
    return Reply(response.status, headers, bytes(body[:MAX_BODY_BYTES]), is_whole)


def _why(error: BaseException | None) -> str:
    """The reason that the TLS library or the operating system gave, after a colon."""
    while error:
        if isinstance(error, ssl.SSLError):
            return f": {getattr(error, 'verify_message', error.reason)}".rstrip(".")
        if isinstance(error, OSError) and error.errno:
            return f": {os.strerror(error.errno)}"
        error = error.__cause__ or error.__context__
    return ""
