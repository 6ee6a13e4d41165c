"""`rowq queues`, `rowq watch` and `rowq show`"""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count, islice
from typing import TYPE_CHECKING

import click

from rowq_cli import terminal
from rowq_cli.connection import connection_options
from rowq_cli.parameters import QUEUE, queue_command, service_command
from rowq_cli.terminal import Cell, note, pluralise, print_json, show_table
from rowq_cli.times import DURATION, format_duration

if TYPE_CHECKING:
    import rowq
    from rowq_cli.overview import Summary

MAX_HINTS = 3

prefix_argument = click.argument("prefix", type=QUEUE, default="")


@service_command
@prefix_argument
def queues(client: "rowq.Client", prefix: str, as_json: bool) -> None:
    """List the queues, with their counts and oldest ages."""
    from rowq_cli import overview

    found = overview.listing(client, prefix)
    if as_json:
        print_json([summary._asdict() for summary in found])
    elif not found:
        note(f"There is no queue{f' {prefix}*' * bool(prefix)}. `rowq create QUEUE` makes one.")
    else:
        show_table(overview.HEADINGS, overview.rows(found))
        targets = overview.sources_by_target(found)
        failing = [each for each in found if each.available and each.name in targets]
        for name, available, *_ in failing[:MAX_HINTS]:
            note(f"{pluralise(available, 'dead letter')}: rowq peek {name}{connection_options()}")


@service_command
@prefix_argument
@click.option("--every", type=DURATION, default="2s", show_default=True, help="Between updates.")
@click.option("--times", type=click.IntRange(1), metavar="N", help="Stop after N updates.")
def watch(client: "rowq.Client", prefix: str, every: int, times: int | None, as_json: bool) -> None:
    """Show the queues' counts as they change, until Ctrl-C."""
    from rich.live import Live

    import rowq
    from rowq_cli import overview

    screen = terminal.console()
    before: dict[str, int] = {}
    updated_s = time.monotonic()
    with suppress(KeyboardInterrupt), Live(console=screen, auto_refresh=False) as live:
        for update in islice(count(), times):
            time.sleep(max(1, every) if update else 0)
            try:
                found = overview.listing(client, prefix)
            except rowq.Unavailable as error:
                if not update:
                    raise
                note(str(error))
                continue
            elapsed_s, updated_s = time.monotonic() - updated_s, time.monotonic()
            headings = [*overview.HEADINGS[:-1], ">CHANGE", f"at {datetime.now():%H:%M:%S}"]
            rows = [
                [*row[:-1], _change(summary, before, elapsed_s), row[-1]]
                for summary, row in zip(found, overview.rows(found), strict=True)
            ]
            before = {summary.name: summary.available for summary in found}
            if as_json:
                now = datetime.now(UTC).isoformat(timespec="seconds")
                print_json({"at": now, "queues": [summary._asdict() for summary in found]})
            elif screen.is_terminal:
                live.update(terminal.table(headings, rows), refresh=True)
            else:
                show_table(headings, rows)


def _change(summary: "Summary", before: dict[str, int], elapsed_s: float) -> Cell:
    change = summary.available - before.get(summary.name, summary.available)
    return (f"{change / elapsed_s:+,.1f}/s", "yellow" if change > 0 else "green") if change else ""


@queue_command
def show(queue: "rowq.Queue", as_json: bool) -> None:
    """Show one queue's counts, settings and tags."""
    from rowq_cli import overview
    from rowq_cli.settings import as_written

    summary, attributes = overview.summary_of(queue), queue.attributes()
    url, tags = queue.url(), queue.tags()
    # A service of release 0.1.0 has no limits, and would reject the name.
    is_limited = any(name.endswith(("RateLimit", "MaxInFlight")) for name in attributes)
    held_by = queue.attributes("HeldBackBy").get("HeldBackBy", "") if is_limited else ""
    limits = held_by.split(",") if held_by else []
    if as_json:
        details = {"held_back_by": limits, "url": url, "attributes": attributes, "tags": tags}
        print_json(summary._asdict() | details)
        return
    facts = {
        "url": url,
        "messages": f"{summary.available:,} available, {summary.in_flight:,} in flight, "
        f"{summary.delayed:,} delayed",
        "oldest": format_duration(summary.oldest_age_seconds) if summary.oldest_age_seconds else "",
        "paused": f"yes, until `rowq resume {queue.name}{connection_options()}`" * summary.paused,
        "held back by": " and ".join(
            re.sub("(?<!^)(?=[A-Z])", "-", name).lower() for name in limits
        ),
    }
    facts |= as_written(attributes)
    facts |= {f"tag {key}": value or '""' for key, value in tags.items()}
    show_table(["", ""], [[(label, "dim"), fact] for label, fact in facts.items() if fact])
