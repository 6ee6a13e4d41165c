"""Reading the status and the exports of the stack that sent a request."""

import asyncio
import logging

from botocore.exceptions import BotoCoreError, ClientError

from rowq.handlers.shared.runtime import session
from rowq.store.lazy_client import LazyClient

log = logging.getLogger(__name__)

_cloudformation = LazyClient(lambda: session.client("cloudformation"))


async def stack_status(stack_id: str) -> str:
    response = await asyncio.to_thread(_cloudformation().describe_stacks, StackName=stack_id)
    return response["Stacks"][0]["StackStatus"]


async def is_rolling_back(stack_id: str) -> bool:
    """Check this before rejecting a change, because a failed rollback leaves its stack stuck.

    The request itself does not say. If the status cannot be read, this returns False.
    """
    try:
        status = await stack_status(stack_id)
    except (BotoCoreError, ClientError):
        log.exception("Could not tell whether the stack is rolling back")
        return False
    return "ROLLBACK" in status and status.endswith("_IN_PROGRESS")


async def stack_outputs(stack_id: str) -> dict[str, str]:
    """The outputs that rowq exported in the stack's last successful deployment."""

    def read() -> dict[str, str]:
        pages = _cloudformation().get_paginator("list_exports").paginate()
        return {
            each["Name"].rpartition(":")[2]: each["Value"]
            for page in pages
            for each in page.get("Exports", [])
            if each["ExportingStackId"] == stack_id and each["Name"].startswith("rowq:")
        }

    return await asyncio.to_thread(read)
