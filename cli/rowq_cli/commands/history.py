"""`rowq history` and `rowq replay`"""

from datetime import datetime
from typing import TYPE_CHECKING

import click

from rowq_cli import move_tasks
from rowq_cli.filters import filter_options
from rowq_cli.parameters import QUEUE, queue_command, since_option, until_option
from rowq_cli.terminal import note, print_json

if TYPE_CHECKING:
    import rowq


@queue_command
@click.argument("message_id", metavar="ID")
@click.option("--full", is_flag=True, help="Show whole errors.")
def history(queue: "rowq.Queue", message_id: str, full: bool, as_json: bool) -> None:
    """Show what has happened to a message.

    It is followed into its dead-letter queue and through a redrive. For a message that is gone,
    the queue needs an archive: see `rowq configure --archive`.
    """
    from rowq_cli import message_view
    from rowq_cli.transfer import records

    events, reason = queue.history(message_id)
    if as_json:
        print_json({"events": [*map(records.of_event, events)], "incomplete_reason": reason})
        return
    for event in events:
        message_view.show_event(event, whole=full)
    if reason:
        note(reason)


@queue_command
@since_option
@until_option
@filter_options
@click.option("--to", type=QUEUE, help="Send the copies here.  [default: QUEUE]")
@click.option("--rate", type=click.IntRange(1), metavar="N", help="Send at most N a second.")
@click.option("--dry-run", is_flag=True, help="Count what would be sent, and send nothing.")
@click.option("--no-wait", is_flag=True, help="Return once the service has begun.")
@click.option("--status", is_flag=True, help="List the queue's last replays.")
@click.option("--stop", is_flag=True, help="Stop the replay that is under way.")
def replay(
    queue: "rowq.Queue",
    since: datetime | None,
    until: datetime | None,
    pattern: str | None,
    to: str | None,
    rate: int | None,
    dry_run: bool,
    no_wait: bool,
    status: bool,
    stop: bool,
    as_json: bool,
) -> None:
    """Send a period's archived messages again.

    Each copy has a new id, and is marked as a replay. The archive stays as it is.
    """
    if status + stop + any([since, until, pattern is not None, to, rate, dry_run]) > 1:
        raise click.UsageError("--status and --stop each go alone.")
    if status:
        move_tasks.show_latest(queue, "REPLAY", as_json)
        return
    if stop:
        task = move_tasks.in_progress(queue, "REPLAY").cancel()
    elif since:
        task = queue.replay(
            since=since, until=until, to=to, per_second=rate, filter=pattern, dry_run=dry_run
        )
    else:
        raise click.UsageError("Say where to start, such as with --since 1h.")
    if not no_wait:
        task = move_tasks.wait_with_progress(task, None if pattern else task.to_move)
    move_tasks.report_task(task, as_json, was_stopped=stop)
