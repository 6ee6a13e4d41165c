"""A stack that holds a service and nothing else."""

from typing import Any

from aws_cdk import Environment, Stack, Token
from aws_cdk import aws_kms as kms
from constructs import Construct

from rowq_cdk.service_construct import Service


class RowqStack(Stack):
    """The `options` are passed to `Service`."""

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        env: Environment | None = None,
        encryption_key_arn: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            scope, construct_id, env=env, description="rowq: a queue that speaks SQS's protocol"
        )
        if encryption_key_arn is not None:
            if not Token.is_unresolved(encryption_key_arn) and ":key/" not in encryption_key_arn:
                raise ValueError(f"encryption_key_arn must be a key's ARN: {encryption_key_arn!r}")
            options["encryption_key"] = kms.Key.from_key_arn(self, "Key", encryption_key_arn)
        self.service = Service(self, "Service", **options)
