"""`rowq migrate`"""

import threading
from typing import TYPE_CHECKING

import click

from rowq_cli.connection import as_exit
from rowq_cli.parameters import service_command
from rowq_cli.terminal import Exit, Failure, note, pluralise, print_json, progress, show_table

if TYPE_CHECKING:
    import rowq


@service_command
@click.argument("names", metavar="QUEUE...", nargs=-1, required=True)
@click.option("--from", "from_url", metavar="URL", help="The SQS endpoint to take them from.")
@click.option("--back-to", metavar="URL", help="Roll back: move messages to this SQS endpoint.")
@click.option("--sqs-profile", metavar="NAME", help="The AWS profile for that endpoint.")
@click.option("--sqs-region", metavar="NAME", help="Its region, if its URL does not say.")
@click.option("--settings-only", is_flag=True, help="Create the queues, and move no message.")
@click.option("--follow", is_flag=True, help="Keep moving what arrives, until Ctrl-C.")
@click.option(
    "--parallel",
    type=click.IntRange(1, 64),
    default=4,
    metavar="N",
    help="Batches under way for each queue.  [default: 4]",
)
def migrate(
    client: "rowq.Client",
    names: tuple[str, ...],
    from_url: str | None,
    back_to: str | None,
    sqs_profile: str | None,
    sqs_region: str | None,
    settings_only: bool,
    follow: bool,
    parallel: int,
    as_json: bool,
) -> None:
    """Bring queues over from SQS, with their settings and messages.

    A message is deleted at the source only once it has arrived. A dead-letter queue is created
    along with its source, but its messages move only if it is named too.
    """
    import rowq
    from rowq_cli.transfer import copy_queues
    from rowq_cli.transfer.sqs_transport import SqsTransport

    url, named = from_url or back_to, list(dict.fromkeys(names))
    if not url or (from_url and back_to):
        raise click.UsageError("Give --from URL, or to roll back, --back-to URL.")
    if settings_only and (follow or back_to):
        raise click.UsageError("--settings-only goes with neither --follow nor --back-to.")
    with rowq.Client(SqsTransport(url, profile=sqs_profile, region=sqs_region)) as other:
        source, target = (client, other) if back_to else (other, client)
        involved = named if back_to else copy_queues.create_missing(source, target, named)
        pairs = [(source.queue(name), target.queue(name)) for name in named]
        moved = {} if settings_only else _move(pairs, parallel=parallel, follow=follow)
        left = {name: source.queue(name).counts() for name in involved}
    if as_json:
        print_json(
            [
                {"name": name, "moved": moved.get(name, 0), "left": counts._asdict()}
                for name, counts in left.items()
            ]
        )
    else:
        show_table(
            ["QUEUE", ">MOVED", ">LEFT AVAILABLE", ">LEFT IN FLIGHT", ">LEFT DELAYED"],
            [[name, *(f"{n:,}" for n in (moved.get(name, 0), *left[name]))] for name in left],
        )
    if remaining := sum(sum(left[name]) for name in moved):
        raise Failure(
            f"The source still counts {pluralise(remaining)}. Run this again, or with --follow.",
            Exit.UNFINISHED,
        )


def _move(
    pairs: list[tuple["rowq.Queue", "rowq.Queue"]], *, parallel: int, follow: bool
) -> dict[str, int]:
    import rowq
    from rowq.client.signals import on_signal
    from rowq_cli.transfer import copy_queues, move_messages

    for source, target in pairs:
        copy_queues.require_distinct(source, target)
    movers = [move_messages.Mover(source, target) for source, target in pairs]
    total = None if follow else sum(source.counts().available for source, _ in pairs)
    if follow:
        note("Moving messages as they arrive. Ctrl-C finishes those under way and reports.")
    stop = threading.Event()
    try:
        with on_signal(stop.set), progress("Moving", total) as on_progress:
            move_messages.run(movers, stop, on_progress, parallel=parallel, follow=follow)
    except rowq.RowqError as error:
        moved = pluralise(sum(mover.moved for mover in movers))
        raise as_exit(error, f"{error} Moved {moved}. The rest are at the source.") from None
    return {mover.source.name: mover.moved for mover in movers}
