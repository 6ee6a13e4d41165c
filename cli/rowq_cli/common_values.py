"""What messages have in common, which for dead letters is often why they failed."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

import rowq

# A field with more values than this is an id or a time, and says nothing about a group.
MAX_VALUES = 20
MAX_FIELDS = 500
MAX_DEPTH = 4
MAX_CHARACTERS = 60

SOURCE = "(failed in)"


def tally(messages: Iterable[rowq.Peeked]) -> tuple[int, dict[str, dict[str, int]]]:
    """The number of messages, and for each field whose values recur, how many have each."""
    fields: dict[str, Counter[str]] = {}
    total = 0
    for message in messages:
        total += 1
        for field, value in _fields(message):
            if field in fields or len(fields) < MAX_FIELDS:
                values = fields.setdefault(field, Counter())
                if len(values) <= MAX_VALUES:
                    values[value[:MAX_CHARACTERS] + "..." * (len(value) > MAX_CHARACTERS)] += 1
    return total, {
        field: dict(values.most_common())
        for field, values in fields.items()
        if len(values) <= MAX_VALUES and (len(values) == 1 or max(values.values()) > 1)
    }


def _fields(message: rowq.Peeked) -> Iterator[tuple[str, str]]:
    """A field of the body is named as --where takes it, and the rest are in brackets."""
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
