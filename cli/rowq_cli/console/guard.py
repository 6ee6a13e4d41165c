"""The console's protections: only its own page, opened on this machine, may call it."""

import secrets
from collections.abc import Callable, Mapping
from hashlib import sha256

from rowq.access.loopback import is_loopback_host_header

# Another origin's page needs a CORS preflight to send this header, and none is ever granted.
SESSION_HEADER = "x-rowq-console"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    # These two directives make the browser reject any conversion of a string to markup.
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {
    "content-security-policy": _POLICY,
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def is_for_loopback(headers: Mapping[str, str]) -> bool:
    """Defend against DNS rebinding: a site that resolves to 127.0.0.1 still sends its own Host."""
    return is_loopback_host_header(headers.get("host", ""))


def is_from_own_page(headers: Mapping[str, str]) -> bool:
    return SESSION_HEADER in headers and headers.get("origin") == f"http://{headers['host']}"


class Sessions:
    """Keeps out the machine's other users, who can reach loopback too.

    A ticket is part of a link, so it can show up in a process list or a browser's history. It
    therefore works only once. The session is not a cookie, because browsers would send a cookie to
    servers on every other port too.
    """

    def __init__(self, on_ticket: Callable[[str], object]) -> None:
        self._on_ticket = on_ticket
        self._ticket: bytes | None = None
        self._sessions: set[bytes] = set()

    def issue_ticket(self) -> None:
        ticket = secrets.token_urlsafe()
        self._ticket = _digest(ticket)
        self._on_ticket(ticket)

    def redeem(self, ticket: str) -> str | None:
        if _digest(ticket) != self._ticket:
            return None
        session = secrets.token_urlsafe()
        self._sessions.add(_digest(session))
        self.issue_ticket()
        return session

    def __contains__(self, session: str) -> bool:
        return _digest(session) in self._sessions


def _digest(secret: str) -> bytes:
    """Digests are compared instead of secrets, so that timing reveals nothing."""
    return sha256(secret.encode()).digest()
