"""The options that select messages, and their conversion to one event pattern."""

import functools
import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import click

from rowq_cli.connection import connection_options
from rowq_cli.parameters import PAIR, Command, Pairs

_OPTIONS = [
    click.option(
        "--where",
        type=PAIR,
        multiple=True,
        metavar="FIELD=VALUE",
        help="Only JSON bodies with this value, such as order.status=failed. Can be repeated.",
    ),
    click.option("--error", metavar="TEXT", help="Only messages whose last error contains this."),
    click.option(
        "--cause",
        "causes",
        multiple=True,
        metavar="CAUSE",
        help="Only messages with this cause, as `peek --summary` prints it. Can be repeated.",
    ),
    click.option(
        "--filter", "pattern", metavar="PATTERN", help="Only what this event pattern matches."
    ),
]
_NAMES = ("pattern", "where", "error", "causes")


def filter_options(command: Command) -> Command:
    """Add the options. The command gets them as one `pattern`, which is None without any."""

    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        pattern = pattern_of(*map(options.pop, _NAMES))
        command(*arguments, pattern=pattern, **options)

    return functools.reduce(lambda function, option: option(function), reversed(_OPTIONS), run)


def pattern_of(
    pattern: str | None, where: Pairs, error: str | None = None, causes: Sequence[str] = ()
) -> str | None:
    # An empty text is probably an unset variable, and would select every failed message.
    if error == "":
        raise click.UsageError("--error is empty.")
    rules: dict[str, Any] = {}
    if where:
        rules["body"] = _body_rules(where)
    if error:
        literal = re.sub(r"[*\\]", r"\\\g<0>", error)
        rules["error"] = [json.dumps({"wildcard": f"*{literal}*"})]
    if causes:
        rules["cause"] = [json.dumps(cause) for cause in causes]
    if rules and pattern is not None:
        other = "--where" if where else "--error" if error else "--cause"
        raise click.UsageError(f"Give {other} or --filter, not both.")
    return _written(rules) if rules else pattern


def redrive_command(queue: str, cause: str | None = None) -> str:
    """Return the command that redrives what the current command selects, or one cause of that."""
    pattern, where, error, causes = map(click.get_current_context().params.__getitem__, _NAMES)
    causes = causes if cause is None else [cause]
    options = [("--where", "=".join(pair)) for pair in where]
    options += [("--error", error)] * bool(error) + [("--cause", each) for each in causes]
    if pattern is not None:
        options = [("--filter", pattern if cause is None else _with_cause(pattern, cause))]
    # An unprintable character would be printed escaped, and no longer match. JSON can spell it.
    elif not all(value.isprintable() for _, value in options):
        options = [("--filter", pattern_of(None, where, error, causes) or "")]
    words = [f"{option} {_quoted(value)}" for option, value in options]
    return " ".join(["rowq redrive", queue, *words]) + connection_options()


def _with_cause(pattern: str, cause: str) -> str:
    """The pattern's own rules stay as written, because parsing could round their numbers."""
    import msgspec

    rules = msgspec.json.decode(pattern, type=dict[str, msgspec.Raw])
    narrowed = msgspec.json.encode(rules | {"cause": msgspec.Raw(json.dumps([cause]))})
    return msgspec.json.format(narrowed, indent=0).decode()


def _quoted(value: str) -> str:
    """Errors often have single quotes, which are easier to read between double ones."""
    return f'"{value}"' if "'" in value and not set(value) & set('"$`!\\') else shlex.quote(value)


def _body_rules(where: Pairs) -> dict[str, Any]:
    body: dict[str, Any] = {}
    for path, text in where:
        *parents, field = path.split(".")
        try:
            holder = body
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder.setdefault(field, []).extend(_json_values(text))
        except AttributeError:
            raise click.UsageError(f"--where {path!r} clashes with another --where.") from None
    return body


def _json_values(text: str) -> list[str]:
    """Return the JSON values that the text may mean: 42 matches both the number and the string."""
    with suppress(ValueError, RecursionError, InvalidOperation):
        if isinstance(json.loads(text, parse_float=Decimal), str | int | Decimal | None):
            # The number stays as typed, because a float could round it to a different one.
            return [json.dumps(text), text]
    return [json.dumps(text)]


def _written(node: dict[str, Any] | list[str]) -> str:
    if isinstance(node, list):
        return f"[{', '.join(node)}]"
    fields = (f"{json.dumps(name)}: {_written(inner)}" for name, inner in node.items())
    return f"{{{', '.join(fields)}}}"
