"""Queue attributes as people write them: in options, in a queues file and in the console.

The names and descriptions come from the engine's table of attributes.
"""

import json
import re
from typing import Any

import click

from rowq.engine import DEFAULT_MAX_RECEIVES, MAX_RECEIVES, SETTINGS, Setting
from rowq_cli.parameters import PAIR, QUEUE
from rowq_cli.times import DURATION, duration, format_duration

# The value that unsets an attribute.
OFF = "off"
DEFAULT_BACKOFF_MULTIPLIER = 2

# These two options together set the attribute RedrivePolicy.
DEAD_LETTER_QUEUE, MAX_RECEIVES_OPTION = "dead-letter-queue", "max-receives"
DEAD_LETTER_QUEUE_HELP = "The queue that a message moves to when it keeps failing."
MAX_RECEIVES_HELP = "How many receives a message gets before it moves there."
RECEIVE_COUNT = click.IntRange(1, MAX_RECEIVES)


def _backoff(written: str) -> dict[str, float]:
    initial, *rest = written.split(",")
    if len(rest) not in (1, 2):
        raise ValueError(f"{written!r} is not a backoff such as 5s,10m or 5s,10m,3.")
    multiplier = click.FLOAT(rest[1]) if rest[1:] else DEFAULT_BACKOFF_MULTIPLIER
    return {
        "initialSeconds": duration(initial),
        "multiplier": multiplier,
        "maximumSeconds": duration(rest[0]),
    }


def _rate(written: str) -> dict[str, int]:
    if not (parts := re.fullmatch(r"([0-9]{1,18})/([^,]+)(?:,([0-9]{1,18}))?", written)):
        raise ValueError(f"{written!r} is not a rate such as 14/s, 100/5m or 100/5m,20.")
    limit, period, burst = parts.groups()
    period_s = duration(f"1{period}" if period.isalpha() and len(period) == 1 else period)
    rate = {"limit": int(limit), "periodSeconds": period_s}
    return rate | {"burst": int(burst)} if burst else rate


_PARSERS: dict[str, click.ParamType[Any]] = {
    "duration": DURATION,
    "number": click.INT,
    "flag": click.BOOL,
    "backoff": click.types.FuncParamType(_backoff),
    "rate": click.types.FuncParamType(_rate),
    "text": click.STRING,
}
_METAVARS = {
    "flag": "on|off",
    "backoff": "initial,max[,multiplier]",
    "rate": "limit/period[,burst]",
}


class SettingOption(click.ParamType[str]):
    """Converts what a person wrote, such as `2m`, to the attribute's value, such as `120`."""

    def __init__(self, attribute: str, setting: Setting) -> None:
        self.attribute, self.setting = attribute, setting
        self._parser = _PARSERS[setting.type.notation]
        self.name = _METAVARS.get(setting.type.notation, self._parser.name)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not str(value).strip():
            self.fail(f"It is empty. To turn it off, write {OFF}.", param, ctx)
        if value == OFF and self._parser is not click.BOOL:
            return ""
        # Parsing the text stops a TOML `true` or 1.5 from being accepted as the number 1.
        parsed = self._parser(str(value), param, ctx)
        return parsed if isinstance(parsed, str) else json.dumps(parsed)

    def format(self, value: str) -> str:
        """The inverse of `convert`."""
        match self.setting.type.notation:
            case "duration":
                return format_duration(int(value), units=4)
            case "backoff":
                initial_s, multiplier, maximum_s = json.loads(value).values()
                durations = (format_duration(each, units=4) for each in (initial_s, maximum_s))
                return f"{','.join(durations)},{multiplier:g}"
            case "rate":
                limit, period_s, *burst = json.loads(value).values()
                period = re.sub(r"^1(?=\D$)", "", format_duration(period_s, units=4))
                return ",".join([f"{limit}/{period}", *map(str, burst)])
        return value


OPTIONS = {
    setting.option: SettingOption(attribute, setting)
    for attribute, setting in SETTINGS.items()
    if setting.option
}


def click_options() -> list[click.Option]:
    """The options of `create` and `configure`. Each of `OPTIONS` is named after its attribute."""
    return [
        *(
            click.Option([f"--{name}", each.attribute], type=each, help=each.setting.description)
            for name, each in OPTIONS.items()
        ),
        click.Option(
            [f"--{DEAD_LETTER_QUEUE}"],
            type=QUEUE,
            help=f"{DEAD_LETTER_QUEUE_HELP} It is created if it is missing.",
        ),
        click.Option(
            [f"--{MAX_RECEIVES_OPTION}"],
            type=RECEIVE_COUNT,
            metavar="N",
            help=f"{MAX_RECEIVES_HELP}  [default: {DEFAULT_MAX_RECEIVES}]",
        ),
        click.Option(["--tag", "tags"], type=PAIR, multiple=True, help="Can be repeated."),
        click.Option(
            ["--set", "by_api_name"],
            type=PAIR,
            multiple=True,
            help="Any queue attribute, by its API name.",
        ),
    ]
