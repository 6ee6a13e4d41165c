"""A deployment's alarms, the topic that they notify, and its dashboard."""

from aws_cdk import Duration, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns
from aws_cdk.aws_cloudwatch_actions import SnsAction
from constructs import Construct

from rowq_cdk.monitoring import alarms, dashboard
from rowq_cdk.monitoring.service_metrics import ServiceMetrics


class Monitoring(Construct):
    """`alarms` are by name. Each notifies `topic` when it rings, and again when it clears."""

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        service_metrics: ServiceMetrics,
        topic: sns.ITopic | None,
        max_concurrency: int | None,
    ) -> None:
        super().__init__(scope, construct_id)
        self.topic = topic or self._topic()
        # From the command line, context comes as text.
        wanted = self.node.try_get_context("rowq:alarms") not in (False, "false")
        rules = alarms.rules(service_metrics, max_concurrency=max_concurrency) if wanted else ()
        self.alarms = {rule.name: self._alarm(rule, service_metrics.deployment) for rule in rules}
        self.dashboard = cloudwatch.Dashboard(
            self,
            "Dashboard",
            # Dashboards of all regions share one space of names.
            dashboard_name=f"rowq-{service_metrics.deployment}-{Stack.of(self).region}",
            default_interval=Duration.hours(3),
            widgets=dashboard.rows(service_metrics, list(self.alarms.values())),
        )

    def _topic(self) -> sns.Topic:
        # Not encrypted: alarms cannot use SNS's own key, and they carry nothing of a message.
        topic = sns.Topic(self, "Topic", enforce_ssl=True)
        # The policy that insists on TLS replaces the default one, which let alarms in.
        topic.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.ServicePrincipal("cloudwatch.amazonaws.com")],
                actions=["sns:Publish"],
                resources=[topic.topic_arn],
                conditions={"StringEquals": {"aws:SourceAccount": Stack.of(self).account}},
            )
        )
        return topic

    def _alarm(self, rule: alarms.Rule, deployment: str) -> cloudwatch.Alarm:
        alarm = cloudwatch.Alarm(
            self,
            rule.name,
            # It is the subject of a notification.
            alarm_name=f"rowq-{deployment}-{rule.name}",
            alarm_description=rule.meaning,
            metric=rule.metric,
            threshold=rule.threshold,
            comparison_operator=rule.comparison,
            datapoints_to_alarm=rule.breaches,
            evaluation_periods=rule.periods,
            treat_missing_data=rule.missing,
        )
        alarm.add_alarm_action(SnsAction(self.topic))
        alarm.add_ok_action(SnsAction(self.topic))
        return alarm
