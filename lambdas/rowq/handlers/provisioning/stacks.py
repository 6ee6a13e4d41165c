"""Reading the status and the exports of the stack that sent a request."""

import asyncio
import logging

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from rowq.store.lazy_client import LazyClient

log = logging.getLogger(__name__)


class Stacks:
    def __init__(self, session: boto3.Session) -> None:
        self._cloudformation = LazyClient(lambda: session.client("cloudformation"))

    async def status(self, stack_id: str) -> str:
        response = await asyncio.to_thread(
            lambda: self._cloudformation().describe_stacks(StackName=stack_id)
        )
        return response["Stacks"][0]["StackStatus"]

    async def is_rolling_back(self, stack_id: str) -> bool:
        """Check this before rejecting a change, because a failed rollback leaves its stack stuck.

        The request itself does not say. If the status cannot be read, this returns False.
        """
        try:
            status = await self.status(stack_id)
        except (BotoCoreError, ClientError):
            log.exception("Could not tell whether the stack is rolling back")
            return False
        return "ROLLBACK" in status and status.endswith("_IN_PROGRESS")

    async def exports(self, stack_id: str) -> dict[str, str]:
        """The exports of the stack's last successful deployment, by name."""

        def read() -> dict[str, str]:
            pages = self._cloudformation().get_paginator("list_exports").paginate()
            return {
                each["Name"]: each["Value"]
                for page in pages
                for each in page.get("Exports", [])
                if each["ExportingStackId"] == stack_id
            }

        return await asyncio.to_thread(read)
