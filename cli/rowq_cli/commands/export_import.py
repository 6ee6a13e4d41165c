"""`rowq export` and `rowq import`"""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rowq_cli.filters import filter_options
from rowq_cli.parameters import (
    from_line_option,
    parallel_option,
    queue_command,
    since_option,
    state_option,
    until_option,
    yes_option,
)
from rowq_cli.terminal import confirm, note, pluralise, report

if TYPE_CHECKING:
    import rowq


def _path(file: str) -> Path | None:
    return None if file == "-" else Path(file)


@queue_command
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True))
@state_option
@since_option
@until_option
@filter_options
@yes_option
def export(
    queue: "rowq.Queue",
    file: str,
    state: str | None,
    since: datetime | None,
    until: datetime | None,
    pattern: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Copy a queue's messages to a file, and leave the queue as it is.

    FILE gets JSON lines. - is standard output.
    """
    from rowq import State
    from rowq_cli.transfer import export_queue

    path = _path(file)
    if path and path.is_file() and path.stat().st_size:
        confirm(f"Replace {file}?", yes)
    states = export_queue.export(
        queue, path, state=state, pattern=pattern, since=since, until=until
    )
    done = f"Exported {pluralise(states.total())} of {queue.name}"
    if path and path.is_file():
        report(f"{done} to {file}.", as_json, name=queue.name, messages=states.total())
    else:
        note(f"{done}.")
    if in_flight := states[State.IN_FLIGHT]:
        note(
            f"In flight, and so perhaps done by now: {in_flight:,}. An import delivers them again."
        )


@queue_command
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@click.option("--dry-run", is_flag=True, help="Check the file, and send nothing.")
@from_line_option
@parallel_option
def import_(
    queue: "rowq.Queue", file: str, dry_run: bool, from_line: int, parallel: int, as_json: bool
) -> None:
    """Send the messages of an export to a queue, in order.

    Every line is checked before any is sent. - is standard input.
    """
    from rowq_cli.transfer import load_file, payload_files, records

    with click.open_file(file, "rb") as opened:
        total = load_file.load(
            queue,
            opened,
            records.messages,
            from_line=from_line,
            payloads=payload_files.folder_of(_path(file)),
            parallel=parallel,
            dry_run=dry_run,
        )
    done = f"{'Would import' if dry_run else 'Imported'} {pluralise(total)} into {queue.name}."
    report(done, as_json, name=queue.name, messages=total, dry_run=dry_run)
