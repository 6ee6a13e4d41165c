"""`rowq pause`, `resume`, `purge` and `delete`"""

from typing import TYPE_CHECKING

from rowq_cli.connection import connection_options
from rowq_cli.parameters import queue_command, yes_option
from rowq_cli.terminal import confirm, note, pluralise, report

if TYPE_CHECKING:
    import rowq


@queue_command
def pause(queue: "rowq.Queue", as_json: bool) -> None:
    """Stop a queue's deliveries. It goes on accepting messages."""
    queue.pause()
    undo = f"rowq resume {queue.name}{connection_options()}"
    report(f"Paused {queue.name}, until `{undo}`.", as_json, name=queue.name, paused=True)


@queue_command
def resume(queue: "rowq.Queue", as_json: bool) -> None:
    """Let a paused queue deliver again."""
    queue.resume()
    report(f"Resumed {queue.name}.", as_json, name=queue.name, paused=False)


@queue_command
@yes_option
def purge(queue: "rowq.Queue", yes: bool, as_json: bool) -> None:
    """Delete every message of a queue."""
    held = sum(queue.counts())
    confirm(f"Delete the {pluralise(held)} of {queue.name} for good?", yes)
    queue.purge()
    report(f"Purged {queue.name} of {pluralise(held)}.", as_json, name=queue.name, messages=held)


@queue_command
@yes_option
def delete(queue: "rowq.Queue", yes: bool, as_json: bool) -> None:
    """Delete a queue, with its messages."""
    held = sum(queue.counts())
    if sources := ", ".join(source.name for source in queue.sources()):
        note(f"{queue.name} is the dead-letter queue of {sources}.")
    if int(queue.attributes().get("ArchiveSeconds") or 0):
        note(f"The archive of {queue.name} will be erased too.")
    confirm(f"Delete {queue.name} and its {pluralise(held)} for good?", yes)
    queue.delete()
    report(f"Deleted {queue.name}.", as_json, name=queue.name, messages=held)
