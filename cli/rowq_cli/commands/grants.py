"""`rowq grant`, `rowq revoke` and `rowq grants`"""

from typing import TYPE_CHECKING

import click

from rowq_cli.connection import connected
from rowq_cli.parameters import Command, json_option
from rowq_cli.terminal import note, print_json, report, show_table

if TYPE_CHECKING:
    import rowq
    from rowq.client.access import Rights

Queues = tuple[str, ...]

_RIGHTS = {
    "send": "Send to these queues: a name, or a prefix such as 'orders-*'. Each can be repeated.",
    "consume": "Receive and delete from these queues.",
    "admin": "Do anything to these queues.",
}


def access_of(client: "rowq.Client") -> "rowq.Access":
    from rowq.client import Access

    return Access(client)


def rights_options(command: Command) -> Command:
    for right, meaning in reversed(_RIGHTS.items()):
        command = click.option(f"--{right}", metavar="QUEUES", multiple=True, help=meaning)(command)
    return command


def require_any_right(rights: dict[str, Queues]) -> None:
    if not any(rights.values()):
        raise click.UsageError("Give at least one of --send, --consume and --admin.")


def describe_rights(rights: "Rights") -> str:
    held = [f"{right} {', '.join(queues)}" for right, queues in rights._asdict().items() if queues]
    return "; ".join(held) or "no rights"


def _report(arn: str, rights: "Rights", as_json: bool) -> None:
    report(f"{arn}  {describe_rights(rights)}", as_json, arn=arn, **rights._asdict())


@click.command()
@click.argument("arn")
@rights_options
@json_option
@connected
def grant(client: "rowq.Client", arn: str, as_json: bool, **rights: Queues) -> None:
    """Add to the rights of an IAM role or user."""
    require_any_right(rights)
    granted = access_of(client).grant(arn, **rights)
    _report(granted.arn, granted.rights, as_json)


@click.command()
@click.argument("arn")
@rights_options
@json_option
@connected
def revoke(client: "rowq.Client", arn: str, as_json: bool, **rights: Queues) -> None:
    """Take rights from an IAM role or user: those named, or else all."""
    left = access_of(client).revoke(arn, **rights)
    _report(left.arn, left.rights, as_json)


@click.command()
@json_option
@connected
def grants(client: "rowq.Client", as_json: bool) -> None:
    """List the roles and users that have rights."""
    found = list(access_of(client).list_grants())
    if as_json:
        print_json([{"arn": each.arn, **each.rights._asdict()} for each in found])
    elif found:
        show_table(["ARN", "RIGHTS"], [[each.arn, describe_rights(each.rights)] for each in found])
    else:
        note("No role has been granted anything. `rowq grant` gives one rights.")


COMMANDS = [grant, grants, revoke]
