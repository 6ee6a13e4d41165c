"""Which messages the user means. A search and the task that acts on it share one filter."""

import json
from datetime import datetime
from uuid import UUID

import msgspec

from rowq.client.values import from_epoch_ms
from rowq.engine import is_message_id
from rowq_cli.console.calls.errors import BadField


class Selection(msgspec.Struct, forbid_unknown_fields=True):
    # What is typed into the search box: an id, text, `name=value` or a filter.
    search: str = ""
    # An empty text selects the messages that have no recorded failure.
    cause: str | None = None
    # A period of the archive.
    since_ms: int | None = None
    until_ms: int | None = None

    @property
    def message_id(self) -> str | None:
        text = self.search.strip().lower()
        # rowq's ids are UUIDs of version 7 or 8. Any other is more likely to be in a body.
        return text if is_message_id(text) and UUID(text).hex[12] in "78" else None

    @property
    def since(self) -> datetime | None:
        return None if self.since_ms is None else from_epoch_ms(self.since_ms)

    @property
    def until(self) -> datetime | None:
        return None if self.until_ms is None else from_epoch_ms(self.until_ms)

    @property
    def filter(self) -> str | None:
        rules, text = dict[str, object](), self.search.strip()
        if self.message_id:
            rules["messageId"] = [self.message_id]
        elif text.startswith("{"):
            rules |= _rules_in(text)
        elif text:
            rules["search"] = [_term(text)]
        if self.cause is not None:
            rules["cause"] = [self.cause or {"exists": False}]
        return msgspec.json.encode(rules).decode() if rules else None


def _rules_in(text: str) -> dict[str, msgspec.Raw]:
    """The rules stay as written, because parsing could round their numbers."""
    try:
        rules = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        rules = {}
    if not rules:
        raise BadField(
            "search",
            "A search that starts with { must be a whole filter in JSON, such as "
            f"{json.dumps({'body': {'kind': ['refund']}})}. To find that text, put it in quotes.",
        )
    return rules


def _term(text: str) -> str:
    """Quotes or stars around a text are not part of it."""
    for mark in ('"', "*"):
        inner = text[1:-1]
        if inner and text[0] == text[-1] == mark and (mark not in inner or inner[0] == "{"):
            return inner
    return text
