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


def _read(value: Any, shape: Shape, parameter: str) -> Any:
    match shape.type:
        case "string":
            if type(value) is not str:
                raise _must_be(parameter, "a string")
            if not value.isascii() and parameter not in _MESSAGE_TEXT and _SURROGATE.search(value):
                raise _must_be(parameter, "valid Unicode")
            return value
        case "structure":
            return _structure(value, shape, parameter)
        case "list" | "map":
            return _collection(value, shape, parameter)
    return _scalar(value, shape.type, parameter)


def _collection(value: Any, shape: Shape, parameter: str) -> list[Any] | dict[str, Any]:
    if shape.type == "list":
        if type(value) not in (list, tuple) or len(value) > MAX_COLLECTION_SIZE:
            raise _must_be(parameter, f"a list of at most {MAX_COLLECTION_SIZE} items")
        return [_read(item, shape.members["member"], f"{parameter}.N") for item in value]
    if type(value) is not dict or len(value) > MAX_COLLECTION_SIZE:
        raise _must_be(parameter, f"a map of at most {MAX_COLLECTION_SIZE} entries")
    keys, values = shape.members["key"], shape.members["value"]
    return {
        _read(key, keys, f"{parameter}.N.Name"): _read(item, values, f"{parameter}.N.Value")
        for key, item in value.items()
    }


def _scalar(value: Any, kind: str, parameter: str) -> Any:
    if kind == "blob":
        try:
            return value if type(value) is bytes else base64.b64decode(value, validate=True)
        except (TypeError, ValueError):
            raise _must_be(parameter, "base64") from None
    if kind == "boolean":
        if type(value) is not bool:
            raise _must_be(parameter, "true or false")
        return value
    bits = {"integer": 32, "long": 64}[kind]
    if type(value) is not int or not -(2 ** (bits - 1)) <= value < 2 ** (bits - 1):
        raise _must_be(parameter, f"a {bits}-bit integer")
    return value


def _must_be(parameter: str, expected: str) -> InvalidParameterValue:
    return InvalidParameterValue(
        f"Value for parameter {parameter} is invalid. Reason: Must be {expected}."
    )
