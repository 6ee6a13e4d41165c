"""What CloudFormation says of the stack that sent a request."""

import asyncio
import logging
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from rowq.store.clients import OnDemand

log = logging.getLogger(__name__)


class Stacks:
    def __init__(self, session: boto3.Session) -> None:
        self._cloudformation = OnDemand(lambda: session.client("cloudformation"))

    async def describe(self, stack_id: str) -> dict[str, Any]:
        answer = await asyncio.to_thread(
            lambda: self._cloudformation().describe_stacks(StackName=stack_id)
        )
        return dict(answer["Stacks"][0])

    async def is_rolling_back(self, stack_id: str) -> bool:
        """Ask before refusing a change: a refused rollback leaves its stack stuck.

        A request does not say. If CloudFormation does not either, the refusal stands.
        """
        try:
            status: str = (await self.describe(stack_id))["StackStatus"]
        except (BotoCoreError, ClientError):
            log.exception("Could not tell whether the stack is rolling back")
            return False
        return status.endswith("ROLLBACK_IN_PROGRESS")
