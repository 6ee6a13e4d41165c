"""Checks that a queue's KmsMasterKeyId names the key that encrypts the deployment."""

import asyncio

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from rowq.access.aws_secrets import SHORT_TIMEOUTS
from rowq.engine import InvalidAttributeValue
from rowq.store import StoreError
from rowq.store.lazy_client import LazyClient

# The function's role may describe only the deployment's key, so these errors mean another key.
_ANOTHER_KEY = ("AccessDeniedException", "NotFoundException", "InvalidArnException")


class Encryption:
    """`key_arn` is the stack's customer-managed key, and empty if it has none."""

    def __init__(self, key_arn: str, session: boto3.Session) -> None:
        self._key_arn = key_arn
        self._kms = LazyClient(lambda: session.client("kms", config=SHORT_TIMEOUTS))

    async def check(self, key_id: str) -> None:
        if not self._key_arn:
            reason = "This deployment has no customer-managed key. Give its stack one."
        elif await self._is_deployment_key(key_id):
            return
        else:
            reason = f"Every queue of this deployment is encrypted with {self._key_arn}."
        raise InvalidAttributeValue(
            "Invalid value for the parameter KmsMasterKeyId. "
            f"Reason: The key {key_id} would not protect the queue. {reason}"
        )

    async def _is_deployment_key(self, key_id: str) -> bool:
        if key_id in (self._key_arn, self._key_arn.rpartition("/")[2]):
            return True
        if "alias/" not in key_id:
            return False
        try:
            described = await asyncio.to_thread(self._kms().describe_key, KeyId=key_id)
        except (BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and error.response["Error"]["Code"] in _ANOTHER_KEY:
                return False
            raise StoreError(f"Cannot look up a KMS alias: {error}") from error
        return bool(described["KeyMetadata"]["Arn"] == self._key_arn)
