"""The one question that every endpoint answers before it acts."""

from typing import NamedTuple, Protocol

from rowq.access.principals import Principal
from rowq.access.request import Request
from rowq.access.scopes import Scope


class Caller(NamedTuple):
    # Receivers see this as a message's SenderId.
    id: str
    scope: Scope
    # What a policy's aws:SecureTransport is compared with.
    secure: bool
    # None for the holder of a key.
    principal: Principal | None = None
    # The region that the caller signed for, where the endpoint accepts any. Otherwise empty.
    region: str = ""


class Authenticator(Protocol):
    async def authenticate(self, request: Request) -> Caller:
        """Say who sent the request, or raise an `AccessError`."""
