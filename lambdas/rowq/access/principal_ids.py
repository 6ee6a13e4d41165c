"""Asks IAM for the unique id of a role or a user."""

import asyncio
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from rowq.access.aws_secrets import SHORT_TIMEOUTS
from rowq.access.principals import Principal
from rowq.engine import InvalidParameterValue
from rowq.store import StoreError
from rowq.store.lazy_client import LazyClient


class PrincipalIds:
    def __init__(self, session: boto3.Session) -> None:
        self._iam: LazyClient[Any] = LazyClient(
            lambda: session.client("iam", config=SHORT_TIMEOUTS)
        )

    async def find(self, arn: str) -> str:
        """`arn` is a well-formed ARN of a role or a user."""
        try:
            found = await asyncio.to_thread(self._look_up, arn)
        except (BotoCoreError, ClientError) as error:
            raise StoreError(f"Cannot look up {arn} in IAM: {error}") from error
        if found is None:
            reason = "The service's account has no such role or user. Create it first."
            raise InvalidParameterValue.of("PrincipalArn", arn, reason)
        return found

    def _look_up(self, arn: str) -> str | None:
        iam, name = self._iam(), arn.rpartition("/")[2]
        is_role = arn.partition("/")[0].endswith(":role")
        kind, get = ("Role", iam.get_role) if is_role else ("User", iam.get_user)
        try:
            entity = get(**{f"{kind}Name": name})[kind]
        except iam.exceptions.NoSuchEntityException:
            return None
        # IAM looks up by name alone, so check that the ARN does not name another account.
        is_same = Principal.of(entity["Arn"]) == Principal.of(arn)
        return str(entity[f"{kind}Id"]) if is_same else None
