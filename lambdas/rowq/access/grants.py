"""The rights of IAM's roles and users."""

import json
from collections.abc import Callable
from typing import NamedTuple

from rowq.access.cache import ScopeCache
from rowq.access.errors import ResourceNotFoundException
from rowq.access.features import require_known_features
from rowq.access.principals import Principal
from rowq.access.scopes import NOTHING, Right, Scope
from rowq.engine import Engine
from rowq.engine.errors import InvalidParameterValue, TryAgain
from rowq.store import Absent, ConditionFailed, Delete, Equals, Item, Key, Table, Update

STEPS = 8

_PARTITION = "#grants"
_SCOPE = "scope"


class Grant(NamedTuple):
    # The role or user, as `Principal` names it.
    identity: str
    arn: str
    scope: Scope


class Grants:
    def __init__(self, engine: Engine) -> None:
        self._store = engine.store
        self._scopes = ScopeCache(self._read_scope, engine.clock)

    async def scope_of(self, principal: Principal) -> Scope:
        return await self._scopes.get(principal.identity) if principal.identity else NOTHING

    async def add(self, arn: str, scope: Scope) -> Grant:
        return await self._change(arn, lambda held: Scope(held.pairs | scope.pairs))

    async def revoke(self, arn: str, scope: Scope | None) -> Grant:
        """Take away exactly these rights, or all. One that is not held is an error, or revoking
        `orders` from a role that has `orders*` would seem to have worked.
        """
        identity = _identity(arn)
        item = await self._store.get(_key(identity))
        if item is None:
            raise ResourceNotFoundException(f"{arn} has no grant.")
        if scope is None:
            # This is safe whatever a later release has added to the grant.
            await self._store.write(Delete(_key(identity)))
            self._scopes.forget(identity)
            return Grant(identity, arn, NOTHING)
        held = _scope_in(item)
        if missing := scope.pairs - held.pairs:
            right, pattern = min(missing)
            raise ResourceNotFoundException(
                f"{arn} was not granted {right} on {pattern}. It has {json.dumps(held.by_right())}."
            )
        return await self._change(arn, lambda held: Scope(held.pairs - scope.pairs))

    async def page(self, after: str, limit: int) -> list[Grant]:
        items = await self._store.read(Table.QUEUES, _PARTITION, after=after, limit=limit)
        return [Grant(identity, item["arn"], _scope_in(item)) for identity, item in items]

    async def _change(self, arn: str, edit: Callable[[Scope], Scope]) -> Grant:
        identity = _identity(arn)
        key = _key(identity)
        for _ in range(STEPS):
            item = await self._read(identity)
            scope = edit(_scope_in(item))
            unchanged = Equals(_SCOPE, item[_SCOPE]) if item else Absent(_SCOPE)
            rights = _unknown_rights(item) | scope.by_right()
            # An update leaves alone the fields that a later release has added.
            update = Update(key, {"arn": arn, _SCOPE: json.dumps(rights)}, when=unchanged)
            try:
                await self._store.write(update if rights else Delete(key, unchanged))
            except ConditionFailed:
                continue
            self._scopes.forget(identity)
            return Grant(identity, arn, scope)
        raise TryAgain("The grant kept changing during the call.")

    async def _read_scope(self, identity: str) -> Scope:
        return _scope_in(await self._read(identity))

    async def _read(self, identity: str) -> Item | None:
        item = await self._store.get(_key(identity))
        require_known_features(item, f"The grant of {identity}")
        return item


def _identity(arn: str) -> str:
    principal = Principal.of(arn)
    if principal is None or principal.session or not principal.identity:
        reason = "Must be the ARN of an IAM role or user, as in arn:aws:iam::ACCOUNT:role/NAME."
        raise InvalidParameterValue.of("PrincipalArn", arn, reason)
    return principal.identity


def _key(identity: str) -> Key:
    return Key(Table.QUEUES, _PARTITION, identity)


def _unknown_rights(item: Item | None) -> dict[str, list[str]]:
    stored = json.loads(item[_SCOPE]) if item else {}
    return {right: patterns for right, patterns in stored.items() if right not in list(Right)}


def _scope_in(item: Item | None) -> Scope:
    return Scope.of(json.loads(item[_SCOPE])) if item else NOTHING
