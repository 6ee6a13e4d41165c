"""Who may use the console: its own page, on this machine, and no one else's."""

import secrets
from collections.abc import Callable, Mapping
from hashlib import sha256

from rowq.access.loopback import is_loopback_host_header

# A page of another origin cannot send it without a preflight, which is never granted.
SESSION_HEADER = "x-rowq-console"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    # With these two the browser itself refuses to turn a string into markup.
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
    """A site that has pointed its own name at 127.0.0.1 is given away by its Host header."""
    return is_loopback_host_header(headers.get("host", ""))


def is_from_own_page(headers: Mapping[str, str]) -> bool:
    return SESSION_HEADER in headers and headers.get("origin") == f"http://{headers['host']}"


class Sessions:
    """Keeps out the machine's other users, who can reach loopback too.

    A ticket travels in a link, and so may be seen in a list of processes or a browser's history:
    it is good once. A session is no cookie, which a server on any other port would be sent.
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
    """The time that it takes to compare digests says nothing of the secrets."""
    return sha256(secret.encode()).digest()
