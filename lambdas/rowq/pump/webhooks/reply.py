"""An endpoint's reply to a request, or the lack of one."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import NamedTuple, Protocol

from rowq.engine import MAX_VISIBILITY_S

MAX_EXCERPT_CHARACTERS = 1_000
HIDDEN = "[hidden]"
# A shorter text is too common to hide, and too short to be a secret.
_MIN_SECRET_CHARACTERS = 4
_LONG_WORD = re.compile(r"[A-Za-z0-9]{8,}")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


class Reply(NamedTuple):
    status: int
    # The names are in lower case.
    headers: Mapping[str, str]
    body_start: bytes = b""
    is_whole: bool = True

    def retry_after_s(self, now_s: int) -> int | None:
        """A date is measured from the reply's own Date, so the two clocks need not agree."""
        text = self.headers.get("retry-after", "").strip()
        if re.fullmatch("[0-9]{1,20}", text):
            return min(int(text), MAX_VISIBILITY_S)
        if (at_s := _epoch_s(text)) is None:
            return None
        wait_s = at_s - (_epoch_s(self.headers.get("date", "")) or now_s)
        return max(0, min(wait_s, MAX_VISIBILITY_S))

    def excerpt(self, secrets: Iterable[str]) -> str:
        """The start of the body. Error pages often echo the request, so `secrets` are hidden."""
        text = self.body_start.decode(errors="replace")
        if not self.is_whole:
            # The cut may have split a secret, whose first part would not be recognised.
            last_word = re.match(r"[A-Za-z0-9]{0,256}", text[::-1])
            text = text[: len(text) - (last_word.end() if last_word else 0)]
        # A page may escape a secret's punctuation, so its long words are hidden on their own too.
        parts = {part for each in secrets for part in (each, *_LONG_WORD.findall(each))}
        if hidden := [part for part in parts if len(part) >= _MIN_SECRET_CHARACTERS]:
            longest_first = sorted(hidden, key=len, reverse=True)
            text = re.sub("|".join(map(re.escape, longest_first)), HIDDEN, text)
        return _CONTROLS.sub(" ", text[:MAX_EXCERPT_CHARACTERS]).strip()


class NoReply(Exception):
    """The endpoint was not reached, or did not respond in time. The text is safe to log."""


class Connection(Protocol):
    """Posts to one URL."""

    async def post(self, headers: Mapping[str, str], body: bytes, timeout_s: int) -> Reply:
        """Returns, or raises `NoReply`, within the timeout."""

    async def close(self) -> None: ...


def _epoch_s(http_date: str) -> int | None:
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(http_date)
        return int(date.replace(tzinfo=date.tzinfo or UTC).timestamp())
    return None
