"""The MD5 digests that SDKs use to check that a message arrived unchanged."""

import hashlib
from collections.abc import Mapping

from rowq.engine import Attribute

_TEXT, _BINARY = b"\x01", b"\x02"


def md5_of_body(body: str) -> str:
    return hashlib.md5(body.encode(), usedforsecurity=False).hexdigest()


def md5_of_attributes(attributes: Mapping[str, Attribute]) -> str | None:
    if not attributes:
        return None
    digest = hashlib.md5(usedforsecurity=False)
    for name, (data_type, value) in sorted(attributes.items()):
        digest.update(_with_length(name.encode()) + _with_length(data_type.encode()))
        if isinstance(value, str):
            digest.update(_TEXT + _with_length(value.encode()))
        else:
            digest.update(_BINARY + _with_length(value))
    return digest.hexdigest()


def _with_length(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data
