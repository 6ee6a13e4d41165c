"""Authentication for a local server without keys: programs may call, web pages may not."""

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
    """Decide from the text alone, because a DNS lookup could give a different result later."""
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def is_this_machine(host: str) -> bool:
    """Whether connecting to `host` reaches this machine, as 0.0.0.0 and :: also do."""
    return is_loopback(host) or host in ("0.0.0.0", "::")


class LoopbackAuthenticator:
    """Accepts any credentials, but requires an Authorization header and a local Host header.

    A web page of another origin cannot set Authorization without a CORS preflight, which the server
    never grants. A page that uses DNS rebinding can, but its Host header is then not local.
    """

    async def authenticate(self, request: Request) -> Caller:
        host = request.headers.get("host", "")
        if not (is_loopback_host_header(host) or _is_program_calling_this_machine(request, host)):
            raise AccessDenied(
                "Without a key, this server answers only to localhost, 127.0.0.0/8, [::1] and "
                "0.0.0.0. Start it with ROWQ_ADMIN_KEY=id:secret to call it by another name, or "
                "with --trust-network for development."
            )
        # The request crosses no network, so it satisfies a policy that requires TLS.
        return _admin(request, secure=True)


class TrustedNetworkAuthenticator:
    """Accepts any credentials under any host name, such as a container's, except from a web page.

    The Host header cannot reveal DNS rebinding here. But a browser adds Origin to every POST.
    """

    async def authenticate(self, request: Request) -> Caller:
        is_local = is_loopback_host_header(request.headers.get("host", ""))
        if not is_local and (request.method != "POST" or "origin" in request.headers):
            raise AccessDenied(
                "To keep web pages out, a server without a key answers other host names than "
                "localhost only for a POST that has no Origin header."
            )
        return _admin(request, secure=is_local or request.scheme == "https")


def _admin(request: Request, *, secure: bool) -> Caller:
    signature = Signature.of(request)
    return Caller(signature.key_id or "local", EVERYTHING, secure=secure, region=signature.region)


@functools.lru_cache(maxsize=16)
def is_loopback_host_header(host_header: str) -> bool:
    return is_loopback(_host_in(host_header))


def _is_program_calling_this_machine(request: Request, host_header: str) -> bool:
    """Some browsers let any page call 0.0.0.0. They send an Origin header, and SDKs do not."""
    return is_this_machine(_host_in(host_header)) and "origin" not in request.headers


def _host_in(host_header: str) -> str:
    match = _HOST_HEADER.fullmatch(host_header)
    return match[1] or match[2] if match else ""
