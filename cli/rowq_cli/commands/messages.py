"""`rowq receive` and `rowq cancel`"""

from itertools import islice
from typing import TYPE_CHECKING

import click

from rowq_cli import move_tasks
from rowq_cli.connection import as_exit
from rowq_cli.filters import filter_options
from rowq_cli.parameters import queue_command, yes_option
from rowq_cli.terminal import confirm, note, pluralise, report
from rowq_cli.times import DURATION, format_duration

if TYPE_CHECKING:
    import rowq


@queue_command
@click.option("-n", "--limit", type=click.IntRange(1), default=1, metavar="N", help="Take up to N.")
@click.option("--wait", type=DURATION, default=0, help="Wait this long for a message.")
@click.option("--lease", type=DURATION, help="How long to hold each.  [default: the queue's]")
@click.option("--delete", is_flag=True, help="Delete each message once it is printed.")
def receive(
    queue: "rowq.Queue", limit: int, wait: int, lease: int | None, delete: bool, as_json: bool
) -> None:
    """Receive messages, as a consumer does.

    This counts toward their dead-letter limit. To look without touching, use `rowq peek`.
    """
    from rowq.engine import MAX_BATCH
    from rowq_cli import message_view

    taken, held = 0, set[str]()
    while taken < limit:
        batch = queue.receive(min(MAX_BATCH, limit - taken), wait=0, lease=lease)
        if wait and not batch:
            batch = list(islice(queue.messages(wait=wait, lease=lease), 1))
        # With a short lease, a message that is not deleted could fill the whole limit.
        batch = [message for message in batch if message.id not in held]
        if not batch:
            break
        for message in batch:
            message_view.show(message, as_json, whole=True)
        # A large payload was not printed, so deleting its message would lose it.
        kept = {each.id for each in batch if not delete or each.payload_size is not None}
        _delete(queue, [message for message in batch if message.id not in kept])
        held |= kept
        taken += len(batch)
    if not taken:
        waited = f" for {format_duration(wait)}" if wait else ""
        note(f"Nothing was available in {queue.name}{waited}.")
    elif delete and held:
        note(f"Kept {pluralise(len(held))} with a large payload. `rowq export` saves those.")
    elif not delete and not as_json:
        note("What is not deleted (--delete) is delivered again when its lease ends.")


def _delete(queue: "rowq.Queue", messages: list["rowq.Message"]) -> None:
    """Delete only messages still leased to us: printing to a slow pipe can outlast a lease."""
    import rowq

    try:
        queue.delete_many(messages, latest_lease_only=True)
    except rowq.BatchError as error:
        for _, message, cause in error.failures:
            lost = isinstance(cause, rowq.LeaseLost)
            note(f"{message.id}: {'Its lease ended, so it was kept.' if lost else cause}")
        raise as_exit(error, f"Could not delete {pluralise(len(error.failures))}.") from None


@queue_command
@click.argument("ids", metavar="[ID]...", nargs=-1)
@filter_options
@click.option("--dry-run", is_flag=True, help="Count what matches, and remove nothing.")
@click.option("--status", is_flag=True, help="List the queue's last cancels by a filter.")
@click.option("--stop", is_flag=True, help="Stop the cancel that is under way.")
@yes_option
def cancel(
    queue: "rowq.Queue",
    ids: tuple[str, ...],
    pattern: str | None,
    dry_run: bool,
    status: bool,
    stop: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Remove messages that are not in flight, by their ids or by what they hold.

    With a filter such as --where, it counts the matches and asks first.
    """
    if bool(ids) + (pattern is not None) + status + stop != 1:
        raise click.UsageError("Give one of: ids, a filter such as --where, --status or --stop.")
    if pattern is not None:
        move_tasks.count_confirm_and_run(
            lambda is_dry: queue.cancel_matching(pattern, dry_run=is_dry),
            dry_run=dry_run,
            yes=yes,
            as_json=as_json,
        )
    elif dry_run:
        raise click.UsageError("--dry-run needs a filter.")
    elif status:
        move_tasks.show_latest(queue, "CANCEL", as_json)
    elif stop:
        move_tasks.stop(queue, "CANCEL", as_json)
    else:
        _cancel_by_id(queue, ids, yes, as_json)


def _cancel_by_id(queue: "rowq.Queue", ids: tuple[str, ...], yes: bool, as_json: bool) -> None:
    import rowq

    wanted = list(dict.fromkeys(ids))
    confirm(f"Remove {pluralise(len(wanted))} from {queue.name} for good?", yes)
    errors = []
    for message_id in wanted:
        try:
            queue.cancel(message_id)
        except (rowq.MessageNotFound, rowq.MessageInFlight, rowq.InvalidRequest) as error:
            note(f"{message_id}: {error}")
            errors.append(error)
        else:
            report(f"Cancelled {message_id}.", as_json, cancelled=message_id)
    if errors:
        raise as_exit(errors[0], f"{len(errors):,} of {len(wanted):,} could not be cancelled.")
