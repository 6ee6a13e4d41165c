"""The settings that all of the service's Lambda functions share."""

from collections.abc import Mapping
from dataclasses import dataclass

from aws_cdk import Duration, RemovalPolicy, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from rowq_cdk import asset
from rowq_cdk.service.storage import Storage


@dataclass(frozen=True, kw_only=True)
class Telemetry:
    # This dimension separates the deployment's metrics from those of others in the account.
    deployment: str
    log_retention: logs.RetentionDays

    def log_group(
        self, scope: Construct, construct_id: str, name: str | None = None
    ) -> logs.LogGroup:
        return logs.LogGroup(
            scope,
            construct_id,
            log_group_name=name,
            retention=self.log_retention,
            removal_policy=RemovalPolicy.DESTROY,
        )


class Handler(Construct):
    """A function that runs one module of `rowq.handlers`. At first it may only write its log."""

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        module: str,
        description: str,
        timeout: Duration,
        storage: Storage,
        telemetry: Telemetry,
        environment: Mapping[str, str] | None = None,
        max_concurrency: int | None = None,
    ) -> None:
        super().__init__(scope, construct_id)
        log_group = telemetry.log_group(self, "Logs")
        # The CDK's default role could write to every log group in the account.
        role = iam.Role(self, "Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
        log_group.grant_write(role)
        self.function = lambda_.Function(
            self,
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
            environment={
                **storage.environment,
                "ROWQ_DEPLOYMENT": telemetry.deployment,
                **(environment or {}),
            },
            log_group=log_group,
            logging_format=lambda_.LoggingFormat.JSON,
            application_log_level_v2=lambda_.ApplicationLogLevel.INFO,
            # Lambda's own lines for each invocation would be most of the log's bill.
            system_log_level_v2=lambda_.SystemLogLevel.WARN,
        )


def grant_reading_principals(function: lambda_.Function) -> None:
    """A grant is bound to the id of its role or user, which the function looks up."""
    for kind in ("role", "user"):
        arn = Stack.of(function).format_arn(
            service="iam", region="", resource=kind, resource_name="*"
        )
        iam.Grant.add_to_principal(
            grantee=function, actions=[f"iam:Get{kind.title()}"], resource_arns=[arn]
        )
