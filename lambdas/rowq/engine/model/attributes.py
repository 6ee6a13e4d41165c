"""The queue attributes that users set: their defaults, and the values that each allows."""

import re
from collections.abc import Callable, Container, Iterable, Mapping
from typing import NamedTuple

from rowq.engine.base.errors import (
    InvalidAttributeName,
    InvalidAttributeValue,
    InvalidParameterValue,
)
from rowq.engine.model.backoff import Backoff
from rowq.engine.model.redrive_policies import RedriveAllowPolicy, RedrivePolicy

SQS_MAX_DELAY_S = 900
MAX_DELAY_S = 31_536_000
MAX_MESSAGE_BYTES = 1_048_576
MAX_RETENTION_S = 1_209_600
MAX_VISIBILITY_S = 43_200
MAX_WAIT_S = 20
MAX_POLICY_CHARACTERS = 20_480
MAX_PRIORITY_LEVELS = 10

KMS_KEY = "KmsMasterKeyId"
KMS_REUSE = "KmsDataKeyReusePeriodSeconds"
MANAGED_SSE = "SqsManagedSseEnabled"
SCOPE = "DeduplicationScope"

# Gives the value as it reads back ("" for unset), or raises ValueError with what is allowed.
Normalise = Callable[[str], str]


class Setting(NamedTuple):
    normalise: Normalise
    # A new queue has the attribute set to this.
    default: str = ""
    # What it means for the attribute not to be set.
    implied: str = ""


def _between(low: int, high: int) -> Normalise:
    def normalise(value: str) -> str:
        if not (re.fullmatch(r"[0-9]{1,18}", value) and low <= int(value) <= high):
            raise ValueError(f"Must be a whole number from {low} to {high}.")
        return str(int(value))

    return normalise


def _one_of(*allowed: str) -> Normalise:
    def normalise(value: str) -> str:
        if value not in allowed:
            raise ValueError(f"Must be {' or '.join(allowed)}.")
        return value

    return normalise


def _or_unset(normalise: Normalise) -> Normalise:
    return lambda value: value and normalise(value)


def _flag(value: str) -> str:
    return _one_of("true", "false")(value.lower())


def _key_id(value: str) -> str:
    if not re.fullmatch(r"[\w:/-]{0,2048}", value, re.ASCII):
        raise ValueError("Must be the id, alias or ARN of a KMS key.")
    return value


def _policy(value: str) -> str:
    """What a policy may say is for `access`, which enforces it, to check."""
    if len(value) > MAX_POLICY_CHARACTERS:
        raise ValueError(f"Must be at most {MAX_POLICY_CHARACTERS} characters long.")
    return value


_SQS = {
    "DelaySeconds": Setting(_between(0, MAX_DELAY_S), "0"),
    "MaximumMessageSize": Setting(_between(1024, MAX_MESSAGE_BYTES), str(MAX_MESSAGE_BYTES)),
    "MessageRetentionPeriod": Setting(_between(60, MAX_RETENTION_S), "345600"),
    "ReceiveMessageWaitTimeSeconds": Setting(_between(0, MAX_WAIT_S), "0"),
    "VisibilityTimeout": Setting(_between(0, MAX_VISIBILITY_S), "30"),
    MANAGED_SSE: Setting(_flag, "true"),
    KMS_KEY: Setting(_key_id),
    KMS_REUSE: Setting(_between(60, 86_400), implied="300"),
    "Policy": Setting(_policy),
    "RedriveAllowPolicy": Setting(_or_unset(lambda text: RedriveAllowPolicy.parse(text).text())),
    "RedrivePolicy": Setting(_or_unset(lambda text: RedrivePolicy.parse(text).text())),
}
_FIFO = {
    "FifoQueue": Setting(lambda value: _one_of("true")(value.lower()), "true"),
    "ContentBasedDeduplication": Setting(_flag, "false"),
    SCOPE: Setting(_one_of("queue", "messageGroup"), "queue"),
    "FifoThroughputLimit": Setting(_one_of("perQueue", "perMessageGroupId"), "perQueue"),
}
_EXTENSIONS = {
    "DeduplicationWindowSeconds": Setting(_or_unset(_between(1, 604_800))),
    "IdleExpirySeconds": Setting(_or_unset(_between(60, MAX_DELAY_S))),
    "MaximumDelaySeconds": Setting(
        _or_unset(_between(SQS_MAX_DELAY_S, MAX_DELAY_S)), implied=str(SQS_MAX_DELAY_S)
    ),
    "Paused": Setting(_or_unset(_flag), implied="false"),
    "PriorityLevels": Setting(_or_unset(_between(1, MAX_PRIORITY_LEVELS))),
    "PriorityStarvationSeconds": Setting(_or_unset(_between(1, MAX_RETENTION_S))),
    "RetryBackoff": Setting(_or_unset(lambda text: Backoff.parse(text).text())),
}
SETTINGS = _SQS | _FIFO | _EXTENSIONS

