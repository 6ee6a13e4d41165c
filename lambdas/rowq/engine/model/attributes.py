"""Validating queue attributes and applying changes to them. `attribute_table` declares them."""

from collections.abc import Container, Iterable, Mapping

from rowq.engine.base.errors import (
    InvalidAttributeName,
    InvalidAttributeValue,
    InvalidParameterValue,
)
from rowq.engine.model.attribute_table import (
    GROUP_LIMITS,
    KMS_KEY,
    KMS_REUSE,
    MANAGED_SSE,
    SCOPE,
    SETTINGS,
    SQS_MAX_DELAY_S,
)

FIFO_HAS_NO_GROUP_CAP = "A FIFO queue already gives each group to one consumer at a time."

# An extension that is not set has this value when it is requested by name. `All` omits it, so that
# a queue without extensions looks like an SQS queue.
IMPLIED = {
    name: setting.implied
    for name, setting in SETTINGS.items()
    if setting.is_extension and setting.implied
}


def defaults(*, fifo: bool) -> dict[str, str]:
    return {
        name: setting.default
        for name, setting in SETTINGS.items()
        if setting.default and setting.applies_to(fifo=fifo)
    }


def _unknown(name: str) -> InvalidAttributeName:
    return InvalidAttributeName(f"Unknown Attribute {name}.")


def invalid(name: str, reason: object) -> InvalidAttributeValue:
    return InvalidAttributeValue(f"Invalid value for the parameter {name}. Reason: {reason}")


def check_readable(names: Iterable[str], *, also: Container[str]) -> None:
    for name in names:
        if not (name in SETTINGS or name in also):
            raise _unknown(name)


def normalised(given: Mapping[str, str], *, fifo: bool) -> dict[str, str]:
    """Validate each attribute on its own, and return the values in their stored form."""
    changes = {}
    for name, value in given.items():
        if name not in SETTINGS or (SETTINGS[name].queues == "fifo" and not fifo):
            raise _unknown(name)
        try:
            changes[name] = SETTINGS[name].type.normalise(value)
        except ValueError as reason:
            if name.startswith("Redrive"):
                raise InvalidParameterValue.of(name, value, str(reason)) from None
            raise invalid(name, reason) from None
    return changes


def changed(current: Mapping[str, str], changes: Mapping[str, str]) -> dict[str, str]:
    """Apply normalised changes, adjust the encryption attributes, and validate the result."""
    result = {name: value for name, value in {**current, **changes}.items() if value}
    default_reuse = SETTINGS[KMS_REUSE].implied
    if KMS_KEY in result:
        if changes.get(MANAGED_SSE) == "true":
            raise InvalidAttributeName(
                "You can use one type of server-side encryption (SSE) at one time: "
                f"either {KMS_KEY} or {MANAGED_SSE}."
            )
        result[MANAGED_SSE] = "false"
        result.setdefault(KMS_REUSE, default_reuse)
    elif result.get(KMS_REUSE) == default_reuse:
        del result[KMS_REUSE]
    _check_combination(result)
    return result


def _check_combination(attributes: Mapping[str, str]) -> None:
    max_delay_s = int(attributes.get("MaximumDelaySeconds", SQS_MAX_DELAY_S))
    if int(attributes["DelaySeconds"]) > max_delay_s:
        raise invalid("DelaySeconds", f"Must be a whole number from 0 to {max_delay_s}.")
    if "PriorityStarvationSeconds" in attributes and "PriorityLevels" not in attributes:
        raise invalid("PriorityStarvationSeconds", "The queue has no PriorityLevels.")
    if "FifoQueue" not in attributes:
        if "PriorityLevels" in attributes and not attributes.keys().isdisjoint(GROUP_LIMITS):
            raise invalid(
                "PriorityLevels",
                f"Under {' or '.join(GROUP_LIMITS)} the groups take turns, whatever their "
                "messages' priorities. Use a separate queue for urgent messages.",
            )
        return
    if "DeduplicationMode" in attributes:
        raise invalid("DeduplicationMode", "A FIFO queue's messages cannot be replaced.")
    if "GroupMaxInFlight" in attributes:
        raise invalid("GroupMaxInFlight", FIFO_HAS_NO_GROUP_CAP)
    if "PriorityLevels" in attributes:
        raise invalid("PriorityLevels", "A FIFO queue delivers in order, not by priority.")
    if max_delay_s > SQS_MAX_DELAY_S:
        raise invalid("MaximumDelaySeconds", "A FIFO queue's messages cannot be scheduled.")
    if attributes["FifoThroughputLimit"] == "perMessageGroupId" and attributes[SCOPE] == "queue":
        raise invalid("FifoThroughputLimit", f"perMessageGroupId needs {SCOPE}=messageGroup.")


def first_difference(current: Mapping[str, str], given: Mapping[str, str]) -> str | None:
    """Return the name of the first normalised attribute that differs from its current value."""
    for name, value in given.items():
        implied = SETTINGS[name].implied
        if current.get(name, implied) != (value or implied):
            return name
    return None
