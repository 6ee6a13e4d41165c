"""Manages a service's access keys, and its grants to IAM roles and users."""

from collections.abc import AsyncIterator
from typing import Unpack

from rowq.client.access import Grant, Key, NewKey, RightsOptions, scope_members
from rowq.client.aio.client import Client
from rowq.client.aio.paging import paged


class Access:
    """Manages keys and grants. The client must have the admin right on `*`."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def create_key(self, name: str, **rights: Unpack[RightsOptions]) -> NewKey:
        """Create a key. Its secret cannot be retrieved later."""
        scope = scope_members(rights)
        response = await self._client.call("CreateKey", Name=name, Scope=scope)
        return NewKey(response["Key"]["KeyId"], response["Secret"])

    async def list_keys(self) -> AsyncIterator[Key]:
        async for each in paged(self._client.call, "ListKeys", "Keys"):
            yield Key.of(each)

    async def revoke_key(self, key_id: str) -> None:
        await self._client.call("RevokeKey", KeyId=key_id)

    async def grant(self, arn: str, **rights: Unpack[RightsOptions]) -> Grant:
        """Add to the rights of an IAM role or user, and return all the rights that it now has."""
        scope = scope_members(rights)
        response = await self._client.call("AddGrant", PrincipalArn=arn, Scope=scope)
        return Grant.of(response["Grant"])

    async def list_grants(self) -> AsyncIterator[Grant]:
        async for each in paged(self._client.call, "ListGrants", "Grants"):
            yield Grant.of(each)

    async def revoke(self, arn: str, **rights: Unpack[RightsOptions]) -> Grant:
        """Remove these rights, written exactly as they were granted, or all if none is named."""
        scope = scope_members(rights)
        members = {"Scope": scope} if scope else {}
        response = await self._client.call("RevokeGrant", PrincipalArn=arn, **members)
        return Grant.of(response["Grant"])
