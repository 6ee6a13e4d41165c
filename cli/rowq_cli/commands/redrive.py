"""`rowq redrive`"""

from typing import TYPE_CHECKING

import click

from rowq_cli.connection import connection_options
from rowq_cli.filters import filter_options
from rowq_cli.parameters import QUEUE, queue_command
from rowq_cli.terminal import (
    Exit,
    Failure,
    note,
    pluralise,
    print_json,
    print_line,
    progress,
    show_table,
)
from rowq_cli.times import from_now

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
        _list(queue, as_json)
        return
    if stop:
        task = _in_progress(queue).cancel()
    else:
        _require_dead_letter_queue(queue)
        task = queue.redrive(
            to=to, per_second=rate, ids=ids or None, filter=pattern, dry_run=dry_run
        )
    if not no_wait:
        task = _wait_with_progress(task, None if pattern else task.to_move)
    if as_json:
        print_json(_facts(task))
    else:
        print_line(_describe(task))
    if task.failure:
        _report_failure(task)
    if task.status == "CANCELLED" and not stop:
        raise Failure("The redrive was stopped.", Exit.UNFINISHED)
    if task.done and pattern is None and (missing := len(set(ids)) - task.selected) > 0:
        text = f"{missing:,} of the ids named nothing available in {queue.name}."
        raise Failure(text, Exit.NOT_FOUND)


def _report_failure(task: "rowq.MoveTask") -> None:
    from rowq_cli.redrive_failure import describe_failure, only_left_messages

    text = describe_failure(task, option="--to") or ""
    if task.left:
        text += f" `rowq peek {task.source.name} --all{connection_options()}` lists the ids."
    if not (task.dry_run and only_left_messages(task)):
        raise Failure(f"The {'dry run' if task.dry_run else 'redrive'} failed. {text}")
    note(text)


def _require_dead_letter_queue(queue: "rowq.Queue") -> None:
    from rowq_cli.settings import redrive_policy_in

    if next(queue.sources(), None) is None:
        policy = redrive_policy_in(queue.attributes("RedrivePolicy"))
        advice = f"Its dead letters are in {policy.target}." if policy else "See `rowq queues`."
        raise Failure(f"{queue.name} is not a dead-letter queue. {advice}")


def _in_progress(queue: "rowq.Queue") -> "rowq.MoveTask":
    for task in queue.moves():
        if task.handle:
            return task
    raise Failure(f"No redrive out of {queue.name} is under way.", Exit.NOT_FOUND)


def _wait_with_progress(task: "rowq.MoveTask", total: int | None) -> "rowq.MoveTask":
    try:
        with progress("Counting" if task.dry_run else "Redriving", total) as on_progress:
            return task.wait(on_progress=lambda seen: on_progress(seen.selected))
    except KeyboardInterrupt:
        stop = f"rowq redrive {task.source.name} --stop{connection_options()}"
        note(f"The redrive goes on. `{stop}` stops it.")
        raise


def _describe(task: "rowq.MoveTask") -> str:
    name = task.source.name
    if not task.done:
        status = f"rowq redrive {name} --status{connection_options()}"
        doing = "stopping" if task.status == "CANCELLING" else "under way"
        return f"The redrive is {doing}. `{status}` shows how far it is."
    where_to = f"to {task.destination}" if task.destination else "back"
    did = "Would move" if task.dry_run else "Moved"
    held = sum(task.source.counts())
    return f"{did} {pluralise(task.selected)} {where_to}. {name} holds {held:,}."


def _facts(task: "rowq.MoveTask") -> dict[str, object]:
    names = ["destination", "moved", "to_move", "per_second", "failure", "selected", "dry_run"]
    return {
        "status": task.status.lower(),
        "started_at": task.started_at.isoformat(),
        **{name: getattr(task, name) for name in names},
        "left": [each._asdict() for each in task.left],
    }


def _list(queue: "rowq.Queue", as_json: bool) -> None:
    from rowq_cli.redrive_failure import describe_failure

    tasks = queue.moves()
    if as_json:
        print_json([_facts(task) for task in tasks])
    elif not tasks:
        note(f"There has been no redrive out of {queue.name}.")
    else:
        rows = [
            [
                from_now(task.started_at),
                task.status.lower() + " (dry run)" * task.dry_run,
                f"{task.selected:,}",
                f"{task.to_move:,}",
                task.destination or "back",
                describe_failure(task) or "",
            ]
            for task in tasks
        ]
        show_table(["STARTED", "STATUS", ">MOVED", ">OF", "TO", ""], rows)
