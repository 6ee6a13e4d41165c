"""A deployment's alarms, the topic that they notify, and its dashboard."""

from aws_cdk import Duration, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns
from constructs import Construct

from rowq_cdk.monitoring import alarms, dashboard
from rowq_cdk.monitoring.service_metrics import ServiceMetrics


class Monitoring(Construct):
    """`alarms` maps names to alarms. Each notifies `topic` when it fires and when it clears.

    Without `source` there is only the topic, for the alarms of other constructs.
    """

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        source: ServiceMetrics | None,
        topic: sns.ITopic | None,
        max_concurrency: int | None,
    ) -> None:
        super().__init__(scope, construct_id)
        self.topic = topic or self._topic()
        self.alarms: dict[str, cloudwatch.Alarm] = {}
        if source is None:
            return
        rules = alarms.rules(source, max_concurrency=max_concurrency)
        self.alarms = alarms.create(self, rules, self.topic, prefix=f"rowq-{source.deployment}-")
        self.dashboard = cloudwatch.Dashboard(
            self,
            "Dashboard",
            # Dashboard names are global, so the name includes the region.
            dashboard_name=f"rowq-{source.deployment}-{Stack.of(self).region}",
            default_interval=Duration.hours(3),
            widgets=dashboard.rows(source, list(self.alarms.values())),
        )

    def _topic(self) -> sns.Topic:
        # The topic is not encrypted: alarms cannot use SNS's default key, and hold no message data.
        topic = sns.Topic(self, "Topic", enforce_ssl=True)
        # The policy that requires TLS replaces the default one, which allowed alarms to publish.
        topic.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.ServicePrincipal("cloudwatch.amazonaws.com")],
                actions=["sns:Publish"],
                resources=[topic.topic_arn],
                conditions={"StringEquals": {"aws:SourceAccount": Stack.of(self).account}},
            )
        )
        return topic
