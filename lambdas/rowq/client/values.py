"""Converts between Python values and the API's values."""

import json
import math
from collections.abc import Mapping
from dataclasses import Field, fields, is_dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any, ClassVar, Protocol
from uuid import UUID

from rowq.client.errors import InvalidRequest
from rowq.client.transport import Members
from rowq.engine import Attribute


class Named(Protocol):
    @property
    def name(self) -> str: ...


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]


# A message's body. A mapping or a dataclass is sent as JSON.
Body = str | Mapping[str, Any] | _Dataclass
# A number is seconds.
Duration = float | timedelta
# A duration from now, or a point in time.
When = Duration | datetime
# A queue attribute. A mapping is sent as JSON, and None unsets.
Setting = str | int | timedelta | Mapping[str, Any] | None
# A message attribute.
Value = str | bytes | bool | int | float | Decimal
# An event pattern, or its JSON.
Filter = Mapping[str, Any] | str

_EPOCH = datetime.fromtimestamp(0, UTC)
_FLOAT, _BOOL = "Number.float", "String.bool"


def seconds(when: When) -> int:
    """Convert to whole seconds, rounding up so that no delay or lease ends early."""
    match when:
        case datetime() if when.utcoffset() is None:
            raise InvalidRequest(f"{when} has no time zone. Use datetime.now(UTC) or astimezone().")
        case datetime():
            return max(0, seconds(when - datetime.now(UTC)))
        case timedelta():
            return math.ceil(when.total_seconds())
        case int() | float() if not isinstance(when, bool) and abs(when) < math.inf:
            return math.ceil(when)
    raise InvalidRequest(f"A time is a number of seconds, a timedelta or a datetime, not {when!r}.")


def from_epoch_ms(epoch_ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=epoch_ms)


def without_none(**members: object) -> Members:
    return {name: value for name, value in members.items() if value is not None}


def name_of(queue: Named | str) -> str:
    if not isinstance(name := getattr(queue, "name", queue), str):
        raise InvalidRequest(f"{queue!r} is not a queue or its name.")
    return name


def body_text(body: Body) -> str:
    if isinstance(body, str):
        return body
    if not (isinstance(body, Mapping) or is_dataclass(body)):
        raise InvalidRequest(
            f"A message's body must be a str, a dict or a dataclass, not {type(body).__name__}. "
            "Convert it to text, as with json.dumps or a Pydantic model's model_dump_json. "
            "For bytes, use send_payload."
        )
    try:
        return json.dumps(
            body, default=_as_json, ensure_ascii=False, allow_nan=False, separators=(",", ":")
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidRequest(f"A message's body cannot be sent as JSON: {error}.") from None


def _as_json(value: object) -> object:
    match value:
        case Mapping():
            return dict(value)
        case date() | time():
            return value.isoformat()
        case UUID() | Decimal():
            return str(value)
        case Enum():
            return value.value
    if is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def pattern(given: Filter | None) -> str | None:
    return None if given is None else _setting("The filter", given)


def settings(given: Mapping[str, Setting]) -> dict[str, str]:
    return {name: _setting(f"The queue attribute {name}", value) for name, value in given.items()}


def _setting(what: str, value: Setting) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case timedelta():
            return str(seconds(value))
    try:
        return json.dumps(dict(value) if isinstance(value, Mapping) else value)
    except (TypeError, ValueError) as error:
        raise InvalidRequest(f"{what} cannot be sent: {error}.") from None


def attribute_members(name: str, value: Value | Attribute) -> Members:
    data_type, data = _typed(name, value)
    return {"DataType": data_type, "BinaryValue" if type(data) is bytes else "StringValue": data}


def _typed(name: str, value: Value | Attribute) -> Attribute:
    match value:
        case Attribute(str(), str() | bytes()):
            return value
        case str():
            return Attribute("String", value)
        case bytes():
            return Attribute("Binary", bytes(value))
        case bool():
            return Attribute(_BOOL, json.dumps(value))
        case float():
            return Attribute(_FLOAT, repr(float(value)))
        case int() | Decimal():
            return Attribute("Number", str(Decimal(value)))
    raise InvalidRequest(
        f"The message attribute {name} must be a str, bytes, bool, int, float or Decimal, "
        f"not {type(value).__name__}."
    )


def attribute_of(members: Members) -> Attribute:
    value = members.get("BinaryValue") or members.get("StringValue", "")
    return Attribute(members["DataType"], value)


def python_value(attribute: Attribute) -> Value:
    data_type, value = attribute
    if isinstance(value, bytes):
        return value
    if data_type == _BOOL and value in ("true", "false"):
        return value == "true"
    if data_type == _FLOAT:
        return float(value)
    if data_type.startswith("Number"):
        return int(value) if value.lstrip("+-").isdigit() else Decimal(value)
    return value
