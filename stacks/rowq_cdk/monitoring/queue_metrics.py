"""A queue's CloudWatch metrics, under the names and statistics that `aws_sqs` gives SQS's."""

from collections.abc import Callable
from typing import Any

from aws_cdk import aws_cloudwatch as cloudwatch

from rowq.telemetry.metrics import NAMESPACE
from rowq_cdk.queue_identity import QueueIdentity


def _method(name: str, statistic: str) -> Callable[..., cloudwatch.Metric]:
    return lambda self, **options: self.metric(name, **{"statistic": statistic, **options})


class QueueMetrics(QueueIdentity):
    """Each method takes the options of `aws_cloudwatch.Metric`."""

    def metric(self, metric_name: str, **options: Any) -> cloudwatch.Metric:
        dimensions = {"Deployment": self.service.deployment, "QueueName": self.queue_name}
        metric = cloudwatch.Metric(
            namespace=NAMESPACE, metric_name=metric_name, dimensions_map=dimensions, **options
        )
        return metric.attach_to(self)

    metric_approximate_age_of_oldest_message = _method("ApproximateAgeOfOldestMessage", "Maximum")
    metric_approximate_number_of_messages_delayed = _method(
        "ApproximateNumberOfMessagesDelayed", "Maximum"
    )
    metric_approximate_number_of_messages_not_visible = _method(
        "ApproximateNumberOfMessagesNotVisible", "Maximum"
    )
    metric_approximate_number_of_messages_visible = _method(
        "ApproximateNumberOfMessagesVisible", "Maximum"
    )
    metric_number_of_empty_receives = _method("NumberOfEmptyReceives", "Sum")
    metric_number_of_messages_deleted = _method("NumberOfMessagesDeleted", "Sum")
    # Messages that a push consumer's filters have deleted. SQS has no such metric.
    metric_number_of_messages_filtered = _method("NumberOfMessagesFiltered", "Sum")
    # Visible messages that a limit keeps waiting. SQS has no such metric.
    metric_number_of_messages_held_back = _method("NumberOfMessagesHeldBack", "Maximum")
    metric_number_of_messages_received = _method("NumberOfMessagesReceived", "Sum")
    metric_number_of_messages_sent = _method("NumberOfMessagesSent", "Sum")
    metric_sent_message_size = _method("SentMessageSize", "Average")
