"""The settings that all of the service's Lambda functions share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from aws_cdk import Duration, RemovalPolicy, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from rowq.webhooks.addresses import ALLOW_VARIABLE
from rowq_cdk import asset
from rowq_cdk.service.permissions import allow
from rowq_cdk.service.storage import Storage

LOG_RETENTION = logs.RetentionDays.ONE_MONTH


@dataclass(frozen=True, kw_only=True)
class Functions:
    """Creates the functions of one deployment."""

    storage: Storage
    # This dimension separates the deployment's metrics from those of others in the account.
    deployment: str
    log_retention: logs.RetentionDays
    webhook_allow: Sequence[str] = ()
    publishes_metrics: bool = True

    def log_group(
        self, scope: Construct, construct_id: str, name: str | None = None
    ) -> logs.LogGroup:
        return _log_group(scope, construct_id, self.log_retention, name)

    def create(
        self,
        scope: Construct,
        construct_id: str,
        *,
        module: str,
        description: str,
        timeout: Duration,
        max_concurrency: int | None = None,
    ) -> lambda_.Function:
        """A function that can find the storage. At first it may only write its log."""
        environment = {**self.storage.environment, "ROWQ_DEPLOYMENT": self.deployment}
        if not self.publishes_metrics:
            environment["POWERTOOLS_METRICS_DISABLED"] = "true"
        return create_function(
            scope,
            construct_id,
            module=module,
            description=description,
            timeout=timeout,
            environment=environment,
            log_retention=self.log_retention,
            max_concurrency=max_concurrency,
        )

    def grant_root_secret(self, function: lambda_.Function) -> None:
        """Keys are derived from it, and webhooks are encrypted with it."""
        function.add_environment("ROWQ_KEY_ROOT_SECRET", self.storage.key_root_arn)
        allow(function, ["secretsmanager:GetSecretValue"], self.storage.key_root_arn)
        # Each function that holds a webhook's URL also checks it.
        if self.webhook_allow:
            function.add_environment(ALLOW_VARIABLE, " ".join(self.webhook_allow))

    def grant_managing_access(self, function: lambda_.Function) -> None:
        """Let a function issue keys, give grants and check the encryption key of a queue."""
        stack, storage = Stack.of(function), self.storage
        function.add_environment("ROWQ_ACCOUNT", stack.account)
        self.grant_root_secret(function)
        # A queue may name the service's key by an alias, which the function resolves.
        if key := storage.encryption_key:
            function.add_environment("ROWQ_ENCRYPTION_KEY", key.key_arn)
            allow(function, ["kms:DescribeKey"], key.key_arn)
        # A grant is bound to the id of its role or user, which the function looks up.
        for kind in ("role", "user"):
            arn = stack.format_arn(service="iam", region="", resource=f"{kind}/*")
            allow(function, [f"iam:Get{kind.title()}"], arn)


def create_function(
    scope: Construct,
    construct_id: str,
    *,
    module: str,
    description: str,
    timeout: Duration,
    environment: Mapping[str, str],
    log_retention: logs.RetentionDays = LOG_RETENTION,
    max_concurrency: int | None = None,
) -> lambda_.Function:
    """A function that runs a module of `rowq.handlers`. At first it may only write its log."""
    parent = Construct(scope, construct_id)
    log_group = _log_group(parent, "Logs", log_retention)
    # The CDK's default role could write to every log group in the account.
    role = iam.Role(parent, "Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
    log_group.grant_write(role)
    return lambda_.Function(
        parent,
        "Function",
        description=description,
        code=lambda_.Code.from_asset(str(asset.folder())),
        handler=f"rowq.handlers.{module}.handler",
        runtime=getattr(lambda_.Runtime, "PYTHON_{}_{}".format(*asset.PYTHON)),
        architecture=lambda_.Architecture.ARM_64,
        # More memory gives more CPU, but a long poll pays for it while it waits.
        memory_size=512,
        timeout=timeout,
        reserved_concurrent_executions=max_concurrency,
        role=role,
        environment=environment,
        log_group=log_group,
        logging_format=lambda_.LoggingFormat.JSON,
        application_log_level_v2=lambda_.ApplicationLogLevel.INFO,
        # Lambda's own lines for each invocation would be most of the log's bill.
        system_log_level_v2=lambda_.SystemLogLevel.WARN,
    )


def _log_group(
    scope: Construct, construct_id: str, retention: logs.RetentionDays, name: str | None = None
) -> logs.LogGroup:
    return logs.LogGroup(
        scope,
        construct_id,
        log_group_name=name,
        retention=retention,
        removal_policy=RemovalPolicy.DESTROY,
    )
