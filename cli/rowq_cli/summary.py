"""`rowq peek --summary`: the causes of the messages' failures, and the values that they share."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice

import click

import rowq
from rowq_cli import common_values
from rowq_cli.common_values import MAX_VALUES, Field
from rowq_cli.filters import redrive_command
from rowq_cli.terminal import Cell, escaped, pluralise, print_json, print_line, show_table

SHOWN_VALUES = 5

_ADD_CAUSE = """
    INSERT INTO causes VALUES (?, 1) ON CONFLICT (cause) DO UPDATE SET messages = messages + 1"""
_COMMONEST_CAUSES = "SELECT cause, messages FROM causes ORDER BY messages DESC, cause LIMIT ?"


def show(
    queue: rowq.Queue, messages: Iterable[rowq.Peeked], as_json: bool, *, is_archive: bool
) -> tuple[int, bool]:
    """Print the summary. Return the number of messages, and whether any was a dead letter."""
    total, fields, causes = _tally(messages)
    has_dead_letters = common_values.SOURCE in fields and not is_archive
    if as_json:
        others = {name: field.others() for name, field in fields.items()}
        print_json(
            {
                "messages": total,
                "causes": causes.commonest,
                "other_causes": causes.others()._asdict(),
                "fields": {name: field.commonest for name, field in fields.items()},
                "others": {name: rest._asdict() for name, rest in others.items() if rest.values},
            }
        )
    elif total:
        if causes.messages:
            _show_causes(causes, total, queue.name if has_dead_letters else None)
        show_table(["FIELD", "VALUE", ">MESSAGES", ">SHARE"], _rows(fields, total))
    return total, has_dead_letters


def _tally(messages: Iterable[rowq.Peeked]) -> tuple[int, dict[str, Field], Field]:
    """Count both in one pass. Every message may have its own cause, so the counts are on disk."""
    # A database with no name is a temporary file.
    with closing(sqlite3.connect("")) as counts:
        counts.execute("CREATE TABLE causes (cause TEXT PRIMARY KEY, messages INT) WITHOUT ROWID")

        def count_cause(message: rowq.Peeked) -> rowq.Peeked:
            if message.failures:
                counts.execute(_ADD_CAUSE, [message.failures[-1].cause])
            return message

        total, fields = common_values.tally(map(count_cause, messages))
        commonest = dict(counts.execute(_COMMONEST_CAUSES, [MAX_VALUES]))
        [(causes, failed)] = counts.execute("SELECT count(*), sum(messages) FROM causes")
    return total, fields, Field(commonest, causes, failed or 0)


def _show_causes(causes: Field, total: int, dead_letter_queue: str | None) -> None:
    """These are lines and not a table, because a table would fold the commands."""

    def line(count: int, text: str, colour: str | None = None) -> None:
        share = click.style(f"{pluralise(count)} ({count / total:.0%})", bold=True)
        click.echo(f"{share}  {click.style(escaped(text), fg=colour)}")

    for cause, count in causes.commonest.items():
        line(count, cause, "red")
        if dead_letter_queue:
            print_line(f"  {redrive_command(dead_letter_queue, cause)}")
    if (others := causes.others()).values:
        line(others.messages, pluralise(others.values, "other cause"))
    if total > causes.messages:
        line(total - causes.messages, "no recorded failure")
    click.echo()


def _rows(fields: dict[str, Field], total: int) -> Iterator[list[Cell]]:
    def row(name: str, value: Cell, count: int) -> list[Cell]:
        return [(name, "cyan"), value, f"{count:,}", f"{count / total:.0%}"]

    for name, field in fields.items():
        for place, (value, count) in enumerate(islice(field.commonest.items(), SHOWN_VALUES)):
            yield row("" if place else name, value, count)
        if (others := field.others(SHOWN_VALUES)).values:
            yield row("", (pluralise(others.values, "other value"), "dim"), others.messages)
