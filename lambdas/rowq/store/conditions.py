"""Conditions on one item's attributes. A missing item is one with no attributes."""

from dataclasses import dataclass

from rowq.store.items import Item, Value


@dataclass(slots=True)
class Exists:
    name: str

    def holds(self, item: Item) -> bool:
        return self.name in item


@dataclass(slots=True)
class Absent:
    name: str

    def holds(self, item: Item) -> bool:
        return self.name not in item


@dataclass(slots=True)
class Equals:
    name: str
    value: Value

    def holds(self, item: Item) -> bool:
        return item.get(self.name) == self.value


@dataclass(slots=True)
class AtMost:
    """The attribute exists and is no greater than `value`."""

    name: str
    value: int

    def holds(self, item: Item) -> bool:
        return self.name in item and item[self.name] <= self.value


@dataclass(slots=True)
class AtLeast:
    """The attribute exists and is no less than `value`."""

    name: str
    value: int

    def holds(self, item: Item) -> bool:
        return self.name in item and item[self.name] >= self.value


@dataclass(slots=True)
class AllOf:
    """Clauses may nest, and may be empty."""

    clauses: "list[Condition]"

    def holds(self, item: Item) -> bool:
        return all(clause.holds(item) for clause in self.clauses)


Condition = Exists | Absent | Equals | AtMost | AtLeast | AllOf

ALWAYS = AllOf([])
