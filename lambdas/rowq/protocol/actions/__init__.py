"""The API's actions. Each is a function in this package: SendMessage is `send_message`."""

import pkgutil
import re
from importlib import import_module
from typing import NamedTuple

from rowq.protocol.actions.call import Call, CheckKmsKey, Run, RunMove
from rowq.protocol.model import Operation, operations_of, rowq_model, sns_model, sqs_model

__all__ = ["BY_NAME", "BY_TARGET", "SNS_ACTIONS", "Action", "Call", "CheckKmsKey", "RunMove"]

_MODULES = [import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]


class Action(NamedTuple):
    operation: Operation
    run: Run


def _action(operation: Operation) -> Action:
    name = re.sub("(?<=.)(?=[A-Z])", "_", operation.name).lower()
    found = {getattr(module, name) for module in _MODULES if hasattr(module, name)}
    if len(found) != 1:
        raise ImportError(f"{operation.name} needs one function named {name} in {__name__}.")
    return Action(operation, found.pop())


_OF_SNS = operations_of(sns_model())
_ACTIONS = [*map(_action, operations_of(sqs_model()) + operations_of(rowq_model()) + _OF_SNS)]

SNS_ACTIONS = frozenset(operation.name for operation in _OF_SNS)
BY_NAME = {action.operation.name: action for action in _ACTIONS}
BY_TARGET = {action.operation.target: action for action in _ACTIONS}
