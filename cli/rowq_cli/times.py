"""Parsing and formatting durations and times."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from math import ceil

from click.types import FuncParamType

_UNITS_S = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,9})?"
_PART = re.compile(rf"({_NUMBER}) ?([wdhms]) ?")


def duration(written: str | int) -> int:
    """Parse a duration to whole seconds, rounded up."""
    text = str(written).strip()
    text += "s" if re.fullmatch(_NUMBER, text) else ""
    if not text or _PART.sub("", text):
        raise ValueError(f"{written!r} is not a duration such as 90s, 15m, 1h30m or 3d.")
    return ceil(sum(Decimal(number) * _UNITS_S[unit] for number, unit in _PART.findall(text)))


def time(written: str) -> datetime:
    """Parse a point in time. One without a zone is taken as local time."""
    try:
        return datetime.fromisoformat(written).astimezone()
    except (ValueError, OverflowError):
        raise ValueError(f"{written!r} is not a time such as 2030-01-31T09:00Z.") from None


def past_time(written: str) -> datetime:
    """Parse a point in time, or how long ago it was."""
    with suppress(ValueError):
        return time(written)
    try:
        return datetime.now(UTC) - timedelta(seconds=duration(written))
    except (ValueError, OverflowError):
        raise ValueError(
            f"{written!r} is not a time such as 2030-01-31T09:00Z, or a duration such as 1h."
        ) from None


DURATION, MOMENT, PAST = FuncParamType(duration), FuncParamType(time), FuncParamType(past_time)
PAST.name = "time"


def format_duration(duration_s: float, *, units: int = 2) -> str:
    """Format a duration in its largest `units` units, such as 3d4h."""
    left_s, parts = max(0, int(duration_s)), list[tuple[int, str]]()
    for unit in "dhms":
        count, left_s = divmod(left_s, _UNITS_S[unit])
        if count or parts:
            parts.append((count, unit))
    return "".join(f"{count}{unit}" for count, unit in parts[:units] if count) or "0s"


def from_now(moment: datetime) -> str:
    ahead_s = (moment - datetime.now(moment.tzinfo)).total_seconds()
    return f"in {format_duration(ahead_s)}" if ahead_s >= 1 else f"{format_duration(-ahead_s)} ago"
