"""`rowq keys`"""

from typing import TYPE_CHECKING

import click

from rowq_cli.commands.grants import (
    Queues,
    access_of,
    describe_rights,
    require_any_right,
    rights_options,
)
from rowq_cli.connection import connected, errors_as_exits, profile_option, region_option
from rowq_cli.parameters import json_option, yes_option
from rowq_cli.terminal import confirm, note, print_json, report, show_table

if TYPE_CHECKING:
    import rowq


@click.group()
def keys() -> None:
    """Issue, list and revoke keys."""


@keys.command()
@click.argument("name")
@rights_options
@json_option
@connected
def create(client: "rowq.Client", name: str, as_json: bool, **rights: Queues) -> None:
    """Issue a key, and print it as id:secret. NAME says what it is for."""
    require_any_right(rights)
    key = access_of(client).create_key(name, **rights)
    report(key.credentials, as_json, id=key.id, secret=key.secret)
    note("Keep it now: its secret cannot be shown again.")


@keys.command("list")
@json_option
@connected
def list_keys(client: "rowq.Client", as_json: bool) -> None:
    """List the issued keys, oldest first."""
    found = sorted(access_of(client).list_keys(), key=lambda key: key.created)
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
                [key.id, f"{key.created:%Y-%m-%d}", key.name, describe_rights(key.rights)]
                for key in found
            ],
        )
    else:
        note("No key has been issued. `rowq keys create` issues one.")


@keys.command()
@click.argument("key_id", metavar="ID")
@yes_option
@json_option
@connected
def revoke(client: "rowq.Client", key_id: str, yes: bool, as_json: bool) -> None:
    """Revoke a key for good."""
    confirm(f"Revoke {key_id} for good?", yes)
    access_of(client).revoke_key(key_id)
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


COMMANDS = [keys]
