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


def is_this_machine(host: str) -> bool:
    """As a destination, the address that means "every interface" also reaches only this machine."""
    return is_loopback(host) or host in ("0.0.0.0", "::")


class LoopbackAuthenticator:
    """Accepts any credentials.

    A page of another origin cannot set Authorization without a preflight, which is never granted.
    A page that has pointed its own name at 127.0.0.1 can, but its Host header gives it away.
    """

    async def authenticate(self, request: Request) -> Caller:
        host = request.headers.get("host", "")
        if not (is_loopback_host_header(host) or _is_program_calling_this_machine(request, host)):
            raise AccessDenied(
                "Without a key, this server answers only to localhost, 127.0.0.0/8, [::1] and "
                "0.0.0.0. Start it with ROWQ_ADMIN_KEY=id:secret to call it by another name."
            )
        signature = Signature.of(request)
        return _caller(signature.key_id, signature.region)


@functools.lru_cache(maxsize=16)
def _caller(key_id: str, region: str) -> Caller:
    # Nothing crosses a network, so a policy that insists on TLS has what it wants.
    return Caller(key_id or "local", EVERYTHING, secure=True, region=region)


@functools.lru_cache(maxsize=16)
def is_loopback_host_header(host_header: str) -> bool:
    return is_loopback(_host_in(host_header))


def _is_program_calling_this_machine(request: Request, host_header: str) -> bool:
    """Some browsers let any page reach 0.0.0.0. They add Origin to its calls, and SDKs do not."""
    return is_this_machine(_host_in(host_header)) and "origin" not in request.headers


def _host_in(host_header: str) -> str:
    match = _HOST_HEADER.fullmatch(host_header)
    return match[1] or match[2] if match else ""
