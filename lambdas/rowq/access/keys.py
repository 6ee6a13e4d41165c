"""Authenticates requests that are signed with an access key."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from rowq.access.callers import Caller
from rowq.access.errors import InvalidClientTokenId
from rowq.access.request import Request
from rowq.access.scopes import NOTHING, Scope
from rowq.access.signature import KEY_ID, Signature
from rowq.engine import Clock


@dataclass(frozen=True, slots=True)
class AccessKey:
    id: str
    secret: str = field(repr=False)
    scope: Scope = NOTHING

    def __post_init__(self) -> None:
        if not re.fullmatch(KEY_ID, self.id):
            raise ValueError("a key's id is 1 to 128 ASCII characters, without space, '/' or ','")
        if not self.secret or not self.secret.isprintable():
            raise ValueError("a key's secret is printable text, and not empty")


FindKey = Callable[[str], Awaitable[AccessKey | None]]


class KeyAuthenticator:
    """If `region` is given, a signature for any other region is rejected."""

    def __init__(self, find_key: FindKey, clock: Clock, *, region: str | None = None) -> None:
        self._find_key = find_key
        self._clock = clock
        self._region = region

    async def authenticate(self, request: Request) -> Caller:
        signature = Signature.of(request)
        signature.check_claims(request, now_ms=self._clock.now_ms(), region=self._region)
        key = await self._find_key(signature.key_id)
        if key is None:
            raise InvalidClientTokenId("The security token included in the request is invalid.")
        signature.verify(request, key.secret)
        region = "" if self._region else signature.region
        return Caller(key.id, key.scope, request.secure, region=region)
