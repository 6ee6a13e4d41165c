"""`rowq keys`, `rowq grant`, `rowq revoke` and `rowq grants`"""

from typing import TYPE_CHECKING

import click

from rowq_cli.connection import connected, errors_as_exits, profile_option, region_option
from rowq_cli.parameters import Command, json_option, service_command, yes_option
from rowq_cli.terminal import confirm, note, print_json, report, show_table

if TYPE_CHECKING:
    import rowq
    from rowq.client.access import Grant, Rights

Queues = tuple[str, ...]

_RIGHTS = {
    "send": "Send to these queues: a name, or a prefix such as 'orders-*'. Each can be repeated.",
    "consume": "Receive and delete from these queues.",
    "admin": "Do anything to these queues.",
    "publish": "Publish to these topics.",
    "subscribe": "Subscribe to these topics, with a queue of which it is an admin.",
    "topic-admin": "Do anything to these topics.",
}


def _access_of(client: "rowq.Client") -> "rowq.Access":
    from rowq.client import Access

    return Access(client)


def _rights_options(command: Command) -> Command:
    for right, meaning in reversed(_RIGHTS.items()):
        command = click.option(f"--{right}", metavar="NAMES", multiple=True, help=meaning)(command)
    return command


def _require_any_right(rights: dict[str, Queues]) -> None:
    if not any(rights.values()):
        raise click.UsageError("Give at least one right, such as --send, --consume or --admin.")


def _describe_rights(rights: "Rights") -> str:
    held = [f"{right} {', '.join(queues)}" for right, queues in rights._asdict().items() if queues]
    return "; ".join(held) or "no rights"


def _report(grant: "Grant", as_json: bool) -> None:
    arn, rights = grant
    report(f"{arn}  {_describe_rights(rights)}", as_json, arn=arn, **rights._asdict())


@service_command
@click.argument("arn")
@_rights_options
def grant(client: "rowq.Client", arn: str, as_json: bool, **rights: Queues) -> None:
    """Add to the rights of an IAM role or user."""
    _require_any_right(rights)
    _report(_access_of(client).grant(arn, **rights), as_json)


@service_command
@click.argument("arn")
@_rights_options
def revoke(client: "rowq.Client", arn: str, as_json: bool, **rights: Queues) -> None:
    """Take rights from an IAM role or user: those named, or else all."""
    _report(_access_of(client).revoke(arn, **rights), as_json)


@service_command
def grants(client: "rowq.Client", as_json: bool) -> None:
    """List the roles and users that have rights."""
    found = list(_access_of(client).list_grants())
    if as_json:
        print_json([{"arn": each.arn, **each.rights._asdict()} for each in found])
    elif found:
        show_table(["ARN", "RIGHTS"], [[each.arn, _describe_rights(each.rights)] for each in found])
    else:
        note("No role has been granted anything. `rowq grant` gives one rights.")


@click.group()
def keys() -> None:
    """Issue, list and revoke keys."""


@keys.command()
@click.argument("name")
@_rights_options
@json_option
@connected
def create(client: "rowq.Client", name: str, as_json: bool, **rights: Queues) -> None:
    """Issue a key, and print it as id:secret. NAME says what it is for."""
    _require_any_right(rights)
    key = _access_of(client).create_key(name, **rights)
    report(key.credentials, as_json, id=key.id, secret=key.secret)
    note("Keep it now: its secret cannot be shown again.")


@keys.command("list")
@json_option
@connected
def list_keys(client: "rowq.Client", as_json: bool) -> None:
    """List the issued keys, oldest first."""
    found = sorted(_access_of(client).list_keys(), key=lambda key: key.created)
    if as_json:
        rows = [
            {"id": key_id, "name": name, "created": created.isoformat(), **rights._asdict()}
            for key_id, name, rights, created in found
        ]
        print_json(rows)
    elif found:
        show_table(
            ["ID", "CREATED", "NAME", "RIGHTS"],
            [
                [key.id, f"{key.created:%Y-%m-%d}", key.name, _describe_rights(key.rights)]
                for key in found
            ],
        )
    else:
        note("No key has been issued. `rowq keys create` issues one.")


@keys.command("revoke")
@click.argument("key_id", metavar="ID")
@yes_option
@json_option
@connected
def revoke_key(client: "rowq.Client", key_id: str, yes: bool, as_json: bool) -> None:
    """Revoke a key for good."""
    confirm(f"Revoke {key_id} for good?", yes)
    _access_of(client).revoke_key(key_id)
    report(f"Revoked {key_id}.", as_json, revoked=key_id)


@keys.command()
@click.option("--stack", metavar="NAME", envvar="ROWQ_STACK", required=True, help="The stack.")
@click.option("--finish", is_flag=True, help="Retire the old key, once nothing uses it.")
@profile_option
@region_option
@json_option
def rotate_admin(
    stack: str, finish: bool, profile: str | None, region: str | None, as_json: bool
) -> None:
    """Give a stack a new admin key. The old one works too, until --finish."""
    from rowq.client.admin_key import PROPAGATION_S, AdminKeyRotation

    with errors_as_exits():
        rotation = AdminKeyRotation(stack, profile=profile, region=region)
        if finish:
            old = rotation.finish()
            report(
                f"Retired {old}. It is refused within {PROPAGATION_S} seconds.",
                as_json,
                retired=old,
            )
        else:
            note(f"This takes {PROPAGATION_S} seconds.")
            new = rotation.begin()
            report(
                f"The admin key is now {new}. Once its users have read the secret again, repeat "
                "this command with --finish.",
                as_json,
                id=new,
            )
