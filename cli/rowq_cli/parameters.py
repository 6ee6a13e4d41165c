"""Arguments and options that several commands share."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

import click

from rowq_cli.connection import connect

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
    type=click.Choice(["available", "delayed", "in-flight", "backing-off"]),
    callback=lambda _context, _option, state: state and state.upper().replace("-", "_"),
    help="Only messages in this state.",
)


class _QueueName(click.ParamType[str]):
    name = "queue"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return str(value)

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


class _Pair(click.ParamType[tuple[str, str]]):
    name = "name=value"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, str]:
        name, equals, held = value.partition("=")
        if not (name and equals):
            self.fail(f"{value!r} is not NAME=VALUE.", param, ctx)
        return name, held


QUEUE, PAIR = _QueueName(), _Pair()

queue_argument = click.argument("name", metavar="QUEUE", type=QUEUE)
