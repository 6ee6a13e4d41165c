"""The API's actions. Each module lists the ones that it implements in `ACTIONS`."""

from typing import NamedTuple

from rowq.protocol.actions import (
    cancel_message,
    change_message_visibility,
    delete_message,
    keys_and_grants,
    move_tasks,
    payloads,
    peek_messages,
    permissions,
    queues,
    receive_message,
    send_message,
    tags,
)
from rowq.protocol.actions.call import Call, CheckKmsKey, Run, RunMove
from rowq.protocol.model import Operation, operations_of, rowq_model, sqs_model

__all__ = ["BY_NAME", "BY_TARGET", "Action", "Call", "CheckKmsKey", "RunMove"]


class Action(NamedTuple):
    operation: Operation
    run: Run


_RUNS = (
    cancel_message.ACTIONS
    | change_message_visibility.ACTIONS
    | delete_message.ACTIONS
    | keys_and_grants.ACTIONS
    | move_tasks.ACTIONS
    | payloads.ACTIONS
    | peek_messages.ACTIONS
    | permissions.ACTIONS
    | queues.ACTIONS
    | receive_message.ACTIONS
    | send_message.ACTIONS
    | tags.ACTIONS
)
_OPERATIONS = operations_of(sqs_model()) + operations_of(rowq_model())
_ACTIONS = [Action(operation, _RUNS[operation.name]) for operation in _OPERATIONS]

BY_NAME = {action.operation.name: action for action in _ACTIONS}
BY_TARGET = {action.operation.target: action for action in _ACTIONS}
