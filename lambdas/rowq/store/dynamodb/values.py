"""Converts items to and from DynamoDB's attribute values."""

from base64 import b64decode
from collections.abc import Mapping
from typing import Any

from rowq.store.items import PARTITION, SORT, Item, Key, Table, Value

Wire = dict[str, Any]


def value_to_wire(value: Value) -> Wire:
    if isinstance(value, int):
        return {"N": str(value)}
    return {"S": value} if isinstance(value, str) else {"B": value}


def key_to_wire(key: Key) -> Wire:
    return {PARTITION: {"S": key.partition}, SORT: {"S": key.sort}}


def key_from_wire(table: Table, attribute_values: Mapping[str, Any]) -> Key:
    return Key(table, attribute_values[PARTITION]["S"], attribute_values[SORT]["S"])


def item_to_wire(key: Key, item: Item) -> Wire:
    return {name: value_to_wire(value) for name, value in item.items()} | key_to_wire(key)


def item_from_wire(attribute_values: Mapping[str, Any]) -> Item:
    """Decode an item from a boto3 response or a stream record, leaving out its key."""
    return {
        name: _value_from_wire(value)
        for name, value in attribute_values.items()
        if name not in (PARTITION, SORT)
    }


def found_in(response: Mapping[str, Any], member: str) -> Item | None:
    return item_from_wire(response[member]) if response.get(member) else None


def _value_from_wire(typed: Wire) -> Value:
    value: str | bytes
    ((kind, value),) = typed.items()
    if kind == "N":
        return int(value)
    # boto3 decodes binary values, except within errors. Lambda's stream events leave them encoded.
    return b64decode(value) if kind == "B" and isinstance(value, str) else value
