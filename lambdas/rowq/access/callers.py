"""The sender of a request, and the interface for identifying it."""

from typing import NamedTuple, Protocol

from rowq.access.principals import Principal
from rowq.access.request import Request
from rowq.access.scopes import Scope


class Caller(NamedTuple):
    # Receivers see this as a message's SenderId.
    id: str
    scope: Scope
    # The value of aws:SecureTransport in a queue's policy.
    secure: bool
    # The IAM role or user. None if the caller signed with a key.
    principal: Principal | None = None
    # The region that the caller signed for, if the endpoint accepts any region.
    region: str = ""


class Authenticator(Protocol):
    async def authenticate(self, request: Request) -> Caller:
        """Return the sender of the request, or raise an `AccessError`."""
