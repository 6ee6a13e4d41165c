"""The errors that only topics have, under the names that SNS gives them."""

from rowq.engine.base.errors import InvalidParameterValue, QueueError


class NotFound(QueueError):
    """The topic or the subscription does not exist."""

    @classmethod
    def topic(cls, name: str) -> "NotFound":
        return cls(f"The topic {name} does not exist.")


class ParameterValueInvalid(QueueError):
    """A message attribute is invalid."""


class SubscriptionLimitExceeded(QueueError):
    pass


class FilterPolicyLimitExceeded(QueueError):
    pass


class TagLimitExceeded(QueueError):
    pass


def invalid_parameter(parameter: str, reason: str) -> InvalidParameterValue:
    return InvalidParameterValue(f"Invalid parameter: {parameter} Reason: {reason}")
