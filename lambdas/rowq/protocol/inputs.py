"""Validates a request's members against the service model, for both protocols."""

import base64
import re
from typing import Any

from rowq.engine import InvalidParameterValue, MissingParameter
from rowq.protocol.model import Members, Shape

# This is far above every action's own limit, so that the caller gets the action's exact error.
MAX_COLLECTION_SIZE = 1_000

_SURROGATE = re.compile("[\ud800-\udfff]")
# The engine checks the characters of these, so that one entry of a batch can fail alone.
_MESSAGE_TEXT = ("MessageBody", "StringValue")


def read_input(shape: Shape, members: Members) -> Members:
    """Check each member's type, decode blobs, and drop the members that the model does not know.

    Enumerations are not enforced: SQS ignores some unknown names, and rowq adds some of its own.
    """
    return _structure(members, shape, shape.name)


def _structure(value: Any, shape: Shape, parameter: str) -> Members:
    if type(value) is not dict:
        raise _must_be(parameter, "an object")
    for name in shape.required:
        if value.get(name) is None:
            raise MissingParameter(name)
    return {
        name: _read(member, shape.members[name], name)
        for name, member in value.items()
        if member is not None and name in shape.members
    }


def _list(value: Any, shape: Shape, parameter: str) -> list[Any]:
    if type(value) not in (list, tuple) or len(value) > MAX_COLLECTION_SIZE:
        raise _must_be(parameter, f"a list of at most {MAX_COLLECTION_SIZE} items")
    return [_read(item, shape.members["member"], f"{parameter}.N") for item in value]


def _map(value: Any, shape: Shape, parameter: str) -> dict[str, Any]:
    if type(value) is not dict or len(value) > MAX_COLLECTION_SIZE:
        raise _must_be(parameter, f"a map of at most {MAX_COLLECTION_SIZE} entries")
    keys, values = shape.members["key"], shape.members["value"]
    return {
        _read(key, keys, f"{parameter}.N.Name"): _read(item, values, f"{parameter}.N.Value")
        for key, item in value.items()
    }


def _string(value: Any, _: Shape, parameter: str) -> str:
    if type(value) is not str:
        raise _must_be(parameter, "a string")
    if parameter not in _MESSAGE_TEXT and not value.isascii() and _SURROGATE.search(value):
        raise _must_be(parameter, "valid Unicode")
    return value


def _integer(value: Any, shape: Shape, parameter: str) -> int:
    bits = 64 if shape.type == "long" else 32
    bound = 1 << (bits - 1)
    if type(value) is not int or not -bound <= value < bound:
        raise _must_be(parameter, f"a {bits}-bit integer")
    return value


def _boolean(value: Any, _: Shape, parameter: str) -> bool:
    if type(value) is not bool:
        raise _must_be(parameter, "true or false")
    return value


def _blob(value: Any, _: Shape, parameter: str) -> bytes:
    try:
        return value if type(value) is bytes else base64.b64decode(value, validate=True)
    except (TypeError, ValueError):
        raise _must_be(parameter, "base64") from None


_READERS = {
    "structure": _structure,
    "list": _list,
    "map": _map,
    "string": _string,
    "integer": _integer,
    "long": _integer,
    "boolean": _boolean,
    "blob": _blob,
}


def _read(value: Any, shape: Shape, parameter: str) -> Any:
    return _READERS[shape.type](value, shape, parameter)


def _must_be(parameter: str, expected: str) -> InvalidParameterValue:
    return InvalidParameterValue(
        f"Value for parameter {parameter} is invalid. Reason: Must be {expected}."
    )
