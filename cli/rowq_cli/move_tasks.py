"""Following a move task and printing it, for each command that starts one."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from rowq_cli.connection import connection_options
from rowq_cli.terminal import (
    Exit,
    Failure,
    confirm,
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


class _Words(NamedTuple):
    command: str
    doing: str
    did: str
    would: str


_WORDS = {
    "REDRIVE": _Words("redrive", "Redriving", "Moved", "Would move"),
    "REPLAY": _Words("replay", "Replaying", "Replayed", "Would replay"),
    "MOVE": _Words("move", "Moving", "Moved", "Would move"),
    "CANCEL": _Words("cancel", "Cancelling", "Cancelled", "Would cancel"),
}


def count_confirm_and_run(
    start: Callable[[bool], "rowq.MoveTask"], *, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Run a task once the user has seen how many it takes. `start(True)` starts a dry run."""
    total = None
    if not (yes or dry_run):
        count = wait_with_progress(start(True), None)
        if count.status == "CANCELLED" or not (total := count.selected):
            report_task(count, as_json, was_stopped=False)
            return
        if count.failure:
            _report_failure(count)
        source, verb = count.source.name, "Move" if count.destination else "Cancel"
        where = f"from {source} to {count.destination}" if count.destination else f"in {source}"
        confirm(f"{verb} {pluralise(total)} {where}?", yes)
    report_task(wait_with_progress(start(dry_run), total), as_json, was_stopped=False)


def stop(queue: "rowq.Queue", kind: str, as_json: bool) -> None:
    """A task takes no more messages once it is cancelled, so there is nothing to wait for."""
    report_task(in_progress(queue, kind).cancel(), as_json, was_stopped=True)


def in_progress(queue: "rowq.Queue", kind: str) -> "rowq.MoveTask":
    for task in queue.moves():
        if task.handle and task.kind == kind:
            return task
    raise Failure(f"{queue.name} has no {_WORDS[kind].command} under way.", Exit.NOT_FOUND)


def wait_with_progress(task: "rowq.MoveTask", total: int | None) -> "rowq.MoveTask":
    words = _WORDS[task.kind]
    try:
        with progress("Counting" if task.dry_run else words.doing, total) as on_progress:
            return task.wait(on_progress=lambda seen: on_progress(seen.selected))
    except KeyboardInterrupt:
        command = f"rowq {words.command} {task.source.name} --stop{connection_options()}"
        note(f"The {words.command} goes on. `{command}` stops it.")
        raise


def report_task(task: "rowq.MoveTask", as_json: bool, *, was_stopped: bool) -> None:
    """Print the task. Raise Failure if it failed, or if someone else stopped it."""
    if as_json:
        print_json(_facts(task))
    else:
        print_line(_describe(task))
    if task.failure:
        _report_failure(task)
    if task.status == "CANCELLED" and not was_stopped:
        raise Failure(f"The {_WORDS[task.kind].command} was stopped.", Exit.UNFINISHED)


def show_latest(queue: "rowq.Queue", kind: str, as_json: bool) -> None:
    from rowq_cli.redrive_failure import describe_failure

    tasks, words = [task for task in queue.moves() if task.kind == kind], _WORDS[kind]
    if as_json:
        print_json([_facts(task) for task in tasks])
    elif not tasks:
        note(f"There has been no {words.command} out of {queue.name}.")
    else:
        rows = [
            [
                from_now(task.started_at),
                task.status.lower() + " (dry run)" * task.dry_run,
                f"{task.selected:,}",
                f"{task.to_move:,}",
                task.destination or ("nowhere" if kind == "CANCEL" else "back"),
                describe_failure(task) or "",
            ]
            for task in tasks
        ]
        show_table(["STARTED", "STATUS", f">{words.did.upper()}", ">OF", "TO", ""], rows)


def _report_failure(task: "rowq.MoveTask") -> None:
    from rowq_cli.redrive_failure import describe_failure, only_left_messages

    text = describe_failure(task, option="--to") or ""
    if task.left and task.kind == "REDRIVE":
        text += f" `rowq peek {task.source.name} --all{connection_options()}` lists the ids."
    if not (task.dry_run and only_left_messages(task)):
        what = "dry run" if task.dry_run else _WORDS[task.kind].command
        raise Failure(f"The {what} failed. {text}")
    note(text)


def _describe(task: "rowq.MoveTask") -> str:
    name, words = task.source.name, _WORDS[task.kind]
    if not task.done:
        status = f"rowq {words.command} {name} --status{connection_options()}"
        doing = "stopping" if task.status == "CANCELLING" else "under way"
        return f"The {words.command} is {doing}. `{status}` shows how far it is."
    back = "" if task.kind == "CANCEL" else " back"
    where_to = f" to {task.destination}" if task.destination else back
    done = f"{words.would if task.dry_run else words.did} {pluralise(task.selected)}{where_to}."
    # A replay takes nothing out of its source.
    if task.kind == "REPLAY":
        return done
    counts = task.source.counts()
    # Those in flight may match, and come back if they fail, so the flood may not be over.
    skipped = " Messages in flight are skipped." if counts.in_flight else ""
    return f"{done} {name} holds {sum(counts):,}.{skipped}"


def _facts(task: "rowq.MoveTask") -> dict[str, object]:
    names = ["destination", "moved", "to_move", "per_second", "failure", "selected", "dry_run"]
    return {
        "status": task.status.lower(),
        "started_at": task.started_at.isoformat(),
        **{name: getattr(task, name) for name in names},
        "left": [each._asdict() for each in task.left],
    }
