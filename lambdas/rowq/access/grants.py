"""Grants: the rights given to IAM roles and users.

A grant is bound to the unique id of its role or user, so a new role with the same name does not
inherit it. A grant that has no id yet is bound to the first caller that uses it.
"""

import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from rowq.access.cache import CachedRecords
from rowq.access.principals import Principal
from rowq.access.scopes import NOTHING, Right, Scope
from rowq.engine import Engine, InvalidParameterValue, ResourceNotFoundException, compare_and_swap
from rowq.store import (
    Absent,
    AllOf,
    Condition,
    ConditionFailed,
    Delete,
    Equals,
    Exists,
    Item,
    Table,
    Update,
)

_PARTITION = "#grants"
_SCOPE = "scope"
_ID = "principal_id"

# Returns the unique id of the role or user with this ARN, or raises if there is none.
FindId = Callable[[str], Awaitable[str]]

log = logging.getLogger(__name__)


class Grant(NamedTuple):
    # The role or user, as `Principal` names it.
    identity: str
    arn: str
    scope: Scope


class _StoredGrant(NamedTuple):
    scope: Scope
    principal_id: str | None


class Grants:
    def __init__(self, engine: Engine, find_id: FindId | None = None) -> None:
        self._store = engine.store
        self._find_id = find_id
        self._records = CachedRecords(engine, _PARTITION, "The grant of", _stored_grant)

    async def scope_of(self, principal: Principal, principal_id: str) -> Scope:
        if not principal.identity:
            return NOTHING
        held = await self._records.cache.get(principal.identity)
        if held.scope.pairs and held.principal_id is None:
            held = await self._bind(principal.identity, principal_id)
        if held.principal_id not in (None, principal_id):
            log.warning(
                "%s has been re-created since it was granted its rights. Grant them again.",
                principal.identity,
            )
            return NOTHING
        return held.scope

    async def add(self, arn: str, scope: Scope) -> Grant:
        """Add rights. Those of a deleted role or user with the same name are dropped."""
        identity = _identity(arn)
        principal_id = await self._find_id(arn) if self._find_id else None
        return await self._change(
            identity, arn, lambda held: Scope(held.pairs | scope.pairs), principal_id
        )

    async def revoke(self, arn: str, scope: Scope | None) -> Grant:
        """Remove exactly the rights in `scope`, or all rights if it is None.

        Naming a right that was not granted is an error. Otherwise, revoking `orders` from a role
        that has `orders*` would appear to succeed.
        """
        identity = _identity(arn)
        item = await self._store.get(self._records.key(identity))
        if item is None:
            raise ResourceNotFoundException(f"{arn} has no grant.")
        if scope is None:
            # Deleting is safe even if the grant uses features that this release does not know.
            await self._records.write(Delete(self._records.key(identity)))
            return Grant(identity, arn, NOTHING)
        held = _scope_in(item)
        if missing := scope.pairs - held.pairs:
            right, pattern = min(missing)
            raise ResourceNotFoundException(
                f"{arn} was not granted {right} on {pattern}. It has {json.dumps(held.by_right())}."
            )
        return await self._change(identity, arn, lambda held: Scope(held.pairs - scope.pairs))

    async def page(self, after: str, limit: int) -> list[Grant]:
        items = await self._store.read(Table.QUEUES, _PARTITION, after=after, limit=limit)
        return [Grant(identity, item["arn"], _scope_in(item)) for identity, item in items]

    async def _bind(self, identity: str, principal_id: str) -> _StoredGrant:
        key = self._records.key(identity)
        unbound = AllOf([Exists(_SCOPE), Absent(_ID)])
        # If the condition fails, the grant was bound or revoked meanwhile, as the next read shows.
        with suppress(ConditionFailed):
            await self._records.write(Update(key, {_ID: principal_id}, when=unbound))
        return await self._records.cache.get(identity)

    async def _change(
        self,
        identity: str,
        arn: str,
        edit: Callable[[Scope], Scope],
        principal_id: str | None = None,
    ) -> Grant:
        key = self._records.key(identity)

        async def attempt() -> Grant:
            item = await self._records.read(identity)
            unchanged = AllOf([_is_unchanged(item, _SCOPE), _is_unchanged(item, _ID)])
            if item and principal_id and item.get(_ID, principal_id) != principal_id:
                item = None
            scope = edit(_scope_in(item))
            rights = _unknown_rights(item) | scope.by_right()
            binding = {_ID: principal_id} if principal_id else {}
            # Unlike a put, an update keeps the fields that a later release has added.
            update = Update(key, {"arn": arn, _SCOPE: json.dumps(rights)} | binding, when=unchanged)
            await self._records.write(update if rights else Delete(key, unchanged))
            return Grant(identity, arn, scope)

        return await compare_and_swap(attempt, what="the grant")


def _identity(arn: str) -> str:
    principal = Principal.of(arn)
    if principal is None or principal.session or not principal.identity:
        reason = "Must be the ARN of an IAM role or user, as in arn:aws:iam::ACCOUNT:role/NAME."
        raise InvalidParameterValue.of("PrincipalArn", arn, reason)
    return principal.identity


def _stored_grant(item: Item | None) -> _StoredGrant:
    return _StoredGrant(_scope_in(item), item.get(_ID) if item else None)


def _is_unchanged(item: Item | None, name: str) -> Condition:
    return Equals(name, item[name]) if item and name in item else Absent(name)


def _unknown_rights(item: Item | None) -> dict[str, list[str]]:
    stored = json.loads(item[_SCOPE]) if item else {}
    return {right: patterns for right, patterns in stored.items() if right not in list(Right)}


def _scope_in(item: Item | None) -> Scope:
    return Scope.of(json.loads(item[_SCOPE])) if item else NOTHING
