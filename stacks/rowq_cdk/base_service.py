"""The interface that queues and keys use, whether the service is in this app or imported."""

from collections.abc import Mapping
from typing import Any

from aws_cdk import CustomResource, Duration, Fn, Stack
from aws_cdk import aws_kms as kms
from constructs import Construct

from rowq.store import Table
from rowq_cdk.existing import table_output
from rowq_cdk.service.base_storage import BaseStorage
from rowq_cdk.service.provisioning import TIMEOUT


def export_name(deployment: str, output: str) -> str:
    return f"rowq:{deployment}:{output}"


class BaseService(Construct):
    deployment: str
    storage: BaseStorage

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
    service has one.
    """

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        deployment: str,
        *,
        encryption_key: kms.IKey | None = None,
    ) -> None:
        super().__init__(scope, construct_id)
        self.deployment = deployment
        self.storage = BaseStorage(self, "Storage", encryption_key)
        self.storage.use_existing(
            {kind: self.output(table_output(kind)) for kind in Table}, self.output("Bucket")
        )

    def output(self, name: str) -> str:
        return Fn.import_value(export_name(self.deployment, name))
