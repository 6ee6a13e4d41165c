"""`rowq serve`"""

from pathlib import Path

import click

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=9324,
    show_default=True,
    help="0 picks a free port.",
)
@click.option(
    "--tls-cert", type=_FILE, metavar="FILE", help="Serve HTTPS with this PEM certificate chain."
)
@click.option(
    "--tls-key", type=_FILE, metavar="FILE", help="The certificate's private key, in PEM."
)
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder that SQLite keeps the queues in.  [default: ./.rowq]",
)
@click.option("--memory", is_flag=True, help="Keep nothing on disk, for tests.")
@click.option(
    "--queues",
    type=_FILE,
    metavar="FILE",
    help="Create or update the queues that this TOML file describes.",
)
@click.option(
    "--force",
    is_flag=True,
    help="Apply the --queues file even if a shorter retention or archive in it erases messages.",
)
@click.option(
    "--store",
    type=click.Choice(["sqlite", "dynamodb"]),
    help="dynamodb finds DynamoDB and S3 by boto3's usual settings.  [default: sqlite]",
)
@click.option("--create-tables", is_flag=True, help="Create any missing tables, and the bucket.")
@click.option("--stack", metavar="NAME", help="Serve from a deployed stack's tables and bucket.")
@click.option(
    "--trust-local-users",
    is_flag=True,
    help="On DynamoDB, need no key: every user of this machine is then an admin of the queues.",
)
@click.option(
    "--trust-network",
    is_flag=True,
    help="Need no key on any --host, as in a container: whoever can reach the port is an admin.",
)
@click.option(
    "--no-cooldowns",
    is_flag=True,
    help="Lift the 60-second waits after a purge and after a queue's deletion, for tests.",
)
@click.option(
    "--webhook-allow",
    multiple=True,
    envvar="ROWQ_WEBHOOK_ALLOW",
    metavar="HOST",
    help="Also let webhooks post to this host, *.domain or network. It can be repeated.",
)
def serve(
    host: str,
    port: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    data: Path | None,
    memory: bool,
    queues: Path | None,
    force: bool,
    store: str | None,
    create_tables: bool,
    stack: str | None,
    trust_local_users: bool,
    trust_network: bool,
    no_cooldowns: bool,
    webhook_allow: tuple[str, ...],
) -> None:
    """Serve the SQS API from this machine.

    On loopback any credentials are accepted. ROWQ_ADMIN_KEY=id:secret makes the server require
    that key or one from `rowq keys create`, and is needed for tables on AWS. Any other --host
    needs that key, or --trust-network.
    """
    on_dynamodb = store == "dynamodb" or stack is not None
    usage_errors = {
        "--stack goes with neither --store sqlite nor --create-tables.": (
            stack is not None and (store == "sqlite" or create_tables)
        ),
        "--create-tables needs --store dynamodb.": create_tables and not on_dynamodb,
        "--data is only for --store sqlite.": data is not None and on_dynamodb,
        "--memory goes with none of --data, --store dynamodb and --stack.": (
            memory and (data is not None or on_dynamodb)
        ),
        "--trust-network is only for SQLite. On DynamoDB, set ROWQ_ADMIN_KEY=id:secret.": (
            trust_network and on_dynamodb
        ),
        "--force goes with --queues.": force and queues is None,
        "--no-cooldowns is for tests, and does not go with --stack.": (
            no_cooldowns and stack is not None
        ),
        "--tls-cert and --tls-key must be given together.": (tls_cert is None) != (tls_key is None),
    }
    for message, applies in usage_errors.items():
        if applies:
            raise click.UsageError(message)

    from rowq.engine import Engine
    from rowq.webhooks import AddressPolicy, Webhooks
    from rowq_cli import queues_file
    from rowq_cli.console.mount import Mount
    from rowq_server import backends, run
    from rowq_server.http import load_certificate

    try:
        AddressPolicy(webhook_allow)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--webhook-allow") from None
    if on_dynamodb:
        from rowq_server import shared_tables  # This imports boto3, which slows a start.

        if not trust_local_users:
            shared_tables.require_key(stack)

    def open_backend() -> backends.Backend:
        if on_dynamodb:
            return shared_tables.on_dynamodb(stack, create_tables=create_tables)
        return backends.in_memory() if memory else backends.on_sqlite(data or Path(".rowq"))

    declared = queues_file.read(queues, force=force) if queues else queues_file.QueuesFile()

    async def create_queues(engine: Engine, backend: backends.Backend, webhooks: Webhooks) -> None:
        await queues_file.declare(engine, backend, declared)
        await queues_file.declare_webhooks(webhooks, declared)

    options = run.Options(
        open_backend,
        create_queues=create_queues,
        make_console=lambda endpoint, has_key: Mount(endpoint, has_key=has_key),
        cooldowns=not no_cooldowns,
        tls=load_certificate(tls_cert, tls_key) if tls_cert and tls_key else None,
        trust_network=trust_network,
        webhook_allow=webhook_allow,
    )
    run.run(host, port, options)
