"""What commands print. Results go to standard output, and everything else to standard error.

Text from a queue or a file is escaped, or written as ASCII JSON, so that no control character
reaches the terminal. Rich is slow to import, so it is imported only where it is used.
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

# Text, or text and its style.
Cell = str | tuple[str, str]


class Exit(IntEnum):
    FAILED = 1
    USAGE = 2
    NOT_FOUND = 3
    DENIED = 4
    UNAVAILABLE = 5
    UNFINISHED = 6
    INTERRUPTED = 130


class Failure(click.ClickException):
    def __init__(self, message: str, status: Exit = Exit.FAILED) -> None:
        super().__init__(escaped(message))
        self.exit_code = int(status)  # type: ignore[misc]  # click reads it from the instance.


def escaped(text: str) -> str:
    """Escape line breaks and every other character that is not printable."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def print_line(text: str) -> None:
    click.echo(escaped(text))


def note(text: str) -> None:
    click.echo(escaped(text), err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value))


def report(text: str, as_json: bool, **facts: object) -> None:
    """Print a command's result as a sentence, or with --json as an object of `facts`."""
    if as_json:
        print_json(facts)
    else:
        print_line(text)


def pluralise(count: int, thing: str = "message") -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def is_interactive() -> bool:
    return sys.stdin.isatty()


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not is_interactive():
        raise Failure(f"{question} There is no terminal to ask at, so add --yes.", Exit.USAGE)
    if not click.confirm(escaped(question), err=True):
        raise Failure("Nothing was changed.")


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 10_000  # A pipe gets whole lines.
    return made


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> "Table":
    """A column is right-aligned if its heading starts with >."""
    from rich.table import Table
    from rich.text import Text

    made = Table(box=None, pad_edge=False, show_header=any(headings))
    for heading in headings:
        right = heading.startswith(">")
        made.add_column(heading.lstrip(">"), justify="right" if right else "left", overflow="fold")
    for row in rows:
        styled = ((cell, "") if isinstance(cell, str) else cell for cell in row)
        made.add_row(*(Text(escaped(text), style) for text, style in styled))
    return made


def show_table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    drawn = console()
    with drawn.capture() as captured:
        drawn.print(table(headings, rows))
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def progress(
    doing: str, total: int | None, *, hidden: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the number done so far. The bar appears only on a terminal."""
    if hidden or not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress as parts

    bar = parts.Progress(
        parts.TextColumn("{task.description}", markup=False),
        parts.BarColumn(),
        parts.MofNCompleteColumn(),
        parts.TimeRemainingColumn() if total else parts.TimeElapsedColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    with bar:
        task = bar.add_task(escaped(doing), total=total)
        yield lambda done: bar.update(task, completed=done)
