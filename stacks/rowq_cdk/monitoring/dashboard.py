"""The rows of a deployment's dashboard."""

from collections.abc import Sequence

from aws_cdk import aws_cloudwatch as cloudwatch

from rowq.telemetry.metrics import NAMESPACE
from rowq_cdk.monitoring.service_metrics import MINUTE, ServiceMetrics

QUEUES_A_GRAPH = 10
WIDTH = 24


def rows(
    service_metrics: ServiceMetrics, alarms: Sequence[cloudwatch.IAlarm]
) -> list[list[cloudwatch.IWidget]]:
    def by_queue(function: str, name: str) -> list[cloudwatch.IMetric]:
        """A query finds the queues, so those that no template knows of are there too."""
        query = (
            f'SELECT {function}({name}) FROM SCHEMA("{NAMESPACE}", Deployment, QueueName) '
            f"WHERE Deployment = '{service_metrics.deployment}' "
            f"GROUP BY QueueName ORDER BY {function}() DESC LIMIT {QUEUES_A_GRAPH}"
        )
        # With no label of its own, each line takes its queue's name.
        return [cloudwatch.MathExpression(expression=query, label="", period=MINUTE)]

    graphs: list[dict[str, Sequence[cloudwatch.IMetric]]] = [
        {
            "Available": by_queue("MAX", "ApproximateNumberOfMessagesVisible"),
            "Age of the oldest, s": by_queue("MAX", "ApproximateAgeOfOldestMessage"),
            "In flight": by_queue("MAX", "ApproximateNumberOfMessagesNotVisible"),
            "Delayed": by_queue("MAX", "ApproximateNumberOfMessagesDelayed"),
        },
        {
            "Sent": by_queue("SUM", "NumberOfMessagesSent"),
            "Received": by_queue("SUM", "NumberOfMessagesReceived"),
            "Deleted": by_queue("SUM", "NumberOfMessagesDeleted"),
            "Deleted by a filter": by_queue("SUM", "NumberOfMessagesFiltered"),
            "Empty receives": by_queue("SUM", "NumberOfEmptyReceives"),
        },
        {
            "Dead letters": [service_metrics.own("DeadLetters", "Maximum")],
            "Queues with a message near expiry": [
                service_metrics.own("QueuesNearExpiry", "Maximum")
            ],
            "Mean message size, bytes": by_queue("AVG", "SentMessageSize"),
            "Stream lag, ms": service_metrics.stream_lag(),
        },
        {
            "Requests": service_metrics.of_endpoints("Count"),
            "Latency, ms (long polls included)": service_metrics.of_endpoints("Latency", "p50"),
            "Failed and denied requests": [
                *service_metrics.of_endpoints("5xx"),
                service_metrics.own("Faults", "Sum"),
                service_metrics.own("Denied", "Sum"),
            ],
            "Function and background errors": [
                *service_metrics.of_functions("Errors"),
                service_metrics.own("BackgroundErrors", "Sum"),
            ],
        },
        {
            "Lambda instances": service_metrics.of_functions("ConcurrentExecutions", "Maximum"),
            "The account's Lambda concurrency, %": [service_metrics.account_concurrency()],
            "Gateway and Lambda throttles": service_metrics.throttles(),
        },
        {
            "Write units": service_metrics.of_tables("ConsumedWriteCapacityUnits"),
            "Read units": service_metrics.of_tables("ConsumedReadCapacityUnits"),
            "Table throttles": service_metrics.table_throttles(),
        },
    ]
    board = [_row(each) for each in graphs]
    if alarms:
        states = cloudwatch.AlarmStatusWidget(alarms=list(alarms), title="Alarms", width=WIDTH)
        board.insert(0, [states])
    return board


def _row(graphs: dict[str, Sequence[cloudwatch.IMetric]]) -> list[cloudwatch.IWidget]:
    return [
        cloudwatch.GraphWidget(
            title=title,
            left=list(metrics),
            left_y_axis=cloudwatch.YAxisProps(min=0, show_units=False),
            width=WIDTH // len(graphs),
        )
        for title, metrics in graphs.items()
    ]
