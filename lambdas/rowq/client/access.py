"""Manages a service's access keys, and its grants to IAM roles and users."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from rowq.client.client_and_queue import Client
from rowq.client.transport import Members, paged
from rowq.client.values import from_epoch_ms

# A queue's name or a prefix that ends in `*`, or several of those.
Queues = str | Iterable[str]


class Rights(NamedTuple):
    send: tuple[str, ...] = ()
    consume: tuple[str, ...] = ()
    admin: tuple[str, ...] = ()


class Key(NamedTuple):
    id: str
    name: str
    rights: Rights
    created: datetime


@dataclass(frozen=True)
class NewKey:
    id: str
    secret: str = field(repr=False)

    @property
    def credentials(self) -> str:
        """The key in the form that `connect(key=...)` and ROWQ_KEY take."""
        return f"{self.id}:{self.secret}"


class Grant(NamedTuple):
    arn: str
    rights: Rights


class Access:
    """Manages keys and grants. The client must have the admin right on `*`."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def create_key(
        self, name: str, *, send: Queues = (), consume: Queues = (), admin: Queues = ()
    ) -> NewKey:
        """Create a key. Its secret cannot be retrieved later."""
        response = self._client.call("CreateKey", Name=name, Scope=_scope(send, consume, admin))
        return NewKey(response["Key"]["KeyId"], response["Secret"])

    def list_keys(self) -> Iterator[Key]:
        for key in paged(self._client.transport, "ListKeys", "Keys"):
            created = from_epoch_ms(key["CreatedTimestamp"])
            yield Key(key["KeyId"], key["Name"], _rights(key["Scope"]), created)

    def revoke_key(self, key_id: str) -> None:
        self._client.call("RevokeKey", KeyId=key_id)

    def grant(
        self, arn: str, *, send: Queues = (), consume: Queues = (), admin: Queues = ()
    ) -> Grant:
        """Add to the rights of an IAM role or user, and return all the rights that it now has."""
        scope = _scope(send, consume, admin)
        return _grant(self._client.call("AddGrant", PrincipalArn=arn, Scope=scope)["Grant"])

    def list_grants(self) -> Iterator[Grant]:
        return map(_grant, paged(self._client.transport, "ListGrants", "Grants"))

    def revoke(
        self, arn: str, *, send: Queues = (), consume: Queues = (), admin: Queues = ()
    ) -> Grant:
        """Remove these rights, written exactly as they were granted, or all if none is named."""
        scope = _scope(send, consume, admin)
        members = {"Scope": scope} if scope else {}
        return _grant(self._client.call("RevokeGrant", PrincipalArn=arn, **members)["Grant"])


def _scope(*queues: Queues) -> dict[str, list[str]]:
    listed = ([each] if isinstance(each, str) else list(each) for each in queues)
    return {right.title(): each for right, each in zip(Rights._fields, listed, strict=True) if each}


def _rights(scope: dict[str, Any]) -> Rights:
    return Rights(*(tuple(scope.get(right.title(), ())) for right in Rights._fields))


def _grant(members: Members) -> Grant:
    return Grant(members["PrincipalArn"], _rights(members["Scope"]))
