"""The table of actions. Each file holds those of one subject, as `ACTIONS`."""

from typing import NamedTuple

from rowq.protocol.actions import (
    browsing,
    callers,
    leases,
    moves,
    payloads,
    policies,
    queues,
    receiving,
    sending,
    tags,
)
from rowq.protocol.actions.call import Call, CheckKmsKey, Run, RunMove
from rowq.protocol.model import Operation, operations_of, rowq_model, sqs_model

__all__ = ["BY_NAME", "BY_TARGET", "Action", "Call", "CheckKmsKey", "RunMove"]


class Action(NamedTuple):
    operation: Operation
    run: Run


_SUBJECTS = (queues, sending, receiving, leases, tags, moves, browsing, payloads, policies, callers)
_RUNS = {name: run for subject in _SUBJECTS for name, run in subject.ACTIONS.items()}
_OPERATIONS = operations_of(sqs_model()) + operations_of(rowq_model())
_ACTIONS = [Action(operation, _RUNS[operation.name]) for operation in _OPERATIONS]

BY_NAME = {action.operation.name: action for action in _ACTIONS}
BY_TARGET = {action.operation.target: action for action in _ACTIONS}
