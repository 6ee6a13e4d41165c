"""A queue's CloudWatch metrics, under the names and statistics that `aws_sqs` gives SQS's."""

from typing import Any

from aws_cdk import aws_cloudwatch as cloudwatch

from rowq.telemetry.metrics import NAMESPACE
from rowq_cdk.queue_identity import QueueIdentity


class QueueMetrics(QueueIdentity):
    """Each method takes the options of `aws_cloudwatch.Metric`."""

    def metric(self, metric_name: str, **options: Any) -> cloudwatch.Metric:
        dimensions = {"Deployment": self.service.deployment, "QueueName": self.queue_name}
        metric = cloudwatch.Metric(
            namespace=NAMESPACE, metric_name=metric_name, dimensions_map=dimensions, **options
        )
        return metric.attach_to(self)

    def metric_approximate_age_of_oldest_message(self, **options: Any) -> cloudwatch.Metric:
        return self._metric("ApproximateAgeOfOldestMessage", "Maximum", options)

    def metric_approximate_number_of_messages_delayed(self, **options: Any) -> cloudwatch.Metric:
        return self._metric("ApproximateNumberOfMessagesDelayed", "Maximum", options)

    def metric_approximate_number_of_messages_not_visible(
        self, **options: Any
    ) -> cloudwatch.Metric:
        return self._metric("ApproximateNumberOfMessagesNotVisible", "Maximum", options)

    def metric_approximate_number_of_messages_visible(self, **options: Any) -> cloudwatch.Metric:
        return self._metric("ApproximateNumberOfMessagesVisible", "Maximum", options)

    def metric_number_of_empty_receives(self, **options: Any) -> cloudwatch.Metric:
        return self._metric("NumberOfEmptyReceives", "Sum", options)

    def metric_number_of_messages_deleted(self, **options: Any) -> cloudwatch.Metric:
        return self._metric("NumberOfMessagesDeleted", "Sum", options)

    def metric_number_of_messages_filtered(self, **options: Any) -> cloudwatch.Metric:
        """Messages that a push consumer's filters have deleted. SQS has no such metric."""
        return self._metric("NumberOfMessagesFiltered", "Sum", options)

    def metric_number_of_messages_received(self, **options: Any) -> cloudwatch.Metric:
        return self._metric("NumberOfMessagesReceived", "Sum", options)

    def metric_number_of_messages_sent(self, **options: Any) -> cloudwatch.Metric:
        return self._metric("NumberOfMessagesSent", "Sum", options)

    def metric_sent_message_size(self, **options: Any) -> cloudwatch.Metric:
        return self._metric("SentMessageSize", "Average", options)

    def _metric(self, name: str, statistic: str, options: dict[str, Any]) -> cloudwatch.Metric:
        return self.metric(name, **{"statistic": statistic, **options})
