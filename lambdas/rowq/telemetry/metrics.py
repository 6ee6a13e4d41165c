"""Publishing CloudWatch metrics, as log lines in the embedded metric format.

Every custom metric is billed, so rowq publishes few, and none that AWS already provides.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from rowq.engine import Queue

NAMESPACE = "rowq"
# A temporary queue gets metrics only once it is this old.
TEMPORARY_QUEUE_AGE_MS = 3_600_000

# A flush empties this. A service name would add a dimension, which the alarms would not match.
_line = EphemeralMetrics(namespace=NAMESPACE, service="")


class Metric(NamedTuple):
    name: str
    values: Sequence[float]
    unit: MetricUnit = MetricUnit.Count


def publish(
    metrics: Sequence[Metric], *, queue: str | None = None, topic: str | None = None
) -> None:
    """Publish metrics of one queue, of one topic or, without either, of the whole deployment."""
    if not metrics:
        return
    _line.add_dimension("Deployment", os.environ["ROWQ_DEPLOYMENT"])
    if queue:
        _line.add_dimension("QueueName", queue)
    if topic:
        _line.add_dimension("TopicName", topic)
    for name, values, unit in metrics:
        for value in values:
            _line.add_metric(name, unit, value)
    _line.flush_metrics()


def increment(name: str) -> None:
    publish([Metric(name, [1])])


def has_metrics(queue: Queue) -> bool:
    """An app may create a temporary queue per request, whose metrics would cost far more."""
    return not queue.idle_s or queue.read_ms - queue.created_ms >= TEMPORARY_QUEUE_AGE_MS
