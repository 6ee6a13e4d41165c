"""Opening the store that the server was asked to use."""

import logging
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from rowq.access.issued_keys import ReadRoot, fixed_root
from rowq.engine import SystemClock
from rowq.protocol.actions import CheckKmsKey
from rowq.store import Key, Store, StoreError, Table
from rowq.store.payloads import Payloads
from rowq_server import key_roots
from rowq_server.payload_folder import PayloadFolder

if TYPE_CHECKING:
    import boto3
    from mypy_boto3_dynamodb import DynamoDBClient

LOCAL_ACCOUNT = "000000000000"
LOCAL_REGION = "us-east-1"
TABLE_PREFIX = "rowq"

log = logging.getLogger(__name__)


class Backend(NamedTuple):
    store: Store
    # Where the queues are kept, for the banner and for error messages.
    description: str
    read_root: ReadRoot
    payloads: Payloads
    account: str = LOCAL_ACCOUNT
    region: str = LOCAL_REGION
    stream_counts: bool = False
    check_kms_key: CheckKmsKey | None = None
    check_room: Callable[[], None] | None = None

    @property
    def payload_folder(self) -> PayloadFolder | None:
        return self.payloads if isinstance(self.payloads, PayloadFolder) else None


def on_sqlite(folder: Path) -> Backend:
    from rowq.store.sqlite import SqliteStore

    store = SqliteStore(folder)  # This comes first, because it locks the folder.
    payloads = PayloadFolder(folder / "payloads", SystemClock())
    description, read_root = str(folder.absolute()), key_roots.in_folder(folder)
    return Backend(store, description, read_root, payloads, check_room=store.check_room)


def in_memory() -> Backend:
    from rowq.store.sqlite import SqliteStore

    payloads = PayloadFolder(None, SystemClock())
    return Backend(SqliteStore(None), "memory only", fixed_root(secrets.token_hex()), payloads)


def on_dynamodb(stack: str | None, *, create_tables: bool) -> Backend:
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    from rowq.store.dynamodb import DynamoStore
    from rowq.store.payloads.s3 import S3Payloads
    from rowq.store.resources import Resources, create_resources

    try:
        session = boto3.Session()
        if stack is not None:
            return _on_stack(stack, session)
        read_root = key_roots.in_environment()
        if "ROWQ_QUEUES_TABLE" in os.environ:
            resources = Resources.from_environment()
        else:
            resources = Resources.named(TABLE_PREFIX)
        if create_tables:
            create_resources(resources, session)
        store = DynamoStore(resources, session)
        dynamodb = session.client("dynamodb")
        endpoint = dynamodb.meta.endpoint_url
        _reject_stack_table(dynamodb, resources.tables[Table.VISIBILITY])
    except (BotoCoreError, ClientError, ValueError) as error:  # A bad URL is a ValueError.
        raise click.ClickException(f"Cannot open DynamoDB and S3: {error}") from None
    description, payloads = f"DynamoDB ({endpoint}) and S3", S3Payloads(resources.bucket, session)
    return Backend(store, description, read_root, payloads, region=session.region_name)


def _reject_stack_table(dynamodb: "DynamoDBClient", table: str) -> None:
    """A stack counts messages from its table's stream, so this server would count them again."""
    from botocore.exceptions import ClientError

    try:
        stream = dynamodb.describe_table(TableName=table)["Table"].get("StreamSpecification")
    except ClientError as error:
        if error.response["Error"]["Code"] != "ResourceNotFoundException":
            log.warning("Cannot tell whether the table %s belongs to a stack: %s", table, error)
        return
    if stream and stream["StreamEnabled"]:
        raise click.ClickException(
            f"The table {table} has a stream, so it belongs to a stack. Serve it with --stack NAME."
        )


def _on_stack(name: str, session: "boto3.Session") -> Backend:
    from rowq.access.aws_secrets import root_in_secret
    from rowq.access.encryption import Encryption
    from rowq.store.dynamodb import DynamoStore
    from rowq.store.payloads.s3 import S3Payloads
    from rowq.store.resources import Resources, stack_outputs

    store = DynamoStore(Resources.from_stack(name, session), session)
    outputs = stack_outputs(name, session)
    if "KeyRootSecret" not in outputs:
        raise click.ClickException(f"The stack {name} has no output KeyRootSecret.")
    return Backend(
        store,
        f"the tables of the stack {name}",
        # The secret is read only when an issued key is used, so most sidecars need no access to it.
        root_in_secret(outputs["KeyRootSecret"], session, SystemClock()),
        S3Payloads(outputs["Bucket"], session),
        # A queue has the same ARN here as at the stack's own endpoint.
        account=session.client("sts").get_caller_identity()["Account"],
        region=session.region_name,
        stream_counts=True,
        check_kms_key=Encryption(outputs.get("EncryptionKey", ""), session).check,
    )


async def check_readable(backend: Backend) -> None:
    """Stop at start-up if a table or the bucket is missing, instead of failing a later request."""
    try:
        for table in Table:
            await backend.store.get(Key(table, "#probe", "#probe"))
        await backend.store.get_blob("#probe", start=0, end=1)
    except StoreError as error:
        can_create = backend.store.traits.shared and not backend.stream_counts
        hint = " (--create-tables creates what is missing)" if can_create else ""
        raise click.ClickException(f"Cannot read {backend.description}: {error}{hint}") from None
