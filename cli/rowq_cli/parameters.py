"""Arguments and options that several commands share."""

import functools
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from rowq_cli.connection import connect, connected
from rowq_cli.times import PAST

if TYPE_CHECKING:
    import rowq

Command = Callable[..., None]
Pairs = tuple[tuple[str, str], ...]

MAX_COMPLETIONS = 200

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
from_line_option = click.option(
    "--from-line",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Skip the file's earlier lines, to go on after a failure.",
)
parallel_option = click.option(
    "--parallel",
    type=click.IntRange(1, 64),
    default=1,
    metavar="N",
    help="Send N batches of the file at once. Only FIFO groups then keep their order.",
)
state_option = click.option(
    "--state",
    type=click.Choice(["available", "delayed", "in-flight", "backing-off", "archived"]),
    callback=lambda _context, _option, state: state and state.upper().replace("-", "_"),
    help="Only messages in this state.",
)
since_option = click.option(
    "--since", type=PAST, help="Read the archive from this time, or from this long ago."
)
until_option = click.option("--until", type=PAST, help="Read the archive up to this time.")


class _QueueName(click.types.StringParamType):
    name = "queue"

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[Any]:
        from click.shell_completion import CompletionItem

        import rowq

        # Errors are ignored, because one would be printed in the middle of the user's input.
        with suppress(rowq.RowqError), connect(ctx.params) as client:
            found = islice(client.queues(incomplete), MAX_COMPLETIONS)
            return [CompletionItem(queue.name) for queue in found]
        return []


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ValueError(f"{text!r} is not NAME=VALUE.")
    return name, value


QUEUE, PAIR = _QueueName(), click.types.FuncParamType(_pair)
PAIR.name = "name=value"

queue_argument = click.argument("name", metavar="QUEUE", type=QUEUE)


def service_command(function: Command) -> click.Command:
    """Make a command that is called with a client. Its last options are --json and the service."""
    command = click.command(function.__name__.rstrip("_"))(function)
    shared = click.command()(json_option(connected(function)))
    command.params, command.callback = [*command.params, *shared.params], shared.callback
    return command


def queue_command(function: Command) -> click.Command:
    """Make a `service_command` whose first argument names a queue. It is called with that queue."""

    @queue_argument
    @functools.wraps(function)
    def run(client: "rowq.Client", name: str, **options: Any) -> None:
        function(client.queue(name), **options)

    return service_command(run)


def topic_command(function: Command) -> click.Command:
    """Like `queue_command`, for a topic."""

    @click.argument("name", metavar="TOPIC")
    @functools.wraps(function)
    def run(client: "rowq.Client", name: str, **options: Any) -> None:
        function(client.topic(name), **options)

    return service_command(run)


def target_command(function: Command) -> click.Command:
    """Like `queue_command`, but `topic:NAME` names a topic."""

    @queue_argument
    @functools.wraps(function)
    def run(client: "rowq.Client", name: str, **options: Any) -> None:
        from rowq.engine import topic_in_target

        topic = topic_in_target(name)
        function(client.topic(topic) if topic else client.queue(name), **options)

    return service_command(run)
