"""Access keys and grants, and their forms in the API."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, TypedDict

from rowq.client.transport import Members
from rowq.client.values import from_epoch_ms

# A queue's or a topic's name, or a prefix that ends in `*`, or several of those.
Queues = str | Iterable[str]


class Rights(NamedTuple):
    send: tuple[str, ...] = ()
    consume: tuple[str, ...] = ()
    admin: tuple[str, ...] = ()
    publish: tuple[str, ...] = ()
    subscribe: tuple[str, ...] = ()
    topic_admin: tuple[str, ...] = ()


class RightsOptions(TypedDict, total=False):
    send: Queues
    consume: Queues
    admin: Queues
    publish: Queues
    subscribe: Queues
    topic_admin: Queues


# The API's name for each field of `Rights`.
_MEMBERS = {field: field.title().replace("_", "") for field in Rights._fields}


class Key(NamedTuple):
    id: str
    name: str
    rights: Rights
    created: datetime

    @classmethod
    def of(cls, members: Members) -> "Key":
        created = from_epoch_ms(members["CreatedTimestamp"])
        return cls(members["KeyId"], members["Name"], _rights(members["Scope"]), created)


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

    @classmethod
    def of(cls, members: Members) -> "Grant":
        return cls(members["PrincipalArn"], _rights(members["Scope"]))


def scope_members(rights: Mapping[str, Any]) -> dict[str, list[str]]:
    if unknown := rights.keys() - _MEMBERS.keys():
        raise TypeError(f"There is no right {min(unknown)}. The rights are {', '.join(_MEMBERS)}.")
    listed = {right: [each] if isinstance(each, str) else [*each] for right, each in rights.items()}
    return {_MEMBERS[right]: each for right, each in listed.items() if each}


def _rights(scope: dict[str, Any]) -> Rights:
    return Rights(*(tuple(scope.get(member, ())) for member in _MEMBERS.values()))
