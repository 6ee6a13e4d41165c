"""The function that creates the queues, grants, keys and consumers that templates declare."""

from aws_cdk import ArnFormat, Duration, Stack
from aws_cdk import aws_iam as iam
from constructs import Construct

from rowq.store.items import Table
from rowq_cdk.service.handler import Handler, Telemetry, grant_reading_principals
from rowq_cdk.service.storage import Storage

TIMEOUT = Duration.minutes(5)

# The rollback of a failed first deployment has to be able to delete the tables.
_UNPROTECT_TABLES = ("DescribeTable", "UpdateTable")
_PREPARE_TABLES = (
    "DescribeTable",
    "DescribeTimeToLive",
    "UpdateContinuousBackups",
    "UpdateTable",
    "UpdateTimeToLive",
)


def key_secrets_prefix(deployment: str) -> str:
    """The function may write the secrets whose names have this prefix, but cannot read them."""
    return f"rowq/{deployment}/keys/"


class Provisioning(Construct):
    def __init__(
        self, scope: Construct, construct_id: str, *, storage: Storage, telemetry: Telemetry
    ) -> None:
        super().__init__(scope, construct_id)
        self.function = Handler(
            self,
            "Handler",
            module="provision",
            description="rowq: makes what templates declare",
            timeout=TIMEOUT,
            storage=storage,
            telemetry=telemetry,
            environment={
                "ROWQ_ACCOUNT": Stack.of(self).account,
                "ROWQ_KEY_ROOT_SECRET": storage.key_root_arn,
            },
        ).function
        storage.grant_tables(self.function, tables=[Table.QUEUES])
        storage.grant_key_root(self.function)
        # It peeks at a queue's messages before it shortens the retention period.
        storage.grant_reading(self.function, tables=[Table.VISIBILITY, Table.MESSAGES])
        storage.grant_reading_bodies(self.function)
        table_actions = _PREPARE_TABLES if storage.existing else _UNPROTECT_TABLES
        storage.grant_tables(self.function, tables=list(Table), actions=table_actions)
        storage.grant_describe_key(self.function)
        grant_reading_principals(self.function)
        # Any stack of the account may declare queues, and the function asks if it is rolling back.
        iam.Grant.add_to_principal(
            grantee=self.function,
            actions=["cloudformation:DescribeStacks"],
            resource_arns=[
                Stack.of(self).format_arn(
                    service="cloudformation", resource="stack", resource_name="*"
                )
            ],
        )
        # The exports name the storage in use. IAM cannot limit this action to a stack.
        iam.Grant.add_to_principal(
            grantee=self.function, actions=["cloudformation:ListExports"], resource_arns=["*"]
        )
        key_secrets = Stack.of(self).format_arn(
            service="secretsmanager",
            resource="secret",
            resource_name=f"{key_secrets_prefix(telemetry.deployment)}*",
            arn_format=ArnFormat.COLON_RESOURCE_NAME,
        )
        iam.Grant.add_to_principal(
            grantee=self.function,
            actions=["secretsmanager:PutSecretValue"],
            resource_arns=[key_secrets],
        )
