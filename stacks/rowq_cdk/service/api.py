"""The two endpoints, the function behind them, and the admin key."""

import json
from functools import partial
from typing import cast

from aws_cdk import Duration, Fn, Stack
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_iam as iam
from aws_cdk import aws_logs as logs
from aws_cdk import aws_secretsmanager as secrets
from aws_cdk.aws_apigatewayv2_authorizers import HttpIamAuthorizer
from aws_cdk.aws_apigatewayv2_integrations import HttpLambdaIntegration
from constructs import Construct

from rowq.store.items import Table
from rowq_cdk.service.base_storage import ACCESS_PARTITIONS, PAYLOAD_ACTIONS
from rowq_cdk.service.handler import Handler, Telemetry, grant_reading_principals
from rowq_cdk.service.storage import Storage

ADMIN_KEY_ID = "ROWQADMIN"

# The access log holds no text that a caller wrote: no path, query or header.
ACCESS_LOG = {
    "request_id": "$context.requestId",
    "time_ms": "$context.requestTimeEpoch",
    "api": "$context.apiId",
    "ip": "$context.identity.sourceIp",
    "status": "$context.status",
    "latency_ms": "$context.responseLatency",
    "gateway_error": "$context.error.responseType",
    "lambda_status": "$context.integration.integrationStatus",
}


class Api(Construct):
    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        storage: Storage,
        telemetry: Telemetry,
        requests_per_second: int,
        max_concurrency: int | None,
        domain: gateway.IDomainName | None,
        iam_domain: gateway.IDomainName | None,
    ) -> None:
        super().__init__(scope, construct_id)
        self.admin_key = secrets.Secret(
            self,
            "AdminKey",
            description=f"The admin key of the rowq deployment {telemetry.deployment}",
            generate_secret_string=secrets.SecretStringGenerator(
                secret_string_template=json.dumps({"id": ADMIN_KEY_ID}),
                generate_string_key="secret",
                password_length=40,
                # The secret has no punctuation, because clients put it in URLs and commands.
                exclude_punctuation=True,
            ),
        )
        self.function = Handler(
            self,
            "Handler",
            module="api",
            description="rowq: serves SQS requests",
            timeout=Duration.seconds(29),
            max_concurrency=max_concurrency,
            storage=storage,
            telemetry=telemetry,
            environment={
                "ROWQ_ACCOUNT": Stack.of(self).account,
                "ROWQ_ADMIN_KEY_SECRET": self.admin_key.secret_arn,
                "ROWQ_KEY_ROOT_SECRET": storage.key_root_arn,
            },
        ).function
        storage.grant_serving(self.function)
        storage.grant_tables(self.function, tables=[Table.QUEUES], only=ACCESS_PARTITIONS)
        # A presigned URL of a payload carries the permissions of the function that signed it.
        storage.grant_payloads(self.function, PAYLOAD_ACTIONS)
        iam.Grant.add_to_principal(
            grantee=self.function,
            actions=["secretsmanager:GetSecretValue"],
            resource_arns=[cast(secrets.CfnSecret, self.admin_key.node.default_child).attr_id],
        )
        storage.grant_key_root(self.function)
        storage.grant_describe_key(self.function)
        grant_reading_principals(self.function)

        # Each log group outside /aws/vendedlogs/ lengthens an account-wide policy that has a size
        # limit. The suffix avoids a clash with the group of an earlier stack or construct.
        stack_id = Fn.select(2, Fn.split("/", Stack.of(self).stack_id))
        name = f"/aws/vendedlogs/rowq/{telemetry.deployment}/{stack_id}/{self.node.addr[:8]}"
        self.access_logs = access_logs = telemetry.log_group(self, "AccessLogs", name)
        endpoint = partial(self._endpoint, telemetry.deployment, access_logs, requests_per_second)
        self.key_endpoint = endpoint("KeyEndpoint", authorizer=None, domain=domain)
        self.iam_endpoint = endpoint(
            "IamEndpoint", authorizer=HttpIamAuthorizer(), domain=iam_domain
        )
        self.key_url = f"https://{domain.name}" if domain else self.key_endpoint.api_endpoint
        self.iam_url = (
            f"https://{iam_domain.name}" if iam_domain else self.iam_endpoint.api_endpoint
        )
        self.function.add_environment("ROWQ_IAM_API_ID", self.iam_endpoint.api_id)

    @property
    def iam_endpoint_arn(self) -> str:
        """A role needs execute-api:Invoke on this to reach rowq at all."""
        return Stack.of(self).format_arn(
            service="execute-api", resource=self.iam_endpoint.api_id, resource_name="*"
        )

    def _endpoint(
        self,
        deployment: str,
        access_logs: logs.LogGroup,
        requests_per_second: int,
        name: str,
        *,
        authorizer: HttpIamAuthorizer | None,
        domain: gateway.IDomainName | None,
    ) -> gateway.HttpApi:
        # A REST API would drop the Authorization header. Clients post to any path, and some drop
        # the path of their endpoint, so both the route and the stage are `$default`.
        api = gateway.HttpApi(
            self,
            name,
            api_name=f"{deployment} {name}",
            default_authorizer=authorizer,
            default_integration=HttpLambdaIntegration("Handler", self.function),
            create_default_stage=False,
        )
        stage = api.add_stage(
            "Stage",
            auto_deploy=True,
            domain_mapping=gateway.DomainMappingOptions(domain_name=domain) if domain else None,
            throttle=gateway.ThrottleSettings(
                rate_limit=requests_per_second, burst_limit=requests_per_second
            ),
        )
        cast(
            gateway.CfnStage, stage.node.default_child
        ).access_log_settings = gateway.CfnStage.AccessLogSettingsProperty(
            destination_arn=access_logs.log_group_arn,
            format=json.dumps(ACCESS_LOG, separators=(",", ":")),
        )
        return api
