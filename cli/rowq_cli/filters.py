"""The options --where and --filter, and their conversion to one event pattern."""

import functools
import json
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import click

from rowq_cli.parameters import PAIR, Command, Pairs


def filter_options(command: Command) -> Command:
    """Add both options. The command gets them as one `pattern`, which is None without either."""

    @functools.wraps(command)
    def run(*arguments: Any, where: Pairs, pattern: str | None, **options: Any) -> None:
        command(*arguments, pattern=pattern_of(pattern, where), **options)

    where = click.option(
        "--where",
        type=PAIR,
        multiple=True,
        metavar="FIELD=VALUE",
        help="Only JSON bodies with this value, such as order.status=failed. Can be repeated.",
    )
    pattern = click.option(
        "--filter", "pattern", metavar="PATTERN", help="Only what this event pattern matches."
    )
    return where(pattern(run))


def pattern_of(pattern: str | None, where: Pairs) -> str | None:
    if not where:
        return pattern
    if pattern is not None:
        raise click.UsageError("Give --where or --filter, not both.")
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
    return _written({"body": body})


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
