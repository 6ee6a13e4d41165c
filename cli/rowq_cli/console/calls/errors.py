"""Errors as the page shows them: in a form's words, and with the field that caused them."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

import click

import rowq
from rowq_cli.console.calls.labels import LABELS
from rowq_cli.setting_options import OPTIONS

T = TypeVar("T")

_PREAMBLE = re.compile(r".*?\bReason: ", re.DOTALL)
_LONG_DELAY = re.compile(r".*\bDelaySeconds\b.*Must be a whole number.*")
_PLAIN_WORDS = {
    r"Must be >= (\d+) and <= (\d+), if provided": r"Must be from \1 to \2 seconds",
    r"The request must contain the parameter \w+": "This is required",
    r"The queue should either have ContentBasedDeduplication.*": (
        "This is required, unless the queue has content-based deduplication."
    ),
    r"Message \(user\) attribute": "The attribute",
    r"Message(Group|Deduplication)Id can": "It can",
    r"There is already a task running\..*": "The queue is running another task. Wait, or stop it.",
    r"Only one PurgeQueue operation on \S+ is allowed": "A queue can be purged only once",
} | {rf"\b{each.attribute}\b": LABELS.get(name, name).lower() for name, each in OPTIONS.items()}


class BadField(rowq.InvalidRequest):
    def __init__(self, field: str, text: str) -> None:
        super().__init__(text)
        self.field = field


@contextmanager
def about(field: str) -> Iterator[None]:
    """Blame the field for any input that the command line's parsers refuse in this block."""
    try:
        yield
    except click.ClickException as error:
        raise BadField(field, error.message) from None


def parsed(field: str, parse: Callable[[str], T], text: str) -> T | None:
    """Return None if the field is empty."""
    with about(field):
        return parse(text.strip()) if text.strip() else None


def described(error: rowq.RowqError, fields: Mapping[str, str]) -> dict[str, object]:
    kind, text, field = type(error).__name__, str(error), None
    if isinstance(error, BadField):
        kind, field = "InvalidRequest", error.field
    elif isinstance(error, rowq.Refused) and not isinstance(error, rowq.AccessDenied):
        # The value that the user typed could itself look like the name of a parameter.
        about_what = re.sub(r"^Value .* for parameter ", "", text, flags=re.DOTALL)
        found = {name: re.search(sign, about_what) for name, sign in fields.items()}
        places = {name: match.start() for name, match in found.items() if match}
        field = min(places, key=places.__getitem__, default=None)
    if isinstance(error, rowq.Refused):
        text = _LONG_DELAY.sub("It cannot be longer than the maximum delay.", text)
        text = _PREAMBLE.sub("", text, count=1)
        for words, plain in _PLAIN_WORDS.items():
            text = re.sub(words, plain, text)
    sentence = text[:1].upper() + text[1:]
    return {"kind": kind, "text": sentence, "field": field, "uncertain": error.uncertain}
