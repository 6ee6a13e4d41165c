"""Converts writes and range reads to the parameters of DynamoDB requests."""

from collections.abc import Iterator

from rowq.store.conditions import Absent, AllOf, AtLeast, AtMost, Condition, Equals, Exists
from rowq.store.dynamodb.values import Wire, item_to_wire, key_to_wire, value_to_wire
from rowq.store.items import PARTITION, SORT, Value
from rowq.store.writes import Check, Put, Update, Write


def write_parameters(write: Write | Check) -> Wire:
    """Return every parameter but TableName, for a single write or a part of a transaction."""
    placeholders = _Placeholders()
    parameters: Wire
    if isinstance(write, Put):
        parameters = {"Item": item_to_wire(write.key, write.item)}
    else:
        parameters = {"Key": key_to_wire(write.key)}
    if isinstance(write, Update):
        parameters["UpdateExpression"] = _update(write, placeholders)
    if write.when:
        parameters["ConditionExpression"] = " AND ".join(_clauses(write.when, placeholders))
        parameters["ReturnValuesOnConditionCheckFailure"] = "ALL_OLD"
    # DynamoDB rejects empty parameters.
    return {
        name: value for name, value in (parameters | placeholders.parameters()).items() if value
    }


def range_parameters(partition: str, after: str, before: str) -> Wire | None:
    """Return a query's parameters, or None if no key can lie strictly between the bounds.

    BETWEEN includes its bounds, and every item that is read costs money. Sort keys use only the
    characters from space to `}`, so each bound can be moved inward just enough to exclude itself.
    """
    if not before:
        return None
    first = after + " "
    last = before[:-1] + chr(ord(before[-1]) - 1) + "~"
    if first > last:
        return None
    placeholders = _Placeholders()
    condition = (
        f"{placeholders.name(PARTITION)} = {placeholders.value(partition)} AND "
        f"{placeholders.name(SORT)} BETWEEN {placeholders.value(first)} "
        f"AND {placeholders.value(last)}"
    )
    return {"KeyConditionExpression": condition, **placeholders.parameters()}


class _Placeholders:
    """Assigns placeholders, so that no name or value appears in an expression's text."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._values: Wire = {}

    def name(self, name: str) -> str:
        return self._names.setdefault(name, f"#{len(self._names)}")

    def value(self, value: Value) -> str:
        placeholder = f":{len(self._values)}"
        self._values[placeholder] = value_to_wire(value)
        return placeholder

    def parameters(self) -> Wire:
        return {
            "ExpressionAttributeNames": {short: name for name, short in self._names.items()},
            "ExpressionAttributeValues": self._values,
        }


def _clauses(condition: Condition, placeholders: _Placeholders) -> Iterator[str]:
    match condition:
        case Exists(name):
            yield f"attribute_exists({placeholders.name(name)})"
        case Absent(name):
            yield f"attribute_not_exists({placeholders.name(name)})"
        case Equals(name, value):
            yield f"{placeholders.name(name)} = {placeholders.value(value)}"
        case AtMost(name, value):
            yield f"{placeholders.name(name)} <= {placeholders.value(value)}"
        case AtLeast(name, value):
            yield f"{placeholders.name(name)} >= {placeholders.value(value)}"
        case AllOf(clauses):
            for clause in clauses:
                yield from _clauses(clause, placeholders)


def _update(update: Update, placeholders: _Placeholders) -> str:
    actions = {
        "SET": [
            f"{placeholders.name(n)} = {placeholders.value(value)}"
            for n, value in update.assign.items()
        ],
        "ADD": [
            f"{placeholders.name(n)} {placeholders.value(amount)}"
            for n, amount in update.add.items()
        ],
        "REMOVE": [placeholders.name(name) for name in update.remove],
    }
    return " ".join(f"{verb} {', '.join(parts)}" for verb, parts in actions.items() if parts)
