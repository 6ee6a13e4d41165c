"""The rows of a deployment's dashboard. The free tier covers one with up to 50 metrics."""

from collections.abc import Sequence

from aws_cdk import aws_cloudwatch as cloudwatch

from rowq.telemetry.metrics import NAMESPACE
from rowq_cdk.monitoring.service_metrics import MINUTE, ServiceMetrics

QUEUES_PER_GRAPH = 10
WIDTH = 24


def rows(
    source: ServiceMetrics, alarms: Sequence[cloudwatch.IAlarm]
) -> list[list[cloudwatch.IWidget]]:
    def by_queue(function: str, name: str) -> list[cloudwatch.IMetric]:
        """A query also finds the queues that no template declares."""
        query = (
            f'SELECT {function}({name}) FROM SCHEMA("{NAMESPACE}", Deployment, QueueName) '
            f"WHERE Deployment = '{source.deployment}' "
            f"GROUP BY QueueName ORDER BY {function}() DESC LIMIT {QUEUES_PER_GRAPH}"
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
            "Held back by a limit": by_queue("MAX", "NumberOfMessagesHeldBack"),
            "Dead letters": [source.of_deployment("DeadLetters", "Maximum")],
            "Queues with a message near expiry": [
                source.of_deployment("QueuesNearExpiry", "Maximum")
            ],
            "Mean message size, bytes": by_queue("AVG", "SentMessageSize"),
            "Stream lag, ms": source.stream_lag(),
        },
        {
            "Requests": source.of_functions("Invocations", only=["api"]),
            "Latency, ms (long polls included)": source.of_functions(
                "Duration", "p50", only=["api"]
            ),
            "Failed and denied requests": [
                *source.failed_requests(),
                source.of_deployment("Faults", "Sum"),
                source.of_deployment("Denied", "Sum"),
            ],
            "Function and background errors": [
                *source.of_functions("Errors"),
                source.of_deployment("BackgroundErrors", "Sum"),
            ],
        },
        {
            "Lambda instances": source.of_functions(
                "ConcurrentExecutions", "Maximum", only=["api", "pump"]
            ),
            "The account's Lambda concurrency, %": [source.account_concurrency()],
            "Gateway and Lambda throttles": source.throttles(),
        },
        {
            "Write units": source.of_tables("ConsumedWriteCapacityUnits"),
            "Read units": source.of_tables("ConsumedReadCapacityUnits"),
            "Table throttles": source.table_throttles(),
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
