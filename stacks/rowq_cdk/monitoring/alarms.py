"""The definitions of the alarms. docs/guides/operations.md says what to do about each.

Each metric in an alarm is billed, so an alarm leaves out what another one would notice.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from aws_cdk import Duration, Tokenization
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sqs as sqs
from aws_cdk.aws_cloudwatch import TreatMissingData
from aws_cdk.aws_cloudwatch_actions import SnsAction
from constructs import Construct

from rowq.store import Table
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


def create(
    scope: Construct, wanted: Iterable[Rule], topic: sns.ITopic, *, prefix: str | None = None
) -> dict[str, cloudwatch.Alarm]:
    """The alarms, by their rules' names. Without `prefix`, CloudFormation names them."""
    # Context from the command line is always text.
    if scope.node.try_get_context("rowq:alarms") in (False, "false"):
        return {}
    created = {}
    for rule in wanted:
        created[rule.name] = alarm = cloudwatch.Alarm(
            scope,
            rule.name,
            # The name becomes the subject of a notification.
            alarm_name=prefix and prefix + rule.name,
            alarm_description=rule.description,
            metric=rule.metric,
            threshold=rule.threshold,
            comparison_operator=rule.comparison,
            datapoints_to_alarm=rule.breaches,
            evaluation_periods=rule.periods,
            treat_missing_data=rule.missing,
        )
        alarm.add_alarm_action(SnsAction(topic))
        alarm.add_ok_action(SnsAction(topic))
    return created


def rules(source: ServiceMetrics, *, max_concurrency: int | None) -> Iterator[Rule]:
    yield from _on_queues(source)
    yield from _on_failures(source)
    yield from _on_capacity(source, max_concurrency)


def on_event_buffer(queue_name: str, buffer: sqs.IQueue, kept: sqs.IQueue) -> Iterator[Rule]:
    yield Rule(
        "KeptEvents",
        f"Events could not be sent to {queue_name}, and are kept for up to 14 days. The "
        "forwarder's log has the cause. Fix it, and then run: aws sqs start-message-move-task "
        f"--source-arn {kept.queue_arn} --destination-arn {buffer.queue_arn}",
        kept.metric_approximate_number_of_messages_visible(period=MINUTE),
        threshold=1,
    )
    # If the forwarder does not run at all, no event is ever moved to the kept events.
    yield Rule(
        "LateEvents",
        f"An event has waited 15 minutes to be sent to {queue_name}. See the forwarder's log.",
        buffer.metric_approximate_age_of_oldest_message(period=MINUTE),
        threshold=15 * 60,
    )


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
    failed = source.failed_requests()
    errors = " + ".join(f"m{index}" for index in range(1, len(failed) + 1))
    yield Rule(
        "RequestErrors",
        "1% of requests or more have failed on rowq's side.",
        _formula(
            # The errors are in the divisor too, because some never reach the function.
            f"100 * ({errors}) / (m0 + {errors})",
            [*source.of_functions("Invocations", only=["api"]), *failed],
            Duration.minutes(5),
        ),
        threshold=1,
    )
    # A task that keeps crashing fails, which its status shows, and its messages stay in place.
    in_background = ["counting", "stream trigger", "pump", "tick"]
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
        # Every message is written to this table, whoever sends it.
        _total(source.table_throttles(only=[Table.VISIBILITY])),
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
