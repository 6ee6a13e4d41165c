"""What a queue needs of its service, whether that is in this app or imported."""

from collections.abc import Mapping
from typing import Any

from aws_cdk import CustomResource, Duration, Fn, Stack
from aws_cdk import aws_kms as kms
from constructs import Construct

from rowq_cdk.service.base_storage import BaseStorage, ImportedStorage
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
        """For callers with a key."""
        return self.output("Endpoint")

    @property
    def iam_endpoint(self) -> str:
        """For callers with a role."""
        return self.output("IamEndpoint")

    def declare(
        self, scope: Construct, construct_id: str, *, kind: str, settings: Mapping[str, Any]
    ) -> CustomResource:
        """A custom resource, of one of the kinds that `rowq.handlers.provision` lists."""
        return CustomResource(
            scope,
            construct_id,
            service_token=self.output("ProvisionerArn"),
            # Should the function not answer, CloudFormation would wait for an hour.
            service_timeout=TIMEOUT.plus(Duration.minutes(2)),
            resource_type=f"Custom::Rowq{kind}",
            # As JSON, because CloudFormation would turn numbers and flags into text.
            properties={"Settings": Stack.of(scope).to_json_string(settings)},
        )


class ImportedService(BaseService):
    """A stack imports only the values that it uses."""

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        deployment: str,
        encryption_key: kms.IKey | None,
    ) -> None:
        super().__init__(scope, construct_id)
        self.deployment = deployment
        self.storage = ImportedStorage(
            self, "Storage", output=self.output, encryption_key=encryption_key
        )

    def output(self, name: str) -> str:
        return Fn.import_value(export_name(self.deployment, name))
