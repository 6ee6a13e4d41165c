"""`rowq consume`"""

from typing import TYPE_CHECKING, Any

import click

from rowq_cli.connection import connected
from rowq_cli.parameters import queue_argument
from rowq_cli.times import DURATION

if TYPE_CHECKING:
    import rowq


@click.command()
@queue_argument
@click.argument("handler", metavar="MODULE:HANDLER")
@click.option("--batch-size", default=10, show_default=True, help="The most messages in an event.")
@click.option(
    "--window",
    "window_s",
    type=DURATION,
    default=0,
    help="How long to gather a batch that is not full.",
)
@click.option(
    "--concurrency",
    "max_concurrency",
    default=1,
    show_default=True,
    help="The most calls at once, each in a process.",
)
@click.option(
    "--report-batch-item-failures",
    "reports_failures",
    is_flag=True,
    help="Retry only the messages that the handler's response names.",
)
@click.option(
    "--filter",
    "filters",
    multiple=True,
    metavar="PATTERN",
    help="Deliver what this event pattern matches, and DELETE the rest. Can be repeated.",
)
@click.option(
    "--timeout",
    "timeout_s",
    type=DURATION,
    default="30s",
    show_default=True,
    help="End a call after this.",
)
@connected
def consume(client: "rowq.Client", name: str, handler: str, **options: Any) -> None:
    """Feed a Lambda handler from a queue, with SQS events.

    MODULE is imported from the current folder. Ctrl-C or SIGTERM lets the running calls finish.
    """
    from rowq.engine import InvalidParameterValue
    from rowq.pump.settings import Settings
    from rowq_cli.consume import runner

    queue, settings = client.queue(name), Settings(**options)
    try:
        settings.check(fifo=queue.is_fifo)
    except InvalidParameterValue as error:
        raise click.UsageError(str(error)) from None
    runner.run(queue, handler, settings)
