"""`rowq pause`, `resume`, `purge` and `delete`"""

from typing import TYPE_CHECKING

import click

from rowq_cli.connection import connected, connection_options
from rowq_cli.parameters import json_option, queue_argument, yes_option
from rowq_cli.terminal import confirm, note, pluralise, report

if TYPE_CHECKING:
    import rowq


@click.command()
@queue_argument
@json_option
@connected
def pause(client: "rowq.Client", name: str, as_json: bool) -> None:
    """Stop a queue's deliveries. It goes on accepting messages."""
    client.queue(name).pause()
    undo = f"rowq resume {name}{connection_options()}"
    report(f"Paused {name}, until `{undo}`.", as_json, name=name, paused=True)


@click.command()
@queue_argument
@json_option
@connected
def resume(client: "rowq.Client", name: str, as_json: bool) -> None:
    """Let a paused queue deliver again."""
    client.queue(name).resume()
    report(f"Resumed {name}.", as_json, name=name, paused=False)


@click.command()
@queue_argument
@yes_option
@json_option
@connected
def purge(client: "rowq.Client", name: str, yes: bool, as_json: bool) -> None:
    """Delete every message of a queue."""
    queue = client.queue(name)
    held = sum(queue.counts())
    confirm(f"Delete the {pluralise(held)} of {name} for good?", yes)
    queue.purge()
    report(f"Purged {name} of {pluralise(held)}.", as_json, name=name, messages=held)


@click.command()
@queue_argument
@yes_option
@json_option
@connected
def delete(client: "rowq.Client", name: str, yes: bool, as_json: bool) -> None:
    """Delete a queue, with its messages."""
    queue = client.queue(name)
    held = sum(queue.counts())
    if sources := ", ".join(source.name for source in queue.sources()):
        note(f"{name} is the dead-letter queue of {sources}.")
    confirm(f"Delete {name} and its {pluralise(held)} for good?", yes)
    queue.delete()
    report(f"Deleted {name}.", as_json, name=name, messages=held)


COMMANDS = [pause, resume, purge, delete]
