"""`rowq move`"""

from typing import TYPE_CHECKING

import click

from rowq_cli import move_tasks
from rowq_cli.filters import filter_options
from rowq_cli.parameters import QUEUE, queue_command, yes_option

if TYPE_CHECKING:
    import rowq


@queue_command
@click.option("--to", type=QUEUE, help="The queue to move them to.")
@filter_options
@click.option("--rate", type=click.IntRange(1), metavar="N", help="Move at most N a second.")
@click.option("--dry-run", is_flag=True, help="Count what would move, and move nothing.")
@click.option("--status", is_flag=True, help="List the queue's last moves.")
@click.option("--stop", is_flag=True, help="Stop the move that is under way.")
@yes_option
def move(
    queue: "rowq.Queue",
    to: str | None,
    pattern: str | None,
    rate: int | None,
    dry_run: bool,
    status: bool,
    stop: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Move messages to another queue: all of them, or those that you choose.

    It counts them and asks first. Messages in flight stay.
    """
    if status + stop + any([to, pattern is not None, rate, dry_run]) > 1:
        raise click.UsageError("--status and --stop each go alone.")
    if status or stop:
        # The service counts a move out of a dead-letter queue as a redrive.
        kind = "MOVE" if next(queue.sources(), None) is None else "REDRIVE"
        (move_tasks.show_latest if status else move_tasks.stop)(queue, kind, as_json)
        return
    if not to:
        raise click.UsageError("Say where to move them, with --to QUEUE.")

    def start(is_dry: bool) -> "rowq.MoveTask":
        return queue.move(to, filter=pattern, per_second=None if is_dry else rate, dry_run=is_dry)

    move_tasks.count_confirm_and_run(start, dry_run=dry_run, yes=yes, as_json=as_json)
