"""Shapes an action's result for the wire, whichever protocol will carry it."""

import base64
import functools
from collections.abc import Callable
from typing import Any

from rowq.protocol.model import Members, Shape

_Writer = Callable[[Any], Any]


def _in_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def write_output(shape: Shape, members: Members, write_blob: _Writer = _in_base64) -> Members:
    """Leave out None and, as SQS does, optional collections that are empty."""
    written: Members = _structure(shape, write_blob)(members)
    return written


def _writer(shape: Shape, write_blob: _Writer) -> _Writer | None:
    """None for a value that goes out as it is."""
    if shape.type == "structure":
        return _structure(shape, write_blob)
    if shape.type == "blob":
        return write_blob
    if shape.type == "list" and (write_item := _writer(shape.members["member"], write_blob)):
        return lambda items: list(map(write_item, items))
    if shape.type == "map" and (write_value := _writer(shape.members["value"], write_blob)):
        return lambda entries: {key: write_value(value) for key, value in entries.items()}
    return None


@functools.cache
def _structure(shape: Shape, write_blob: _Writer) -> _Writer:
    writers = {name: _writer(member, write_blob) for name, member in shape.members.items()}
    left_out_if_empty = {
        name
        for name, member in shape.members.items()
        if member.type in ("list", "map") and name not in shape.required
    }
    as_they_are = {name for name, write_member in writers.items() if not write_member}

    def write(members: Members) -> Members:
        if members.keys() <= as_they_are and all(members.values()):
            return members
        written = {}
        for name, value in members.items():
            if value or (value is not None and name not in left_out_if_empty):
                write_member = writers[name]
                written[name] = write_member(value) if write_member else value
        return written

    return write
