"""A server on real DynamoDB needs a key, or every local user could act with its AWS identity."""

import os
from urllib.parse import urlsplit

import click

from rowq.access import is_loopback


def require_key(stack: str | None) -> None:
    """An emulator on loopback needs no key, because local users can already reach it directly."""
    if "ROWQ_ADMIN_KEY" in os.environ or (stack is None and _is_emulated()):
        return
    queues = "the queues in DynamoDB" if stack is None else f"the queues of the stack {stack}"
    raise click.ClickException(
        f"Without a key, every user of this machine would be an admin of {queues}. "
        "Set ROWQ_ADMIN_KEY=id:secret, or add --trust-local-users."
    )


def _is_emulated() -> bool:
    import boto3
    from botocore.exceptions import BotoCoreError

    try:
        # Only the endpoint is wanted, so no credentials are looked up.
        dynamodb = boto3.Session("unused", "unused").client("dynamodb")
    except (BotoCoreError, ValueError) as error:  # A bad URL is a ValueError.
        raise click.ClickException(f"Cannot open DynamoDB and S3: {error}") from None
    return is_loopback(urlsplit(dynamodb.meta.endpoint_url).hostname or "")
