"""`rowq redrive`"""

from typing import TYPE_CHECKING

import click

from rowq_cli import move_tasks
from rowq_cli.filters import filter_options
from rowq_cli.parameters import QUEUE, queue_command
from rowq_cli.terminal import Exit, Failure

if TYPE_CHECKING:
    import rowq


@queue_command
@click.argument("ids", metavar="[ID]...", nargs=-1)
@filter_options
@click.option("--to", type=QUEUE, help="Move them here.  [default: where each came from]")
@click.option("--rate", type=click.IntRange(1), metavar="N", help="Move at most N a second.")
@click.option("--dry-run", is_flag=True, help="Count what would move, and move nothing.")
@click.option("--no-wait", is_flag=True, help="Return once the service has begun.")
@click.option("--status", is_flag=True, help="List the queue's last redrives.")
@click.option("--stop", is_flag=True, help="Stop the redrive that is under way.")
def redrive(
    queue: "rowq.Queue",
    ids: tuple[str, ...],
    pattern: str | None,
    to: str | None,
    rate: int | None,
    dry_run: bool,
    no_wait: bool,
    status: bool,
    stop: bool,
    as_json: bool,
) -> None:
    """Send dead letters back: all of them, or those that you choose.

    QUEUE is the dead-letter queue. What is not chosen is left untouched.
    """
    if status + stop + any([ids, pattern is not None, to, rate, dry_run]) > 1:
        raise click.UsageError("--status and --stop each go alone.")
    if status:
        move_tasks.show_latest(queue, "REDRIVE", as_json)
        return
    if stop:
        task = move_tasks.in_progress(queue, "REDRIVE").cancel()
    else:
        _require_dead_letter_queue(queue)
        task = queue.redrive(
            to=to, per_second=rate, ids=ids or None, filter=pattern, dry_run=dry_run
        )
    if not no_wait:
        task = move_tasks.wait_with_progress(task, None if pattern else task.to_move)
    move_tasks.report_task(task, as_json, was_stopped=stop)
    if task.done and pattern is None and (missing := len(set(ids)) - task.selected) > 0:
        text = f"{missing:,} of the ids named nothing available in {queue.name}."
        raise Failure(text, Exit.NOT_FOUND)


def _require_dead_letter_queue(queue: "rowq.Queue") -> None:
    from rowq_cli.settings import redrive_policy_in

    if next(queue.sources(), None) is None:
        policy = redrive_policy_in(queue.attributes("RedrivePolicy"))
        advice = f"Its dead letters are in {policy.target}." if policy else "See `rowq queues`."
        raise Failure(f"{queue.name} is not a dead-letter queue. {advice}")
