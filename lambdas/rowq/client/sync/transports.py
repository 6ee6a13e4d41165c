"""How threads reach a service: over urllib3, or through the direct transport."""

import socket
from collections.abc import Callable
from typing import Protocol

from botocore.awsrequest import AWSRequest
from botocore.httpsession import URLLib3Session

from rowq.client.endpoint import (
    CONNECT_TIMEOUT_S,
    MAX_CONNECTIONS,
    NETWORK_ERRORS,
    READ_TIMEOUT_S,
    Endpoint,
    Response,
)
from rowq.client.transport import Members

_SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
]


class Transport(Protocol):
    """Calls the API's actions. It is safe to use from several threads."""

    def call(self, action: str, members: Members) -> Members:
        """Raises only the library's errors. See `errors.from_service`."""

    def close(self) -> None: ...


class Connections:
    """Sends HTTP requests. No request waits for a connection, so polls need no special care."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._session = URLLib3Session(
            verify=endpoint.ca_bundle or True,  # type: ignore[arg-type]
            proxies=endpoint.proxies,
            timeout=(CONNECT_TIMEOUT_S, READ_TIMEOUT_S),  # type: ignore[arg-type]
            max_pool_connections=MAX_CONNECTIONS,
            socket_options=_SOCKET_OPTIONS,  # type: ignore[arg-type]
        )

    def send(self, request: AWSRequest, *, is_poll: bool) -> Response:
        try:
            response = self._session.send(request.prepare())
        except NETWORK_ERRORS as error:
            raise self._endpoint.no_answer(error) from error
        return Response(response.status_code, response.headers, response.content)

    def close(self) -> None:
        self._session.close()


def direct(transport: Transport) -> Transport:
    return transport


def opening(open_transport: Callable[[], Transport]) -> Transport:
    """A thread may block, so it opens a transport at once."""
    return open_transport()


def opened(transport: Transport, *, reopen: bool = False) -> Transport:
    return transport
