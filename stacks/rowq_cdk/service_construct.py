"""The `Service` construct, which assembles the parts in `service/` and `monitoring/`."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from aws_cdk import Annotations, CfnOutput, CustomResource, RemovalPolicy, Stack, Token
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_kms as kms
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sns as sns
from constructs import Construct

from rowq.webhooks import AddressPolicy
from rowq_cdk.base_service import BaseService, ImportedService, export_name
from rowq_cdk.existing import ExistingStorage, table_output
from rowq_cdk.monitoring.construct import Monitoring
from rowq_cdk.monitoring.service_metrics import ServiceMetrics
from rowq_cdk.service.api import Api
from rowq_cdk.service.counting import add_counting
from rowq_cdk.service.functions import LOG_RETENTION, Functions
from rowq_cdk.service.provisioning import add_provisioning
from rowq_cdk.service.pumping import Pumping
from rowq_cdk.service.redrive import Redrive
from rowq_cdk.service.storage import STREAMS, Storage
from rowq_cdk.service.tick import add_tick

REQUESTS_PER_SECOND = 500
# Lambda allows this many requests a second for each unit of concurrency, however short they are.
REQUESTS_PER_INSTANCE = 10

_DEPLOYMENT = re.compile(r"[A-Za-z0-9-]{1,128}")


class Service(BaseService):
    """One deployment of rowq. A stack holds one, and an account can hold any number.

    `deployment` names the metrics and the exports, and defaults to the stack's name. Each endpoint
    responds with 429 above `requests_per_second`, counted over all its callers. `max_concurrency`
    limits and reserves the instances of the API function. `domain` is for the key endpoint. With
    `function_url`, IAM roles can also call the API function through a Lambda function URL.

    Alarms notify `alarm_topic`, or a new topic if none is given. With `monitoring=False` there are
    no metrics, alarms or dashboard.

    `encryption_key` encrypts the tables and the bucket, and `removal_policy` applies to them. A
    deployment that would switch to other storage fails, unless `replace_storage` names a table or
    bucket that it leaves behind.

    `webhook_allow` lists hosts and networks that webhooks may post to, besides public HTTPS.
    """

    storage: Storage
    from_deployment = ImportedService

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        deployment: str | None = None,
        requests_per_second: int = REQUESTS_PER_SECOND,
        log_retention: logs.RetentionDays = LOG_RETENTION,
        encryption_key: kms.IKey | None = None,
        existing: ExistingStorage | None = None,
        domain: gateway.IDomainName | None = None,
        iam_domain: gateway.IDomainName | None = None,
        function_url: bool = False,
        max_concurrency: int | None = None,
        monitoring: bool = True,
        alarm_topic: sns.ITopic | None = None,
        removal_policy: RemovalPolicy = RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE,
        replace_storage: str | None = None,
        warm_throughput: dynamodb.WarmThroughput | None = None,
        webhook_allow: Sequence[str] = (),
    ) -> None:
        _check_webhook_allow(webhook_allow)
        _check_positive(requests_per_second=requests_per_second, max_concurrency=max_concurrency)
        _check_stack(Stack.of(scope), deployment)
        super().__init__(scope, construct_id)
        self.deployment = deployment or Stack.of(self).stack_name
        self.has_function_url = function_url
        self._outputs: dict[str, str] = {}
        self.storage = storage = Storage(
            self,
            "Storage",
            encryption_key=encryption_key,
            existing=existing,
            removal_policy=removal_policy,
            warm_throughput=warm_throughput,
        )
        functions = Functions(
            storage=storage,
            deployment=self.deployment,
            log_retention=log_retention,
            webhook_allow=webhook_allow,
            publishes_metrics=monitoring,
        )
        provisioner = add_provisioning(Construct(self, "Provisioning"), functions)
        self.publish("ProvisionerArn", provisioner.function_arn)
        self._storage_check = self._check_storage(replace_storage)
        if existing:
            storage.use_streams(self._storage_check.get_att_string)
        self.api = Api(
            self,
            "Api",
            functions=functions,
            requests_per_second=requests_per_second,
            max_concurrency=max_concurrency,
            domain=domain,
            iam_domain=iam_domain,
            function_url=function_url,
        )
        self.counting = add_counting(Construct(self, "Counting"), functions)
        self.tick = add_tick(Construct(self, "Tick"), functions)
        self.redrive = Redrive(self, "Redrive", functions=functions)
        self.redrive.grant_start(self.api.function)
        self.redrive.grant_watch(self.tick)
        self.pumping = Pumping(self, "Pumping", functions=functions)
        self.pumping.grant_start(self.tick)
        self.monitoring = Monitoring(
            self,
            "Monitoring",
            source=self._metrics() if monitoring else None,
            topic=alarm_topic,
            max_concurrency=max_concurrency,
        )
        for part in ("Api", "Counting", "Tick", "Redrive", "Pumping"):
            self.node.find_child(part).node.add_dependency(self._storage_check)
        self._warn_of_low_concurrency(requests_per_second, max_concurrency)

        self.publish("Endpoint", self.api.key_url)
        self.publish("IamEndpoint", self.api.iam_url)
        self.publish("IamEndpointArn", self.api.iam_endpoint_arn)
        self.publish("ApiFunctionArn", self.api.function.function_arn)
        if self.api.function_url:
            self.publish("FunctionUrl", self.api.function_url)
        self.publish("AdminKeySecret", self.api.admin_key.secret_arn)
        self.publish("AlarmTopic", self.monitoring.topic.topic_arn)
        self.publish("PumpRoleArn", self.pumping.role_arn)
        self.publish("KeyRootSecret", storage.key_root_arn)
        self.publish("Bucket", storage.bucket.bucket_name)
        self.publish("ExtendedClientBucket", storage.extended_client_bucket.bucket_name)
        for kind, table in storage.tables.items():
            self.publish(table_output(kind), table.table_name)
        if encryption_key:
            self.publish("EncryptionKey", encryption_key.key_arn)

    def publish(self, name: str, value: str) -> None:
        """Make a value both an output of the stack and an export that other stacks can import."""
        self._outputs[name] = value
        CfnOutput(self, name, key=name, value=value, export_name=export_name(self.deployment, name))

    def output(self, name: str) -> str:
        return self._outputs[name]

    def declare(
        self, scope: Construct, construct_id: str, *, kind: str, settings: Mapping[str, Any]
    ) -> CustomResource:
        resource = super().declare(scope, construct_id, kind=kind, settings=settings)
        resource.node.add_dependency(self._storage_check)
        return resource

    def _check_storage(self, replace_storage: str | None) -> CustomResource:
        """Everything that uses the storage depends on this, so a rejected switch has no effect."""
        storage = self.storage
        settings = {
            **{kind.value: table.table_name for kind, table in storage.tables.items()},
            "bucket": storage.bucket.bucket_name,
            "extended_client_bucket": storage.extended_client_bucket.bucket_name,
            "key_root": storage.key_root_arn,
            "owns_tables": storage.existing is None,
            "is_protected": storage.removal_policy is not RemovalPolicy.DESTROY,
            "replace_storage": replace_storage or self.node.try_get_context("replace_storage"),
            # Naming the streams makes CloudFormation send an update when a release adds one.
            "streams": {kind.value: name for kind, name in STREAMS.items()},
        }
        # Release 0.1.0 used this id when given existing storage. Keeping it makes an upgrade that
        # drops `existing` an update, which can be rejected.
        return super().declare(self, "ExistingTables", kind="Tables", settings=settings)

    def _warn_of_low_concurrency(self, rate: int, max_concurrency: int | None) -> None:
        if max_concurrency is None or any(map(Token.is_unresolved, (rate, max_concurrency))):
            return
        if (capacity := max_concurrency * REQUESTS_PER_INSTANCE) < rate:
            Annotations.of(self).add_warning_v2(
                "rowq:lowConcurrency",
                f"max_concurrency={max_concurrency} carries at most {capacity} requests a second, "
                f"because Lambda allows {REQUESTS_PER_INSTANCE} for each unit of concurrency. "
                f"Raise it to {math.ceil(rate / REQUESTS_PER_INSTANCE)}, or lower "
                f"requests_per_second from {rate} to {capacity}.",
            )

    def _metrics(self) -> ServiceMetrics:
        return ServiceMetrics(
            self,
            "Signals",
            deployment=self.deployment,
            api=self.api,
            storage=self.storage,
            functions={
                "api": self.api.function,
                "counting": self.counting,
                "stream trigger": self.pumping.stream_trigger,
                "pump": self.pumping.pump,
                "redrive": self.redrive.function,
                "tick": self.tick,
            },
        )


def _check_positive(**limits: int | None) -> None:
    for name, limit in limits.items():
        if limit is not None and not Token.is_unresolved(limit) and limit < 1:
            raise ValueError(f"{name} must be at least 1, not {limit}.")


def _check_webhook_allow(entries: Sequence[str]) -> None:
    if isinstance(entries, str):
        raise TypeError("webhook_allow takes a list.")
    AddressPolicy(each for each in entries if not Token.is_unresolved(each))


def _check_stack(stack: Stack, deployment: str | None) -> None:
    if deployment and not Token.is_unresolved(deployment) and not _DEPLOYMENT.fullmatch(deployment):
        raise ValueError(f"deployment must be letters, digits and hyphens, not {deployment!r}.")
    if any(isinstance(each, Service) and Stack.of(each) is stack for each in stack.node.find_all()):
        raise ValueError("A stack holds one service, as tools find a service by its stack's name.")
