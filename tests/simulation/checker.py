"""Reads a history for breaches of the promises. Each check yields the evidence for each."""

from typing import NamedTuple

from tests.simulation import (
    cost_checks,
    debounce,
    erasure_checks,
    floods,
    group_checks,
    limit_checks,
    live_tasks,
    peek_checks,
    queue_checks,
    release_checks,
    service_checks,
)
from tests.simulation.queue_history import QueueHistory

QUEUE_CHECKS = queue_checks.CHECKS + peek_checks.CHECKS + erasure_checks.QUEUE_CHECKS
SERVICE_CHECKS = service_checks.CHECKS + cost_checks.CHECKS + erasure_checks.SERVICE_CHECKS
QUEUE_CHECKS += limit_checks.CHECKS + release_checks.QUEUE_CHECKS + floods.CHECKS
QUEUE_CHECKS += group_checks.CHECKS
SERVICE_CHECKS += release_checks.SERVICE_CHECKS
QUEUE_CHECKS += debounce.QUEUE_CHECKS + live_tasks.QUEUE_CHECKS


class Breach(NamedTuple):
    promise: str
    evidence: tuple

    def __str__(self):
        return "\n    ".join([self.promise, *map(str, self.evidence)])


def breaches(history):
    names = dict.fromkeys(operation.queue for operation in history.operations if operation.queue)
    queues = [QueueHistory(history, name) for name in names]
    findings = [(check, check(queue)) for queue in queues for check in QUEUE_CHECKS]
    findings += [(check, check(history, queues)) for check in SERVICE_CHECKS]
    return [Breach(check.__name__, each) for check, found in findings for each in found]
