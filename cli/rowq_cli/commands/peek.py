"""`rowq peek`"""

import shutil
import sys
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING

import click

from rowq_cli.filters import filter_options, redrive_command
from rowq_cli.parameters import queue_command, since_option, state_option, until_option
from rowq_cli.terminal import note

if TYPE_CHECKING:
    import rowq

SHOWN = 10
SUMMARISED = 10_000


@queue_command
@click.argument("ids", metavar="[ID]...", nargs=-1)
@state_option
@since_option
@until_option
@filter_options
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help=f"Look at N.  [default: {SHOWN}, or {SUMMARISED:,} for --summary]",
)
@click.option("--all", "everything", is_flag=True, help="Look at every message.")
@click.option(
    "--summary", is_flag=True, help="Group them by the cause of their failure, and by field."
)
@click.option("--full", is_flag=True, help="Show whole bodies and errors, as is done for an ID.")
@click.option("--raw", is_flag=True, help="Write one ID's body or large payload to a file or pipe.")
def peek(
    queue: "rowq.Queue",
    ids: tuple[str, ...],
    state: str | None,
    since: datetime | None,
    until: datetime | None,
    pattern: str | None,
    limit: int | None,
    everything: bool,
    summary: bool,
    full: bool,
    raw: bool,
    as_json: bool,
) -> None:
    """Look at messages without receiving them."""
    from rowq.engine import MAX_PEEKED
    from rowq_cli import message_view
    from rowq_cli.each_message import each_message
    from rowq_cli.summary import show as show_summary

    is_narrowed = state or since or until
    if ids and (is_narrowed or pattern is not None or limit or everything or summary):
        raise click.UsageError("With ids, give no option that chooses or counts messages.")
    if limit and everything:
        raise click.UsageError("Give --limit or --all, not both.")
    if raw:
        _write_raw(queue, ids)
        return
    if ids:
        for message_id in ids:
            message_view.show(queue.get(message_id, include_archived=True), as_json, whole=True)
        return
    limit = None if everything else limit or (SUMMARISED if summary else SHOWN)
    # One extra message is requested, to learn whether there are more.
    page_size = min(MAX_PEEKED, limit + 1) if limit else MAX_PEEKED
    found = each_message(queue, state, pattern, page_size, since=since, until=until)
    first, is_archive = islice(found, limit), bool(since or until or state == "ARCHIVED")
    seen, dead = (
        show_summary(queue, first, as_json, is_archive=is_archive)
        if summary
        else _list(first, as_json, whole=full)
    )
    if next(found, None):
        more = "." if summary else ", and --summary for what they have in common."
        note(f"These are the first {seen:,}. Add --all for the rest{more}")
    elif not seen:
        is_filtered = is_narrowed or pattern
        note(f"No message of {queue.name} matches." if is_filtered else f"{queue.name} is empty.")
    if dead and not (as_json or is_archive):
        which = (
            "those that match back"
            if pattern
            else "them back (all, unless you add ids or --where FIELD=VALUE)"
        )
        note(f"To send {which}: {redrive_command(queue.name)}")


def _list(messages: Iterable["rowq.Peeked"], as_json: bool, *, whole: bool) -> tuple[int, bool]:
    """Print the messages. Return their number, and whether any was a dead letter."""
    from rowq_cli import message_view

    seen, dead = 0, False
    for message in messages:
        message_view.show(message, as_json, whole=whole)
        seen, dead = seen + 1, dead or message.source is not None
    return seen, dead


def _write_raw(queue: "rowq.Queue", ids: tuple[str, ...]) -> None:
    if len(ids) != 1 or sys.stdout.isatty():
        raise click.UsageError("--raw takes one ID, and writes only to a file or a pipe.")
    with queue.get(ids[0], include_archived=True).open() as content:
        shutil.copyfileobj(content, sys.stdout.buffer)
