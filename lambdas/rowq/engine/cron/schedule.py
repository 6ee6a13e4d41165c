"""Parsing a cron expression or an interval, and finding its occurrences."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from difflib import get_close_matches
from functools import cache, lru_cache

# cronsim and tzdata are imported where they are used, so the library does not need them to start.
from rowq.engine.base.errors import InvalidParameterValue

DEFAULT_ZONE = "UTC"
MAX_EXPRESSION_CHARACTERS = 256
MAX_INTERVAL_S = 366 * 86_400
# Stands for the next occurrence when there is none. It is in the year 9000.
NEVER_MS = 221_845_392_000_000

_UNITS_S = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_PART = re.compile(r"([0-9]{1,9}) ?(d(?:ays?)?|h(?:ours?)?|m(?:inutes?)?|s(?:econds?)?) ?")
_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = "minute, hour, day of the month, month and day of the week"
# How many values each field has.
_FIELD_SIZES = (60, 24, 31, 12, 7)
# Text that is copied from a web page often has no-break spaces.
_ONE_LINE = re.compile(r"[\t\xa0 -~]*")
# Sunday is both 0 and 7, and cronsim reads its name as 0 even at the end of a range.
_UP_TO_SUNDAY = re.compile(r"(?<!sun)(?<!0)-sun")
# The calendar repeats within the 50 years that cronsim searches, so any start gives one answer.
_ANY_TIME = datetime(2001, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Schedule:
    """Occurrences fall on whole seconds. They depend on nothing but the expression and its zone."""

    interval_ms: int = 0
    fields: str = ""
    zone: tzinfo = UTC

    def after(self, time_ms: int) -> int:
        """The first occurrence that is later than this time."""
        if self.interval_ms:
            return (time_ms // self.interval_ms + 1) * self.interval_ms
        return _first_after(self.fields, self.zone, time_ms // 1000) * 1000

    def latest(self, first_ms: int, until_ms: int) -> int:
        """Bisect for the last occurrence up to `until_ms`. `first_ms` is an earlier occurrence."""
        while self.after(first_ms) <= until_ms:
            middle_ms = (first_ms + until_ms) // 2
            if (found_ms := self.after(middle_ms)) <= until_ms:
                first_ms = found_ms
            else:
                until_ms = middle_ms
        return first_ms


@lru_cache(maxsize=4_096)
def parse_schedule(expression: str, time_zone: str = DEFAULT_ZONE) -> Schedule:
    if len(expression) > MAX_EXPRESSION_CHARACTERS or not _ONE_LINE.fullmatch(expression):
        raise InvalidParameterValue(
            f"An Expression is one line of at most {MAX_EXPRESSION_CHARACTERS} ASCII characters."
        )
    zone, text = _zone(time_zone), " ".join(expression.lower().split())
    try:
        if not text.startswith("every"):
            return Schedule(fields=_checked_fields(_ALIASES.get(text, text)), zone=zone)
        if time_zone != DEFAULT_ZONE:
            raise ValueError("An interval takes no TimeZone. For local times, use five fields.")
        return Schedule(interval_ms=_interval_s(text.removeprefix("every").strip()) * 1000)
    except ValueError as error:
        raise InvalidParameterValue.of("Expression", repr(expression), str(error)) from None


def _interval_s(text: str) -> int:
    if not text or _PART.sub("", text):
        raise ValueError("An interval is written like 'every 10s', 'every 1h30m' or 'every 2d'.")
    total_s = sum(int(number) * _UNITS_S[unit[0]] for number, unit in _PART.findall(text))
    if not 1 <= total_s <= MAX_INTERVAL_S:
        raise ValueError("An interval must be from 1 second to 366 days.")
    return total_s


def _checked_fields(text: str) -> str:
    from cronsim import CronSim, CronSimError

    text = _UP_TO_SUNDAY.sub("-7", text)
    fields = text.split()
    if text.startswith(("rate(", "at(")):
        raise ValueError("That is EventBridge's form. An interval is written like 'every 5m'.")
    if len(fields) == 6 or text.startswith("cron(") or "?" in text:
        raise ValueError(
            f"EventBridge's six-field form is not accepted. Give five fields: {_FIELDS}. Write * "
            "for ?, and name the days of the week, because 1 is Monday here and Sunday there. "
            "For seconds, use an interval such as 'every 10s'."
        )
    if len(fields) != 5:
        raise ValueError(f"Give five fields ({_FIELDS}), or an interval such as 'every 10s'.")
    try:
        # With any month allowed, cronsim rejects a day only for its syntax, and not as 30 February.
        CronSim(" ".join([*fields[:3], "*", fields[4]]), _ANY_TIME)
        CronSim(f"* * * {fields[3]} *", _ANY_TIME)
    except CronSimError as error:
        raise ValueError(f"{error}. The fields are {_FIELDS}.") from None
    for field, size in zip(fields, _FIELD_SIZES, strict=True):
        # Debian's cron accepts `*/90` for the minute, and then runs the job every 60 minutes.
        if any(int(step) > size for step in re.findall("/([0-9]+)", field)):
            raise ValueError(
                f"The step in {field} is more than its field's {size} values. For a longer "
                "period, use an interval such as 'every 90m'."
            )
    try:
        next(CronSim(text, _ANY_TIME))
    except (CronSimError, StopIteration):
        raise ValueError("It can never fire, because no date matches it.") from None
    return text


# Many jobs share an expression, and they all ask about the same times.
@lru_cache(maxsize=4_096)
def _first_after(fields: str, zone: tzinfo, time_s: int) -> int:
    from cronsim import CronSim

    start = datetime.fromtimestamp(time_s, zone)
    if any(field.startswith("*") for field in fields.split()[:2]):
        return _first_on_the_wall_clock(fields, start)
    # In the hour that repeats each autumn, cronsim can start with a time from its first pass.
    times_s = (int(each.timestamp()) for each in CronSim(fields, start))
    return next((each for each in times_s if each > time_s), NEVER_MS // 1000)


def _first_on_the_wall_clock(fields: str, start: datetime) -> int:
    """The first time after `start` at which the zone's clocks show a time that matches.

    cronsim is given no zone here, because it passes over occurrences where the clocks change by
    half an hour, or at a quarter to the hour.
    """
    from cronsim import CronSim

    start_s, first_s = start.timestamp(), NEVER_MS // 1000
    # If the clocks are about to go back, times that they have already shown will come again.
    repeated = timedelta(seconds=start.replace(fold=1).timestamp() - start_s)
    for shown in CronSim(fields, start.replace(tzinfo=None) - repeated):
        early_s, late_s = (
            int(shown.replace(tzinfo=start.tzinfo, fold=fold).timestamp()) for fold in (0, 1)
        )
        # The two are in reverse order for a time that the clocks skip.
        if start_s < early_s <= late_s:
            return min(first_s, early_s)
        if early_s <= start_s < late_s:
            first_s = min(first_s, late_s)
    return first_s


@lru_cache(maxsize=1_024)
def _zone(name: str) -> tzinfo:
    """Zones come from the tzdata package, because a system's own may be old or missing."""
    if name == DEFAULT_ZONE:
        return UTC
    from importlib.resources import files
    from zoneinfo import ZoneInfo

    if name not in _zone_names():
        # The nearest abbreviation is no help: CEST would give EST, which is seven hours away.
        places = [each for each in _zone_names() if "/" in each]
        nearest = get_close_matches(name[:64], places, n=1) or ["Europe/Berlin"]
        reason = f"It must be an IANA time zone, such as {nearest[0]}."
        raise InvalidParameterValue.of("TimeZone", repr(name[:64]), reason)
    with (files("tzdata") / "zoneinfo" / name).open("rb") as data:
        return ZoneInfo.from_file(data, key=name)


@cache
def _zone_names() -> frozenset[str]:
    from importlib.resources import files

    return frozenset((files("tzdata") / "zones").read_text().split())
