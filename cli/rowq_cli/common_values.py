"""Counting the values that messages share. For dead letters, these often show why they failed."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

import rowq

MAX_VALUES = 20
MAX_FIELDS = 500
MAX_DEPTH = 4
MAX_CHARACTERS = 60
# Beyond this many distinct values, the counts move to a temporary file.
MAX_IN_MEMORY = 20_000

SOURCE = "(failed in)"

# Texts are stored as JSON, because a body's JSON can hold lone surrogates, which SQLite refuses.
_TABLE = "CREATE TABLE counts (field TEXT, value TEXT, messages INT, UNIQUE (field, value))"
_ADD = """
    INSERT INTO counts VALUES (?, ?, ?)
    ON CONFLICT (field, value) DO UPDATE SET messages = messages + excluded.messages"""
# A field whose values never repeat is probably an id or a timestamp, so it is left out.
_FIELDS = """
    SELECT min(rowid), field, count(*), sum(messages) FROM counts GROUP BY field
    HAVING count(*) = 1 OR max(messages) > 1 ORDER BY max(messages) DESC, min(rowid) LIMIT ?"""
_COMMONEST = (
    "SELECT value, messages FROM counts WHERE field = ? ORDER BY messages DESC, rowid LIMIT ?"
)


class Others(NamedTuple):
    values: int
    messages: int


class Field(NamedTuple):
    # The number of messages that have each of the most common values, in descending order.
    commonest: dict[str, int]
    values: int
    messages: int

    def others(self, shown: int = MAX_VALUES) -> Others:
        """Count the values and messages that remain after the `shown` most common values."""
        counts = list(self.commonest.values())[:shown]
        return Others(self.values - len(counts), self.messages - sum(counts))


def tally(messages: Iterable[rowq.Peeked]) -> tuple[int, dict[str, Field]]:
    """Return the number of messages, and exact counts for each field whose values repeat."""
    total, recent = 0, Counter[tuple[str, str]]()
    # A database with no name is a temporary file.
    with closing(sqlite3.connect("")) as counts:
        counts.execute(_TABLE)
        for message in messages:
            total += 1
            recent.update((field, _shortened(value)) for field, value in _fields(message))
            if len(recent) > MAX_IN_MEMORY:
                _store(recent, counts)
        _store(recent, counts)
        fields = sorted(counts.execute(_FIELDS, [MAX_FIELDS]))
        return total, {
            json.loads(field): Field(_commonest(counts, field), values, held)
            for _, field, values, held in fields
        }


def _shortened(value: str) -> str:
    return value[:MAX_CHARACTERS] + "..." * (len(value) > MAX_CHARACTERS)


def _store(recent: Counter[tuple[str, str]], counts: sqlite3.Connection) -> None:
    counts.executemany(_ADD, ((*map(json.dumps, pair), n) for pair, n in recent.items()))
    recent.clear()


def _commonest(counts: sqlite3.Connection, field: str) -> dict[str, int]:
    return {json.loads(value): n for value, n in counts.execute(_COMMONEST, [field, MAX_VALUES])}


def _fields(message: rowq.Peeked) -> Iterator[tuple[str, str]]:
    """Name the body's fields as --where does. Put all other names in parentheses."""
    facts = {"(state)": message.state.lower(), SOURCE: message.source}
    facts["(group)"] = message.group_id
    yield from ((field, value) for field, value in facts.items() if value)
    for name, (_, value) in message.typed_attributes.items():
        if isinstance(value, str):
            yield f"(attribute {name})", value
    body: object = message.body
    with suppress(ValueError, RecursionError):
        # A number stays as it was written, so that --where finds it.
        body = json.loads(message.body, parse_float=str)
    yield from _leaves(body, ()) if isinstance(body, dict) else [("(body)", message.body)]


def _leaves(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items() if len(path) < MAX_DEPTH else ():
            yield from _leaves(inner, (*path, name))
    elif not isinstance(value, list):
        yield ".".join(path), value if isinstance(value, str) else json.dumps(value)
