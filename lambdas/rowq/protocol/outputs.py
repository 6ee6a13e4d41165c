"""Prepares an action's result to be encoded, for both protocols."""

import base64
from collections.abc import Callable
from typing import Any

from rowq.protocol.model import Members, Shape

_EncodeBlob = Callable[[bytes], object]


def _to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def write_output(shape: Shape, members: Members, encode_blob: _EncodeBlob = _to_base64) -> Members:
    """Encode blobs, and leave out None. As in SQS, an empty optional collection is left out too."""
    return {
        name: value if type(value) is str else _write(value, shape.members[name], encode_blob)
        for name, value in members.items()
        if value or (value is not None and not _is_optional_collection(shape, name))
    }


def _is_optional_collection(shape: Shape, name: str) -> bool:
    return shape.members[name].type in ("list", "map") and name not in shape.required


def _write(value: Any, shape: Shape, encode_blob: _EncodeBlob) -> Any:
    match shape.type:
        case "structure":
            return write_output(shape, value, encode_blob)
        case "list":
            return [_write(item, shape.members["member"], encode_blob) for item in value]
        case "map":
            values = shape.members["value"]
            return {key: _write(item, values, encode_blob) for key, item in value.items()}
        case "blob":
            return encode_blob(value)
    return value
