"""The name, ARN and metrics of a topic, on which its grants and subscriptions build."""

from typing import Any

from aws_cdk import Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from constructs import Construct

from rowq.telemetry.metrics import NAMESPACE
from rowq_cdk.base_service import BaseService


class TopicIdentity(Construct):
    """Whatever needs the topic to exist depends on `resources`. An imported topic has none."""

    def __init__(
        self, scope: Construct, construct_id: str, *, service: BaseService, topic_name: str
    ) -> None:
        super().__init__(scope, construct_id)
        self.service = service
        self.topic_name = topic_name
        self.fifo = topic_name.endswith(".fifo")
        self.resources: list[Construct] = []

    @property
    def topic_arn(self) -> str:
        """The ARN has SNS's form, which clients parse. It cannot be used in IAM policies."""
        stack = Stack.of(self)
        return f"arn:aws:sns:{stack.region}:{stack.account}:{self.topic_name}"

    def metric(self, metric_name: str, **options: Any) -> cloudwatch.Metric:
        """This and the methods below take the options of `aws_cloudwatch.Metric`."""
        dimensions = {"Deployment": self.service.deployment, "TopicName": self.topic_name}
        options.setdefault("statistic", "Sum")
        metric = cloudwatch.Metric(
            namespace=NAMESPACE, metric_name=metric_name, dimensions_map=dimensions, **options
        )
        return metric.attach_to(self)

    def metric_number_of_messages_published(self, **options: Any) -> cloudwatch.Metric:
        return self.metric("NumberOfMessagesPublished", **options)

    def metric_number_of_notifications_delivered(self, **options: Any) -> cloudwatch.Metric:
        return self.metric("NumberOfNotificationsDelivered", **options)

    def metric_number_of_notifications_filtered_out(self, **options: Any) -> cloudwatch.Metric:
        return self.metric("NumberOfNotificationsFilteredOut", **options)

    def metric_number_of_notifications_failed(self, **options: Any) -> cloudwatch.Metric:
        """The copies that were skipped because their queue has been deleted."""
        return self.metric("NumberOfNotificationsFailed", **options)

    def metric_number_of_subscriptions_without_queue(self, **options: Any) -> cloudwatch.Metric:
        """It has no data while every subscribed queue exists."""
        options.setdefault("statistic", "Maximum")
        return self.metric("NumberOfSubscriptionsWithoutQueue", **options)
