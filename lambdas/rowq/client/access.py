"""Access keys and grants, and their forms in the API."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from rowq.client.transport import Members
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


def scope_members(*queues: Queues) -> dict[str, list[str]]:
    listed = ([each] if isinstance(each, str) else list(each) for each in queues)
    return {right.title(): each for right, each in zip(Rights._fields, listed, strict=True) if each}


def _rights(scope: dict[str, Any]) -> Rights:
    return Rights(*(tuple(scope.get(right.title(), ())) for right in Rights._fields))
