"""The MD5s by which SDKs check that a message came through whole."""

import hashlib
from collections.abc import Mapping

from rowq.engine import Attribute

_TEXT, _BINARY = b"\x01", b"\x02"
# A copy saves looking the algorithm up again.
_new_md5 = hashlib.md5(usedforsecurity=False).copy


def md5_of_body(body: str) -> str:
    digest = _new_md5()
    digest.update(body.encode())
    return digest.hexdigest()


def md5_of_attributes(attributes: Mapping[str, Attribute]) -> str | None:
    if not attributes:
        return None
    digest = _new_md5()
    for name, (data_type, value) in sorted(attributes.items()):
        digest.update(_sized(name.encode()) + _sized(data_type.encode()))
        if isinstance(value, str):
            digest.update(_TEXT + _sized(value.encode()))
        else:
            digest.update(_BINARY + _sized(value))
    return digest.hexdigest()


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data
