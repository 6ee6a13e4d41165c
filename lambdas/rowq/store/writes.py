"""Conditional writes. `apply` takes the item before a write, and returns the item after it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rowq.store.conditions import Condition
from rowq.store.items import Item, Key


@dataclass(slots=True)
class Put:
    key: Key
    item: Item
    when: Condition | None = None

    def apply(self, before: Item | None) -> Item:
        return self.item


@dataclass(slots=True)
class Update:
    """Creates the item if it is missing, unless `when` forbids that."""

    key: Key
    assign: Item = field(default_factory=dict)
    add: Mapping[str, int] = field(default_factory=dict)
    remove: Sequence[str] = ()
    when: Condition | None = None

    def apply(self, before: Item | None) -> Item:
        after = {**(before or {}), **self.assign}
        for name, amount in self.add.items():
            after[name] = after.get(name, 0) + amount
        for name in self.remove:
            after.pop(name, None)
        return after


@dataclass(slots=True)
class Delete:
    key: Key
    when: Condition | None = None

    def apply(self, before: Item | None) -> None:
        return None


@dataclass(slots=True)
class Check:
    """Makes a transaction depend on an item that it does not change."""

    key: Key
    when: Condition

    def apply(self, before: Item | None) -> Item | None:
        return before


@dataclass(slots=True)
class UserWrite:
    """An entry of DynamoDB's `TransactItems` that writes to one of the user's own tables."""

    action: Mapping[str, Any]


Write = Put | Update | Delete
# One part of a transaction.
Action = Write | Check | UserWrite
