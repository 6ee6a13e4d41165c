"""Metrics, which CloudWatch takes from lines of the log in its embedded metric format."""

import json
import os
import sys
import time
from collections.abc import Sequence
from typing import Literal, NamedTuple

from rowq.engine import Queue

NAMESPACE = "rowq"
NEW_MS = 3_600_000

_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Metric(NamedTuple):
    name: str
    # At most a hundred.
    values: Sequence[float]
    unit: Literal["Count", "Bytes", "Seconds"] = "Count"


def publish(metrics: Sequence[Metric], *, queue: str | None = None) -> None:
    """As a queue's or the deployment's. Each is billed, so there are few, and none that AWS has."""
    if not metrics:
        return
    dimensions = {"Deployment": os.environ["ROWQ_DEPLOYMENT"]}
    if queue:
        dimensions["QueueName"] = queue
    directive = {
        "Namespace": NAMESPACE,
        "Dimensions": [list(dimensions)],
        "Metrics": [{"Name": name, "Unit": unit} for name, _, unit in metrics],
    }
    heading = {"Timestamp": time.time_ns() // 1_000_000, "CloudWatchMetrics": [directive]}
    line = {"_aws": heading, **dimensions, **{name: values for name, values, _ in metrics}}
    sys.stdout.write(f"{_to_json(line)}\n")


def count(name: str) -> None:
    publish([Metric(name, [1])])


def has_metrics(queue: Queue) -> bool:
    """With a temporary queue for each request, metrics would cost far more than the requests."""
    return not queue.idle_s or queue.read_ms - queue.created_ms >= NEW_MS
