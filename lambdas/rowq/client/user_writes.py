"""Converts the user's own writes from the parameters of boto3's Table to TransactItems."""

from collections.abc import Mapping
from decimal import DecimalException
from typing import Any

from boto3.dynamodb.conditions import ConditionBase, ConditionExpressionBuilder
from boto3.dynamodb.types import TypeSerializer

from rowq.client.errors import InvalidRequest
from rowq.client.transport import Members
from rowq.client.values import Named

_CONDITION = "ConditionExpression"
_NAMES = "ExpressionAttributeNames"
_VALUES = "ExpressionAttributeValues"
_REQUIRED = {
    "Put": ("Item",),
    "Update": ("Key", "UpdateExpression"),
    "Delete": ("Key",),
    "ConditionCheck": ("Key", _CONDITION),
}


# A table's name or ARN, or a boto3 Table.
UserTable = str | Named


def transact_item(kind: str, table: UserTable, given: Mapping[str, Any]) -> Members:
    """Errors never quote the user's data. boto3's errors do, so they are replaced."""
    name = table if isinstance(table, str) else getattr(table, "name", None)
    if not (name and isinstance(name, str)):
        raise InvalidRequest("A write's table is given by its name, or as boto3's Table.")
    known = (*_REQUIRED[kind], _CONDITION, _NAMES, _VALUES)
    if unknown := given.keys() - set(known):
        raise InvalidRequest(f"A transaction's {kind} has no parameter {min(unknown)}.")
    if missing := [each for each in _REQUIRED[kind] if not given.get(each)]:
        raise InvalidRequest(f"A transaction's {kind} needs {missing[0]}.")
    parameters = {each: _checked(each, value) for each, value in given.items()}
    if isinstance(parameters.get(_CONDITION), ConditionBase):
        _build_condition(parameters)
    for each in parameters.keys() & {"Item", "Key", _VALUES}:
        parameters[each] = _serialised(each, parameters[each])
    return {kind: {"TableName": name, **parameters}}


def _checked(parameter: str, value: Any) -> Any:
    if parameter.endswith("Expression"):
        built = parameter == _CONDITION and isinstance(value, ConditionBase)
        if not (built or isinstance(value, str)):
            raise InvalidRequest(f"{parameter} cannot be a {type(value).__name__}.")
        return value
    if not (isinstance(value, Mapping) and all(isinstance(key, str) for key in value)):
        raise InvalidRequest(f"{parameter} must be a dict whose keys are str.")
    if parameter == _NAMES and not all(isinstance(name, str) for name in value.values()):
        raise InvalidRequest(f"The values of {_NAMES} must be str.")
    return dict(value)


def _build_condition(parameters: Members) -> None:
    text, names, values = ConditionExpressionBuilder().build_expression(parameters[_CONDITION])
    parameters[_CONDITION] = text
    for parameter, placeholders in ((_NAMES, names), (_VALUES, values)):
        # boto3's Table would silently replace the user's value with the condition's.
        if taken := placeholders.keys() & parameters.get(parameter, {}).keys():
            raise InvalidRequest(f"The condition uses the placeholder {min(taken)}. Rename yours.")
        if placeholders:
            parameters[parameter] = parameters.get(parameter, {}) | placeholders


def _serialised(parameter: str, plain: Members) -> Members:
    serializer = TypeSerializer()
    try:
        return {name: serializer.serialize(value) for name, value in plain.items()}
    except (TypeError, DecimalException, RecursionError):
        raise InvalidRequest(
            f"{parameter} holds a value that DynamoDB cannot. It takes str, bytes, bool, None, int "
            "and Decimal of up to 38 digits (not float), and lists, dicts and sets of those."
        ) from None
