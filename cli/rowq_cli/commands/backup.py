"""`rowq backup`"""

from pathlib import Path

import click

from rowq_cli.parameters import json_option
from rowq_cli.terminal import Failure, pluralise, report


@click.command()
@click.argument("target", type=click.Path(path_type=Path))
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="./.rowq",
    show_default=True,
    metavar="DIR",
    help="The data folder to copy.",
)
@json_option
def backup(target: Path, data: Path, as_json: bool) -> None:
    """Copy a local server's data folder, even while it runs.

    TARGET is a new folder. It gets the queues, messages, payloads and root secret.
    To restore it, run `rowq serve --data TARGET`.
    """
    from rowq.store import StoreError
    from rowq_server.backup import back_up

    try:
        made = back_up(data, target)
    except StoreError as error:
        raise Failure(str(error)) from None
    contents = f"{made.size_bytes / 1e6:,.1f} MB, with {pluralise(made.payloads, 'payload')}"
    report(f"Copied {data} to {target}: {contents}.", as_json, path=str(target), **made._asdict())
