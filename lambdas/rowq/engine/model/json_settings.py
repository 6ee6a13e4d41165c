"""Parsing attributes whose value is a JSON object. An invalid one raises ValueError."""

import json
from collections.abc import Collection, Mapping
from typing import Any

MAX_CHARACTERS = 4_096


def read(text: str, *, required: Collection[str], optional: Collection[str] = ()) -> dict[str, Any]:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"Must be a JSON object of at most {MAX_CHARACTERS} characters.")
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise ValueError(f"Must be a JSON object that has {', '.join(required)}.")
    for name in required:
        if name not in found:
            raise ValueError(f"It does not contain the mandatory attribute {name}.")
    for name in found:
        if name not in required and name not in optional:
            raise ValueError(f"It has the unknown attribute {name}.")
    return found


def write(members: Mapping[str, object]) -> str:
    return json.dumps(members, separators=(",", ":"))
