"""Checking the tables of a TOML file, with errors that say where the mistake is."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import click

from rowq.engine import QueueError
from rowq_cli.terminal import Failure

_TYPE_NAMES = {str: "a string", dict: "a table", int: "a whole number", bool: "true or false"}


def checked_table(table: object, types: Mapping[str, type]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ValueError("It must be a table.")
    for key, value in table.items():
        if key not in types:
            (nearest,) = get_close_matches(key.lower(), types, n=1, cutoff=0)
            raise ValueError(f"There is no setting {key}. The nearest is {nearest}.")
        if type(value) is not types[key]:
            raise ValueError(f"{key} must be {_TYPE_NAMES[types[key]]}.")
    return table


def string_table(table: Mapping[str, Any], key: str) -> dict[str, str]:
    if not isinstance(inner := table.get(key, {}), dict):
        raise ValueError(f'{key} must be a table, such as {{name = "value"}}.')
    return {
        name: json.dumps(value) if isinstance(value, dict | bool) else str(value)
        for name, value in inner.items()
    }


@contextmanager
def errors_prefixed(place: object) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, QueueError, click.ClickException) as error:
        raise Failure(f"{place}: {error}") from None
    except RecursionError:
        raise Failure(f"{place}: Its tables or arrays are nested too deeply.") from None
