"""`rowq create`, `configure`, `pause`, `resume`, `purge` and `delete`"""

from typing import TYPE_CHECKING

import click

from rowq_cli import settings
from rowq_cli.connection import connected, same_service
from rowq_cli.parameters import (
    PAIR,
    QUEUE,
    Command,
    Pairs,
    json_option,
    queue_argument,
    yes_option,
)
from rowq_cli.settings import Wanted
from rowq_cli.terminal import Exit, Failure, confirm, counted, note, report
from rowq_cli.times import spelled

if TYPE_CHECKING:
    import rowq

_RETENTION = "MessageRetentionPeriod"
_OPTIONS = [
    click.option(
        "--dead-letter-queue",
        type=QUEUE,
        help="Where a message goes that keeps failing. It is created if it is missing.",
    ),
    click.option(
        "--max-receives",
        type=click.IntRange(1, 1000),
        metavar="N",
        help=f"The deliveries before it goes there.  [default: {settings.MAX_RECEIVES}]",
    ),
    click.option("--tag", "tags", type=PAIR, multiple=True, help="Can be repeated."),
    click.option(
        "--set", "others", type=PAIR, multiple=True, help="Any queue attribute, by its API name."
    ),
]


def _queue_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return settings.setting_options(command)


@click.command()
@click.argument("name", metavar="QUEUE")
@_queue_options
@json_option
@connected
def create(
    client: "rowq.Client",
    name: str,
    dead_letter_queue: str | None,
    max_receives: int | None,
    tags: Pairs,
    others: Pairs,
    as_json: bool,
    **options: str | None,
) -> None:
    """Create a queue. A name that ends in .fifo makes a FIFO queue.

    If the queue exists with these settings, that is no error.
    """
    wanted = Wanted(
        settings.given(options) | dict(others), dict(tags), dead_letter_queue, max_receives
    )
    _check(name, wanted, {})
    attributes = _attributes(client, wanted)
    url = client.create_queue(name, tags=wanted.tags, **attributes).url()
    report(url, as_json, name=name, url=url)


@click.command()
@queue_argument
@_queue_options
@click.option("--untag", metavar="NAME", multiple=True, help="Remove a tag.")
@yes_option
@json_option
@connected
def configure(
    client: "rowq.Client",
    name: str,
    dead_letter_queue: str | None,
    max_receives: int | None,
    tags: Pairs,
    others: Pairs,
    untag: tuple[str, ...],
    yes: bool,
    as_json: bool,
    **options: str | None,
) -> None:
    """Change a queue's settings. The value `off` turns one off."""
    queue, changes = client.queue(name), settings.given(options) | dict(others)
    if not (changes or dead_letter_queue or max_receives or tags or untag):
        raise click.UsageError(
            f"Give a setting to change. `rowq show {name}{same_service()}` lists them."
        )
    current = queue.attributes()
    wanted = Wanted(changes, dict(tags), dead_letter_queue, max_receives).keeping_policy(current)
    _check(name, wanted, current)
    retention_s = int((current | changes)[_RETENTION])
    if retention_s < int(current[_RETENTION]) and any(queue.counts()):
        age = spelled(retention_s, units=4)
        confirm(f"Drop any message of {name} that is older than {age}?", yes)
    if attributes := _attributes(client, wanted):
        queue.configure(**attributes)
    if untag:
        queue.untag(*untag)
    if tags:
        queue.tag(wanted.tags)
    report(f"Configured {name}.", as_json, name=name, attributes=attributes)


def _check(name: str, wanted: Wanted, current: dict[str, str]) -> None:
    try:
        settings.check(name, wanted, current)
    except ValueError as problem:
        raise Failure(str(problem), Exit.USAGE) from None


def _attributes(client: "rowq.Client", wanted: Wanted) -> dict[str, str]:
    """With the dead-letter queue's part in them, once that queue exists."""
    import rowq

    if not wanted.target:
        return wanted.attributes | ({"RedrivePolicy": ""} if wanted.dead_letter_queue else {})
    target = client.queue(wanted.target)
    try:
        found = target.attributes("QueueArn")
    except rowq.QueueNotFound:
        client.create_queue(target.name, tags=None, **settings.DEAD_LETTER_QUEUE)
        note(f"Created {target.name}, which keeps dead letters for 14 days.")
        found = target.attributes("QueueArn")
    return wanted.attributes | settings.redrive_policy(found["QueueArn"], wanted.max_receives)


@click.command()
@queue_argument
@json_option
@connected
def pause(client: "rowq.Client", name: str, as_json: bool) -> None:
    """Stop a queue's deliveries. It goes on accepting messages."""
    client.queue(name).pause()
    undo = f"rowq resume {name}{same_service()}"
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
    confirm(f"Delete the {counted(held)} of {name} for good?", yes)
    queue.purge()
    report(f"Purged {name} of {counted(held)}.", as_json, name=name, messages=held)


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
    confirm(f"Delete {name} and its {counted(held)} for good?", yes)
    queue.delete()
    report(f"Deleted {name}.", as_json, name=name, messages=held)


COMMANDS = [create, configure, pause, resume, purge, delete]
