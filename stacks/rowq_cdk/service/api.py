"""The endpoints, the function behind them, and the admin key."""

import json
from typing import cast

from aws_cdk import Duration, Fn, Stack
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_secretsmanager as secrets
from aws_cdk.aws_apigatewayv2_authorizers import HttpIamAuthorizer
from aws_cdk.aws_apigatewayv2_integrations import HttpLambdaIntegration
from constructs import Construct

from rowq.store.items import Table
from rowq_cdk.service.base_storage import ACCESS_PARTITIONS, PAYLOAD_ACTIONS, PAYLOADS
from rowq_cdk.service.functions import Functions
from rowq_cdk.service.permissions import allow

ADMIN_KEY_ID = "ROWQADMIN"

# The access log holds no text that a caller wrote: no path, query or header. Each byte is
# billed, and CloudWatch records the time itself.
ACCESS_LOG = {
    "request_id": "$context.requestId",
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
        functions: Functions,
        requests_per_second: int,
        max_concurrency: int | None,
        domain: gateway.IDomainName | None,
        iam_domain: gateway.IDomainName | None,
        function_url: bool,
    ) -> None:
        super().__init__(scope, construct_id)
        storage = functions.storage
        self.admin_key = secrets.Secret(
            self,
            "AdminKey",
            description=f"The admin key of the rowq deployment {functions.deployment}",
            generate_secret_string=secrets.SecretStringGenerator(
                secret_string_template=json.dumps({"id": ADMIN_KEY_ID}),
                generate_string_key="secret",
                password_length=40,
                # The secret has no punctuation, because clients put it in URLs and commands.
                exclude_punctuation=True,
            ),
        )
        self.function = functions.create(
            self,
            "Handler",
            module="api",
            description="rowq: serves SQS requests",
            timeout=Duration.seconds(29),
            max_concurrency=max_concurrency,
        )
        self.function.add_environment("ROWQ_ADMIN_KEY_SECRET", self.admin_key.secret_arn)
        storage.grant_serving(self.function)
        storage.grant_tables(self.function, tables=[Table.QUEUES], only=ACCESS_PARTITIONS)
        # A presigned URL of a payload carries the permissions of the function that signed it.
        storage.grant_objects(self.function, PAYLOAD_ACTIONS, PAYLOADS)
        admin_key_arn = cast(secrets.CfnSecret, self.admin_key.node.default_child).attr_id
        allow(self.function, ["secretsmanager:GetSecretValue"], admin_key_arn)
        functions.grant_managing_access(self.function)

        # Each log group outside /aws/vendedlogs/ lengthens an account-wide policy that has a size
        # limit. The suffix avoids a clash with the group of an earlier stack or construct.
        stack_id = Fn.select(2, Fn.split("/", Stack.of(self).stack_id))
        name = f"/aws/vendedlogs/rowq/{functions.deployment}/{stack_id}/{self.node.addr[:8]}"
        self.access_logs = functions.log_group(self, "AccessLogs", name)
        self._deployment = functions.deployment
        self._rate = requests_per_second
        self.key_endpoint, self.key_url = self._endpoint("KeyEndpoint", domain)
        self.iam_endpoint, self.iam_url = self._endpoint(
            "IamEndpoint", iam_domain, HttpIamAuthorizer()
        )
        self.function.add_environment("ROWQ_KEY_API_ID", self.key_endpoint.api_id)
        # A role needs execute-api:Invoke on this to reach rowq at all.
        self.iam_endpoint_arn = Stack.of(self).format_arn(
            service="execute-api", resource=self.iam_endpoint.api_id, resource_name="*"
        )
        self.function_url = self._function_url() if function_url else None

    def _function_url(self) -> str:
        url = self.function.add_function_url(auth_type=lambda_.FunctionUrlAuthType.AWS_IAM).url
        # Lambda's URL ends in a slash, and the gateway's do not.
        return f"https://{Fn.parse_domain_name(url)}"

    def _endpoint(
        self,
        name: str,
        domain: gateway.IDomainName | None,
        authorizer: HttpIamAuthorizer | None = None,
    ) -> tuple[gateway.HttpApi, str]:
        """Returns the API and its URL."""
        # A REST API would drop the Authorization header. Clients post to any path, and some drop
        # the path of their endpoint, so both the route and the stage are `$default`.
        api = gateway.HttpApi(
            self,
            name,
            api_name=f"{self._deployment} {name}",
            default_authorizer=authorizer,
            default_integration=HttpLambdaIntegration("Handler", self.function),
            create_default_stage=False,
        )
        stage = api.add_stage(
            "Stage",
            auto_deploy=True,
            domain_mapping=gateway.DomainMappingOptions(domain_name=domain) if domain else None,
            throttle=gateway.ThrottleSettings(rate_limit=self._rate, burst_limit=self._rate),
        )
        resource = cast(gateway.CfnStage, stage.node.default_child)
        resource.access_log_settings = gateway.CfnStage.AccessLogSettingsProperty(
            destination_arn=self.access_logs.log_group_arn,
            format=json.dumps(ACCESS_LOG, separators=(",", ":")),
        )
        return api, f"https://{domain.name}" if domain else api.api_endpoint
