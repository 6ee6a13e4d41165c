"""The definitions of the alarms. docs/guides/operations.md says what to do about each."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from aws_cdk import Duration, Tokenization
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk.aws_cloudwatch import TreatMissingData

from rowq_cdk.monitoring.service_metrics import MINUTE, ServiceMetrics

# The alarms on a quota or a concurrency limit fire at this percentage of it.
NEARLY_FULL_PERCENT = 80


class Rule(NamedTuple):
    name: str
    description: str
    metric: cloudwatch.IMetric
    threshold: float
    # The alarm fires when this many of the last `periods` have reached the threshold.
    breaches: int = 1
    periods: int = 1
    # Most of these metrics exist only while something happens.
    missing: TreatMissingData = TreatMissingData.NOT_BREACHING
    comparison: cloudwatch.ComparisonOperator = (
        cloudwatch.ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD
    )


def rules(source: ServiceMetrics, *, max_concurrency: int | None) -> Iterator[Rule]:
    yield from _on_queues(source)
    yield from _on_failures(source)
    yield from _on_capacity(source, max_concurrency)


def _on_queues(source: ServiceMetrics) -> Iterator[Rule]:
    """The tick publishes these totals. While it is silent, the alarms keep their state."""
    yield Rule(
        "DeadLetters",
        "A dead-letter queue holds messages. `rowq queues` shows which.",
        source.of_deployment("DeadLetters", "Maximum"),
        threshold=1,
        missing=TreatMissingData.IGNORE,
    )
    yield Rule(
        "NearExpiry",
        "A message is in the last fifth of its queue's retention. `rowq queues` shows the ages.",
        source.of_deployment("QueuesNearExpiry", "Maximum"),
        threshold=1,
        missing=TreatMissingData.IGNORE,
    )


def _on_failures(source: ServiceMetrics) -> Iterator[Rule]:
    yield Rule(
        "RequestErrors",
        "1% of requests or more have failed on rowq's side.",
        _formula(
            "100 * (m0 + m1) / (m2 + m3)",
            [*source.of_endpoints("5xx"), *source.of_endpoints("Count")],
            Duration.minutes(5),
        ),
        threshold=1,
    )
    in_background = ["counting", "stream trigger", "pump", "redrive", "tick"]
    failures = [
        source.of_deployment("BackgroundErrors", "Sum"),
        *source.of_functions("Errors", only=in_background),
    ]
    yield Rule(
        "BackgroundErrors",
        "Background work keeps failing. The log names the queue and the activity.",
        _total(failures, Duration.minutes(15)),
        threshold=3,
    )
    yield Rule(
        "StreamLag",
        "The stream is read 30 s late or more. Counts are stale, or push consumers start late.",
        _formula("MAX([m0, m1])", source.stream_lag()),
        threshold=30_000,
        breaches=3,
        periods=5,
    )
    yield Rule(
        "SilentTick",
        "The tick has not run for five minutes, so the alarms on queues have no data.",
        source.of_functions("Invocations", only=["tick"])[0],
        threshold=1,
        breaches=5,
        periods=5,
        missing=TreatMissingData.BREACHING,
        comparison=cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
    )


def _on_capacity(source: ServiceMetrics, max_concurrency: int | None) -> Iterator[Rule]:
    """These fire only on sustained throttling, because retries and new lanes absorb a burst."""
    sustained = partial(Rule, breaches=3, periods=5)
    yield sustained(
        "Throttles",
        "The gateway or Lambda is throttling requests.",
        _total(source.throttles()),
        threshold=1,
    )
    yield sustained(
        "TableThrottles",
        "DynamoDB is throttling requests.",
        _total(source.table_throttles()),
        threshold=1,
    )
    yield sustained(
        "AccountConcurrency",
        "Most of the account's Lambda concurrency in this region is taken.",
        source.account_concurrency(),
        threshold=NEARLY_FULL_PERCENT,
    )
    if max_concurrency is not None:
        running = source.of_functions("ConcurrentExecutions", "Maximum", only=["api"])
        yield sustained(
            "ApiConcurrency",
            "The function behind the endpoints is near its max_concurrency.",
            _formula(f"100 * m0 / {Tokenization.stringify_number(max_concurrency)}", running),
            threshold=NEARLY_FULL_PERCENT,
        )


def _total(metrics: Sequence[cloudwatch.Metric], period: Duration = MINUTE) -> cloudwatch.IMetric:
    """The sum of the metrics. CloudWatch treats a missing value as 0."""
    return _formula(" + ".join(f"m{index}" for index in range(len(metrics))), metrics, period)


def _formula(
    expression: str, metrics: Sequence[cloudwatch.Metric], period: Duration = MINUTE
) -> cloudwatch.IMetric:
    return cloudwatch.MathExpression(
        expression=expression,
        using_metrics={
            f"m{index}": each.with_(period=period) for index, each in enumerate(metrics)
        },
        period=period,
    )
