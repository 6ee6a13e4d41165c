"""CreateKey, ListKeys and RevokeKey; AddGrant, ListGrants and RevokeGrant."""

from operator import attrgetter

from rowq.access import Scope
from rowq.access.grants import Grant
from rowq.access.issued_keys import IssuedKey
from rowq.engine import InvalidParameterValue
from rowq.protocol.actions.call import Call
from rowq.protocol.actions.pagination import page
from rowq.protocol.model import Members

ACTIONS = ("CreateKey", "ListKeys", "RevokeKey", "AddGrant", "ListGrants", "RevokeGrant")
# Even with the largest scopes, a page of this size fits in a Lambda response.
PAGE_SIZE = 100


async def create_key(call: Call) -> Members:
    key, secret = await call.registry.keys.create(call.input["Name"], _scope(call))
    return {"Key": _key(key), "Secret": secret}


async def list_keys(call: Call) -> Members:
    keys, token = await page(call.input, call.registry.keys.page, attrgetter("id"), PAGE_SIZE)
    return {"Keys": [_key(key) for key in keys], "NextToken": token}


async def revoke_key(call: Call) -> None:
    await call.registry.keys.revoke(call.input["KeyId"])


async def add_grant(call: Call) -> Members:
    grant = await call.registry.grants.add(call.input["PrincipalArn"], _scope(call))
    return {"Grant": _grant(grant)}


async def list_grants(call: Call) -> Members:
    read = call.registry.grants.page
    grants, token = await page(call.input, read, attrgetter("identity"), PAGE_SIZE)
    return {"Grants": [_grant(grant) for grant in grants], "NextToken": token}


async def revoke_grant(call: Call) -> Members:
    scope = _scope(call) if "Scope" in call.input else None
    return {"Grant": _grant(await call.registry.grants.revoke(call.input["PrincipalArn"], scope))}


def _scope(call: Call) -> Scope:
    scope = Scope.of(call.input["Scope"])
    if not scope.pairs:
        raise InvalidParameterValue("Scope must name a queue under Send, Consume or Admin.")
    return scope


def _key(key: IssuedKey) -> Members:
    return {
        "KeyId": key.id,
        "Name": key.name,
        "Scope": key.scope.by_right(),
        "CreatedTimestamp": key.created_ms,
    }


def _grant(grant: Grant) -> Members:
    return {"PrincipalArn": grant.arn, "Scope": grant.scope.by_right()}
