"""Checks a request's members against the model, whichever protocol carried them."""

import base64
import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from rowq.engine import InvalidParameterValue, MissingParameter
from rowq.protocol.model import Members, Shape

# Far above what any action accepts, so that its own, more exact, refusal comes first.
MAX_COLLECTION_SIZE = 1_000

_SURROGATE = re.compile("[\ud800-\udfff]")

_Reader = Callable[[Any], Any]


def read_input(shape: Shape, members: Members) -> Members:
    """Return the members that the model knows, each of its type, with blobs as bytes.

    Enumerations are not enforced: SQS skips some unknown names, and rowq adds some of its own.
    """
    checked: Members = _reader(shape, shape.name)(members)
    return checked


@functools.cache
def _reader(shape: Shape, parameter: str) -> _Reader:
    return _COMPILERS[shape.type](shape, parameter)


def _wrong(parameter: str, expected: str) -> InvalidParameterValue:
    return InvalidParameterValue(
        f"Value for parameter {parameter} is invalid. Reason: Must be {expected}."
    )


def _structure(shape: Shape, parameter: str) -> _Reader:
    readers = {name: _reader(member, name) for name, member in shape.members.items()}
    required = set(shape.required)
    texts = {name for name, member in shape.members.items() if member.type == "string"}

    def read(value: Any) -> Members:
        if type(value) is not dict:
            raise _wrong(parameter, "an object")
        if required <= value.keys() <= texts and _is_ascii_text(value.values()):
            return value  # Most requests and entries are such, and no reader would object.
        for name in shape.required:
            if value.get(name) is None:
                raise MissingParameter(name)
        members = {}
        for name, member in value.items():
            if member is not None and name in readers:
                members[name] = readers[name](member)
        return members

    return read


def _is_ascii_text(values: Iterable[Any]) -> bool:
    try:
        return all(map(str.isascii, values))
    except TypeError:
        return False


def _list(shape: Shape, parameter: str) -> _Reader:
    read_item = _reader(shape.members["member"], f"{parameter}.N")

    def read(value: Any) -> list[Any]:
        if type(value) not in (list, tuple) or len(value) > MAX_COLLECTION_SIZE:
            raise _wrong(parameter, f"a list of at most {MAX_COLLECTION_SIZE} items")
        return list(map(read_item, value))

    return read


def _map(shape: Shape, parameter: str) -> _Reader:
    read_key = _reader(shape.members["key"], f"{parameter}.N.Name")
    read_value = _reader(shape.members["value"], f"{parameter}.N.Value")

    def read(value: Any) -> dict[str, Any]:
        if type(value) is not dict or len(value) > MAX_COLLECTION_SIZE:
            raise _wrong(parameter, f"a map of at most {MAX_COLLECTION_SIZE} entries")
        return {read_key(key): read_value(item) for key, item in value.items()}

    return read


def _string(_: Shape, parameter: str) -> _Reader:
    # The engine checks a message's characters, so that one entry of a batch can fail alone.
    engine_checks = parameter in ("MessageBody", "StringValue")

    def read(value: Any) -> str:
        if type(value) is not str:
            raise _wrong(parameter, "a string")
        if not (engine_checks or value.isascii()) and _SURROGATE.search(value):
            raise _wrong(parameter, "valid Unicode")
        return value

    return read


def _integer(shape: Shape, parameter: str) -> _Reader:
    bits = 64 if shape.type == "long" else 32
    bound = 1 << (bits - 1)

    def read(value: Any) -> int:
        if type(value) is not int or not -bound <= value < bound:
            raise _wrong(parameter, f"a {bits}-bit integer")
        return value

    return read


def _boolean(_: Shape, parameter: str) -> _Reader:
    def read(value: Any) -> bool:
        if type(value) is not bool:
            raise _wrong(parameter, "true or false")
        return value

    return read


def _blob(_: Shape, parameter: str) -> _Reader:
    def read(value: Any) -> bytes:
        try:
            return value if type(value) is bytes else base64.b64decode(value, validate=True)
        except (TypeError, ValueError):
            raise _wrong(parameter, "base64") from None

    return read


_COMPILERS: dict[str, Callable[[Shape, str], _Reader]] = {
    "structure": _structure,
    "list": _list,
    "map": _map,
    "string": _string,
    "integer": _integer,
    "long": _integer,
    "boolean": _boolean,
    "blob": _blob,
}
