"""The interface that queues and keys use, whether the service is in this app or imported."""

from collections.abc import Mapping
from typing import Any

from aws_cdk import CustomResource, Duration, Fn, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from constructs import Construct

from rowq.store import Table
from rowq_cdk.existing import table_output
from rowq_cdk.service.base_storage import BaseStorage
from rowq_cdk.service.permissions import allow
from rowq_cdk.service.provisioning import TIMEOUT


def export_name(deployment: str, output: str) -> str:
    return f"rowq:{deployment}:{output}"


class BaseService(Construct):
    deployment: str
    storage: BaseStorage
    has_function_url: bool

    def output(self, name: str) -> str:
        """A value that the service publishes."""
        raise NotImplementedError

    @property
    def endpoint(self) -> str:
        """The URL for callers that sign with a rowq key."""
        return self.output("Endpoint")

    @property
    def iam_endpoint(self) -> str:
        """The URL for callers that sign with an IAM role."""
        return self.output("IamEndpoint")

    @property
    def function_url(self) -> str:
        """A URL for IAM roles that bypasses API Gateway, and its charge."""
        if not self.has_function_url:
            raise ValueError("The service has no function URL. Give it function_url=True.")
        return self.output("FunctionUrl")

    def grant_call(self, grantee: iam.IGrantable) -> iam.Grant:
        """Let a role reach the service. What it may do there depends on its grants in rowq."""
        grant = allow(grantee, ["execute-api:Invoke"], self.output("IamEndpointArn"))
        if not self.has_function_url:
            return grant
        # Without the second condition, the role could invoke the function with an event of its own
        # making, and so pose as any other role.
        for action, condition in {
            "InvokeFunctionUrl": {"StringEquals": {"lambda:FunctionUrlAuthType": "AWS_IAM"}},
            "InvokeFunction": {"Bool": {"lambda:InvokedViaFunctionUrl": "true"}},
        }.items():
            function_arn = self.output("ApiFunctionArn")
            grant = grant.combine(
                allow(grantee, [f"lambda:{action}"], function_arn, conditions=condition)
            )
        return grant

    def declare(
        self, scope: Construct, construct_id: str, *, kind: str, settings: Mapping[str, Any]
    ) -> CustomResource:
        """A custom resource, of one of the kinds that `rowq.handlers.provision` lists."""
        return CustomResource(
            scope,
            construct_id,
            service_token=self.output("ProvisionerArn"),
            # By default, CloudFormation waits an hour for a function that does not respond.
            service_timeout=TIMEOUT.plus(Duration.minutes(2)),
            resource_type=f"Custom::Rowq{kind}",
            # The settings are JSON, because CloudFormation turns numbers and booleans into text.
            properties={"Settings": Stack.of(scope).to_json_string(settings)},
        )


class ImportedService(BaseService):
    """A service that another stack of this account and region has deployed.

    Only the exports that are used get imported. Only direct access needs `encryption_key`, if the
    service has one. With `function_url`, grants also cover the service's function URL.
    """

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        deployment: str,
        *,
        encryption_key: kms.IKey | None = None,
        function_url: bool = False,
    ) -> None:
        super().__init__(scope, construct_id)
        self.has_function_url = function_url
        self.deployment = deployment
        self.storage = BaseStorage(self, "Storage", encryption_key)
        self.storage.use_existing(
            {kind: self.output(table_output(kind)) for kind in Table}, self.output("Bucket")
        )

    def output(self, name: str) -> str:
        return Fn.import_value(export_name(self.deployment, name))
