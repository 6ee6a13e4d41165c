"""The metrics of a whole deployment, which its alarms and its dashboard share."""

from collections.abc import Mapping, Sequence

from aws_cdk import Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from rowq.store import Table
from rowq.telemetry.metrics import NAMESPACE
from rowq_cdk.service.api import Api
from rowq_cdk.service.storage import Storage

MINUTE = Duration.minutes(1)
_GATEWAY_THROTTLES = "GatewayThrottles"


class ServiceMetrics(Construct):
    """The keys of `functions` are the labels that the graphs show."""

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        deployment: str,
        api: Api,
        storage: Storage,
        functions: Mapping[str, lambda_.Function],
    ) -> None:
        super().__init__(scope, construct_id)
        self.deployment = deployment
        self._functions = functions
        self._has_function_url = api.function_url is not None
        self._tables = storage.tables
        self._api_ids = {"keys": api.key_endpoint.api_id, "roles": api.iam_endpoint.api_id}
        # An HTTP API's own metrics do not distinguish 429 from other client errors.
        logs.MetricFilter(
            self,
            _GATEWAY_THROTTLES,
            log_group=api.access_logs,
            filter_pattern=logs.FilterPattern.string_value("$.status", "=", "429"),
            metric_namespace=NAMESPACE,
            metric_name=_GATEWAY_THROTTLES,
            dimensions={"ApiId": "$.api"},
        )

    def of_deployment(self, name: str, statistic: str) -> cloudwatch.Metric:
        return _metric(NAMESPACE, name, statistic, name, Deployment=self.deployment)

    def of_endpoints(
        self, name: str, statistic: str = "Sum", *, namespace: str = "AWS/ApiGateway"
    ) -> list[cloudwatch.Metric]:
        return [
            _metric(namespace, name, statistic, f"{name}, {callers}", ApiId=api_id)
            for callers, api_id in self._api_ids.items()
        ]

    def of_functions(
        self, name: str, statistic: str = "Sum", *, only: Sequence[str] = ()
    ) -> list[cloudwatch.Metric]:
        names = {each: self._functions[each].function_name for each in only or self._functions}
        return [
            _metric("AWS/Lambda", name, statistic, label, FunctionName=function_name)
            for label, function_name in names.items()
        ]

    def of_tables(self, name: str, *, only: Sequence[Table] = ()) -> list[cloudwatch.Metric]:
        names = {each.value: self._tables[each].table_name for each in only or self._tables}
        return [
            _metric("AWS/DynamoDB", name, "Sum", f"{name}, {label}", TableName=table_name)
            for label, table_name in names.items()
        ]

    def failed_requests(self) -> list[cloudwatch.Metric]:
        at_url = self.of_functions("Url5xxCount", only=["api"]) if self._has_function_url else []
        return [*self.of_endpoints("5xx"), *at_url]

    def throttles(self) -> list[cloudwatch.Metric]:
        at_gateway = self.of_endpoints(_GATEWAY_THROTTLES, namespace=NAMESPACE)
        return [*at_gateway, *self.of_functions("Throttles", only=["api"])]

    def table_throttles(self, *, only: Sequence[Table] = ()) -> list[cloudwatch.Metric]:
        """The first covers reads and writes of every table, but only by the endpoints."""
        of_requests = self.of_deployment("StorageThrottles", "Sum")
        return [of_requests, *self.of_tables("WriteThrottleEvents", only=only)]

    def stream_lag(self) -> list[cloudwatch.Metric]:
        return self.of_functions("IteratorAge", "Maximum", only=["counting", "stream trigger"])

    def account_concurrency(self) -> cloudwatch.MathExpression:
        """A percentage of the account's quota, by the formula in Lambda's guide."""
        return cloudwatch.MathExpression(
            expression="100 * claimed / SERVICE_QUOTA(running)",
            using_metrics={
                "claimed": _metric("AWS/Lambda", "ClaimedAccountConcurrency", "Maximum", "claimed"),
                "running": _metric("AWS/Lambda", "ConcurrentExecutions", "Maximum", "running"),
            },
            label="% of the quota",
            period=MINUTE,
        )


def _metric(
    namespace: str, name: str, statistic: str, label: str, **dimensions: str
) -> cloudwatch.Metric:
    return cloudwatch.Metric(
        namespace=namespace,
        metric_name=name,
        statistic=statistic,
        label=label,
        dimensions_map=dimensions,
        period=MINUTE,
    )
