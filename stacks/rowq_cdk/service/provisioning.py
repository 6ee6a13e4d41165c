"""The function that creates the queues, grants, keys and consumers that templates declare."""

from aws_cdk import Duration, Stack
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from rowq.engine import topic_key
from rowq.pump.consumers import TRIGGER_SUFFIX
from rowq.store.items import Table
from rowq_cdk.service.functions import Functions
from rowq_cdk.service.permissions import allow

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


def webhook_secrets_prefix(deployment: str) -> str:
    """The function may read the secrets whose names have this prefix."""
    return f"rowq/{deployment}/webhooks/"


def add_provisioning(scope: Construct, functions: Functions) -> lambda_.Function:
    storage = functions.storage
    function = functions.create(
        scope,
        "Handler",
        module="provision",
        description="rowq: makes what templates declare",
        timeout=TIMEOUT,
    )
    storage.grant_tables(function, tables=[Table.QUEUES])
    # Deleting a FIFO topic deletes its counters.
    of_topics = [f"{topic_key('*').partition}*"]
    storage.grant_tables(function, tables=[Table.DEDUP], actions=["DeleteItem"], only=of_topics)
    # It peeks at a queue's messages before it shortens the retention period.
    storage.grant_reading(function, tables=[Table.VISIBILITY, Table.MESSAGES])
    storage.grant_reading_bodies(function)
    table_actions = _PREPARE_TABLES if storage.existing else _UNPROTECT_TABLES
    storage.grant_tables(function, tables=list(Table), actions=table_actions)
    functions.grant_managing_access(function)
    # Any stack of the account may declare queues, and the function asks if it is rolling back.
    stacks = Stack.of(scope).format_arn(service="cloudformation", resource="stack/*")
    allow(function, ["cloudformation:DescribeStacks"], stacks)
    # The exports name the storage in use. IAM cannot limit this action to a stack.
    allow(function, ["cloudformation:ListExports"], "*")
    for action, prefix in [
        ("PutSecretValue", key_secrets_prefix(functions.deployment)),
        ("GetSecretValue", webhook_secrets_prefix(functions.deployment)),
    ]:
        named = Stack.of(scope).format_arn(service="secretsmanager", resource=f"secret:{prefix}*")
        allow(function, [f"secretsmanager:{action}"], named)
    # A new consumer needs a pump for the messages that are already waiting.
    storage.grant_tables(
        function, tables=[Table.VISIBILITY], actions=["PutItem"], only=[f"*{TRIGGER_SUFFIX}"]
    )
    return function
