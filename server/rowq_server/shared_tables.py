"""Opening tables on DynamoDB, which other servers or a stack may share."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import boto3
import click
from botocore.exceptions import BotoCoreError, ClientError

from rowq.access import is_loopback
from rowq.access.aws_secrets import root_in_secret
from rowq.access.encryption import Encryption
from rowq.engine import SystemClock
from rowq.store import Table
from rowq.store.dynamodb import DynamoStore
from rowq.store.payloads.s3 import S3Payloads
from rowq.store.resources import Resources, create_resources, stack_outputs
from rowq_server import key_roots
from rowq_server.backends import Backend

TABLE_PREFIX = "rowq"

log = logging.getLogger(__name__)


def require_key(stack: str | None) -> None:
    """Without a key, every local user could act with the server's AWS identity.

    An emulator on loopback needs no key, because local users can already reach it directly.
    """
    if "ROWQ_ADMIN_KEY" in os.environ or (stack is None and _is_emulated()):
        return
    queues = "the queues in DynamoDB" if stack is None else f"the queues of the stack {stack}"
    raise click.ClickException(
        f"Without a key, every user of this machine would be an admin of {queues}. "
        "Set ROWQ_ADMIN_KEY=id:secret, or add --trust-local-users."
    )


def on_dynamodb(stack: str | None, *, create_tables: bool) -> Backend:
    with _as_start_up_error():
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
    description, payloads = f"DynamoDB ({endpoint}) and S3", S3Payloads(resources.bucket, session)
    return Backend(store, description, read_root, payloads, region=session.region_name)


def _reject_stack_table(dynamodb: Any, table: str) -> None:
    """A stack counts messages from its table's stream, so this server would count them again."""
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


def _on_stack(name: str, session: boto3.Session) -> Backend:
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


def _is_emulated() -> bool:
    with _as_start_up_error():
        # Only the endpoint is wanted, so no credentials are looked up.
        dynamodb = boto3.Session("unused", "unused").client("dynamodb")
    return is_loopback(urlsplit(dynamodb.meta.endpoint_url).hostname or "")


@contextmanager
def _as_start_up_error() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError, ValueError) as error:  # A bad URL is a ValueError.
        raise click.ClickException(f"Cannot open DynamoDB and S3: {error}") from None