# What asking by name gives for an extension that is not set. `All` leaves these out, as SQS would.
IMPLIED = {name: setting.implied for name, setting in _EXTENSIONS.items() if setting.implied}


def defaults(*, fifo: bool) -> dict[str, str]:
    settings = _SQS | _FIFO if fifo else _SQS
    return {name: setting.default for name, setting in settings.items() if setting.default}


def _unknown(name: str) -> InvalidAttributeName:
    return InvalidAttributeName(f"Unknown Attribute {name}.")


def invalid(name: str, reason: object) -> InvalidAttributeValue:
    return InvalidAttributeValue(f"Invalid value for the parameter {name}. Reason: {reason}")


def check_readable(names: Iterable[str], *, also: Container[str]) -> None:
    for name in names:
        if not (name in SETTINGS or name in also):
            raise _unknown(name)


def normalised(given: Mapping[str, str], *, fifo: bool) -> dict[str, str]:
    changes = {}
    for name, value in given.items():
        if name not in SETTINGS or (name in _FIFO and not fifo):
            raise _unknown(name)
        try:
            changes[name] = SETTINGS[name].normalise(value)
        except ValueError as reason:
            if name.startswith("Redrive"):
                raise InvalidParameterValue.of(name, value, str(reason)) from None
            raise invalid(name, reason) from None
    return changes


def changed(current: Mapping[str, str], changes: Mapping[str, str]) -> dict[str, str]:
    """Apply normalised changes, and what follows from them."""
    result = {name: value for name, value in {**current, **changes}.items() if value}
    usual_reuse = SETTINGS[KMS_REUSE].implied
    if KMS_KEY in result:
        if changes.get(MANAGED_SSE) == "true":
            raise InvalidAttributeName(
                "You can use one type of server-side encryption (SSE) at one time: "
                f"either {KMS_KEY} or {MANAGED_SSE}."
            )
        result[MANAGED_SSE] = "false"
        result.setdefault(KMS_REUSE, usual_reuse)
    elif result.get(KMS_REUSE) == usual_reuse:
        del result[KMS_REUSE]
    _check_together(result)
    return result


def _check_together(attributes: Mapping[str, str]) -> None:
    most_delay_s = int(attributes.get("MaximumDelaySeconds", SQS_MAX_DELAY_S))
    if int(attributes["DelaySeconds"]) > most_delay_s:
        raise invalid("DelaySeconds", f"Must be a whole number from 0 to {most_delay_s}.")
    if "PriorityStarvationSeconds" in attributes and "PriorityLevels" not in attributes:
        raise invalid("PriorityStarvationSeconds", "The queue has no PriorityLevels.")
    if "FifoQueue" not in attributes:
        return
    if "PriorityLevels" in attributes:
        raise invalid("PriorityLevels", "A FIFO queue delivers in order, not by priority.")
    if most_delay_s > SQS_MAX_DELAY_S:
        raise invalid("MaximumDelaySeconds", "A FIFO queue's messages cannot be scheduled.")
    if attributes["FifoThroughputLimit"] == "perMessageGroupId" and attributes[SCOPE] == "queue":
        raise invalid("FifoThroughputLimit", f"perMessageGroupId needs {SCOPE}=messageGroup.")


def first_difference(current: Mapping[str, str], given: Mapping[str, str]) -> str | None:
    """The first of the normalised attributes whose value is not the current one."""
    for name, value in given.items():
        implied = SETTINGS[name].implied
        if current.get(name, implied) != (value or implied):
            return name
    return None
