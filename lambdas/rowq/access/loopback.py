"""The local server's rule: any program on this machine may call, and no web page may."""

import functools
import ipaddress
import re

from rowq.access.callers import Caller
from rowq.access.errors import AccessDenied
from rowq.access.request import Request
from rowq.access.scopes import EVERYTHING
from rowq.access.signature import Signature

_HOST_HEADER = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([^:\[\]]+))(?::[0-9]{1,5})?")


def is_loopback(host: str) -> bool:
    """Judge a name or an address by its spelling. What DNS says of a name can change."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class LoopbackAuthenticator:
    """Accepts any credentials.

    A page of another origin cannot set Authorization without a preflight, which is never granted.
    A page that has pointed its own name at 127.0.0.1 can, but its Host header gives it away.
    """

    async def authenticate(self, request: Request) -> Caller:
        if not names_loopback(request.headers.get("host", "")):
            raise AccessDenied(
                "Without a key, this server answers only to localhost, 127.0.0.0/8 and [::1]. "
                "Start it with ROWQ_ADMIN_KEY=id:secret to call it by another name."
            )
        return _caller(Signature.of(request).key_id)


@functools.lru_cache(maxsize=16)
def _caller(key_id: str) -> Caller:
    # Nothing crosses a network, so a policy that insists on TLS has what it wants.
    return Caller(key_id, EVERYTHING, secure=True)


@functools.lru_cache(maxsize=16)
def names_loopback(host_header: str) -> bool:
    match = _HOST_HEADER.fullmatch(host_header)
    return match is not None and is_loopback(match[1] or match[2])
