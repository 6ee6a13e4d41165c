"""Authenticates IAM roles and users, whose signatures API Gateway has already verified."""

from rowq.access.callers import Caller
from rowq.access.errors import AccessDenied
from rowq.access.grants import Grants
from rowq.access.principals import Principal
from rowq.access.request import Request


class RoleAuthenticator:
    def __init__(self, grants: Grants) -> None:
        self._grants = grants

    async def authenticate(self, request: Request) -> Caller:
        verified = request.verified
        if verified is None or (principal := Principal.of(verified.arn)) is None:
            raise AccessDenied("This endpoint serves IAM roles and users. Keys have their own.")
        # A session's id is its role's id, a colon and the session's name.
        scope = await self._grants.scope_of(principal, verified.id.partition(":")[0])
        return Caller(verified.id, scope, request.secure, principal)
