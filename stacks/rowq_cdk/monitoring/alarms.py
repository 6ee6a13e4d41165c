"""When to call someone. docs/guides/operations.md says what to do about each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aws_cdk import Duration, Tokenization
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk.aws_cloudwatch import TreatMissingData

from rowq_cdk.monitoring.service_metrics import MINUTE, ServiceMetrics

# Of a quota or a cap.
NEARLY_FULL_PERCENT = 80


class Rule(NamedTuple):
    name: str
    meaning: str
    metric: cloudwatch.IMetric
    threshold: float
    # It rings when so many of the last `periods` have reached the threshold.
    breaches: int = 1
    periods: int = 1
    # Most of these metrics exist only while something happens.
    missing: TreatMissingData = TreatMissingData.NOT_BREACHING
    comparison: cloudwatch.ComparisonOperator = (
        cloudwatch.ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD
    )


def rules(service_metrics: ServiceMetrics, *, max_concurrency: int | None) -> Iterator[Rule]:
    yield from _on_queues(service_metrics)
    yield from _on_failures(service_metrics)
    yield from _on_capacity(service_metrics, max_concurrency)


def _on_queues(service_metrics: ServiceMetrics) -> Iterator[Rule]:
    """The tick sums over every queue, however it was made. Its silence is no news of them."""
    yield Rule(
        "DeadLetters",
        "A dead-letter queue holds messages. `rowq queues` shows which.",
        service_metrics.own("DeadLetters", "Maximum"),
        threshold=1,
        missing=TreatMissingData.IGNORE,
    )
    yield Rule(
        "NearExpiry",
        "A message is in the last fifth of its queue's retention. `rowq queues` shows the ages.",
        service_metrics.own("QueuesNearExpiry", "Maximum"),
        threshold=1,
        missing=TreatMissingData.IGNORE,
    )


def _on_failures(service_metrics: ServiceMetrics) -> Iterator[Rule]:
    yield Rule(
        "RequestErrors",
        "1% of requests or more have failed on rowq's side.",
        _formula(
            "100 * (m0 + m1) / (m2 + m3)",
            [*service_metrics.of_endpoints("5xx"), *service_metrics.of_endpoints("Count")],
            Duration.minutes(5),
        ),
        threshold=1,
    )
    in_background = ["counting", "doorbell", "pump", "redrive", "tick"]
    failures = [
        service_metrics.own("BackgroundErrors", "Sum"),
        *service_metrics.of_functions("Errors", only=in_background),
    ]
    yield Rule(
        "BackgroundErrors",
        "Work that no caller sees keeps failing. The log names the queue and the activity.",
        _total(failures, Duration.minutes(15)),
        threshold=3,
    )
    yield Rule(
        "StreamLag",
        "The stream is read 30 s late or more. Counts are stale, or push consumers start late.",
        _formula("MAX([m0, m1])", service_metrics.stream_lag()),
        threshold=30_000,
        breaches=3,
        periods=5,
    )
    yield Rule(
        "SilentTick",
        "The tick has not run for five minutes, so the alarms on queues are blind.",
        service_metrics.of_functions("Invocations", only=["tick"])[0],
        threshold=1,
        breaches=5,
        periods=5,
        missing=TreatMissingData.BREACHING,
        comparison=cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
    )


def _on_capacity(service_metrics: ServiceMetrics, max_concurrency: int | None) -> Iterator[Rule]:
    """A burst is retried, and a queue opens lanes when it is throttled, so these must last."""

    def lasting(name: str, meaning: str, metric: cloudwatch.IMetric, threshold: float) -> Rule:
        return Rule(name, meaning, metric, threshold, breaches=3, periods=5)

    yield lasting(
        "Throttles",
        "The gateway or Lambda is turning work away.",
        _total(service_metrics.throttles()),
        1,
    )
    yield lasting(
        "TableThrottles",
        "DynamoDB is turning work away.",
        _total(service_metrics.table_throttles()),
        1,
    )
    yield lasting(
        "AccountConcurrency",
        "Most of the account's Lambda concurrency in this region is taken.",
        service_metrics.account_concurrency(),
        NEARLY_FULL_PERCENT,
    )
    if max_concurrency is not None:
        running = service_metrics.of_functions("ConcurrentExecutions", "Maximum", only=["api"])
        yield lasting(
            "ApiConcurrency",
            "The function behind the endpoints is near its max_concurrency.",
            _formula(f"100 * m0 / {Tokenization.stringify_number(max_concurrency)}", running),
            NEARLY_FULL_PERCENT,
        )


def _total(metrics: Sequence[cloudwatch.Metric], period: Duration = MINUTE) -> cloudwatch.IMetric:
    """In arithmetic, CloudWatch takes a missing value for 0."""
    return _formula(" + ".join(f"m{place}" for place in range(len(metrics))), metrics, period)


def _formula(
    expression: str, metrics: Sequence[cloudwatch.Metric], period: Duration = MINUTE
) -> cloudwatch.IMetric:
    return cloudwatch.MathExpression(
        expression=expression,
        using_metrics={
            f"m{place}": each.with_(period=period) for place, each in enumerate(metrics)
        },
        period=period,
    )
