"""The protocol's own errors, and the code, status and message that a client sees for any error."""

import re
from typing import NamedTuple

from rowq.access import AccessError
from rowq.engine import QueueError, TryAgain
from rowq.store import DiskFull, NewerFormat, StoreError, Throttled
from rowq.store.clock_check import WrongClock

MAX_MESSAGE_CHARACTERS = 1_000


class UnknownOperation(QueueError):
    def __init__(self) -> None:
        super().__init__("The request names no action.")


class InvalidAction(QueueError):
    def __init__(self, action: str) -> None:
        super().__init__(f"The action {action} is not valid for this endpoint.")


class InvalidAddress(QueueError):
    pass


class SerializationException(QueueError):
    pass


class MalformedQueryString(QueueError):
    pass


class ResourceNotFound(QueueError):
    pass


class OverLimit(QueueError):
    pass


class EmptyBatchRequest(QueueError):
    pass


class TooManyEntriesInBatchRequest(QueueError):
    pass


class BatchEntryIdsNotDistinct(QueueError):
    pass


class InvalidBatchEntryId(QueueError):
    pass


# An error's code is the name of its class and its status is 400, unless it is listed below.
_JSON_TYPES = {
    "InvalidParameterValue": "InvalidParameterValueException",
    "MissingParameter": "MissingRequiredParameterException",
    "AccessDenied": "AccessDeniedException",
    "UnknownOperation": "UnknownOperationException",
}
_QUERY_CODES = {
    "QueueDoesNotExist": "AWS.SimpleQueueService.NonExistentQueue",
    "QueueNameExists": "QueueAlreadyExists",
} | {
    name: f"AWS.SimpleQueueService.{name}"
    for name in (
        "BatchEntryIdsNotDistinct",
        "BatchRequestTooLong",
        "EmptyBatchRequest",
        "InvalidBatchEntryId",
        "MessageNotInflight",
        "PurgeQueueInProgress",
        "QueueDeletedRecently",
        "TooManyEntriesInBatchRequest",
        "UnsupportedOperation",
    )
}
_STATUSES = {
    "AccessDenied": 403,
    "InvalidClientTokenId": 403,
    "MissingAuthenticationToken": 403,
    "OverLimit": 403,
    "PurgeQueueInProgress": 403,
    "RequestThrottled": 403,
    "SignatureDoesNotMatch": 403,
    "FilterPolicyLimitExceeded": 403,
    "SubscriptionLimitExceeded": 403,
    "InvalidAddress": 404,
    "NotFound": 404,
    "ResourceNotFound": 404,
    "ReceiptHandleIsInvalid": 404,
    "ResourceNotFoundException": 404,
    "UnknownOperation": 404,
    "RequestEntityTooLarge": 413,
    "InternalFailure": 500,
    "ServiceUnavailable": 503,
}

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Failure(NamedTuple):
    """An error as it is reported to the client."""

    name: str
    message: str

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        """The text of an internal error is not passed on, because it may name tables and roles."""
        match error:
            case QueueError() | AccessError():
                return cls(type(error).__name__, _sanitized(str(error)))
            case Throttled():
                return cls("RequestThrottled", "The queue's storage is throttling. Try again.")
            case NewerFormat() | DiskFull() | WrongClock():
                return cls("ServiceUnavailable", _sanitized(str(error)))
            case StoreError():
                return cls("ServiceUnavailable", "The queue's storage failed. Try again.")
            case TryAgain():
                return cls(
                    "ServiceUnavailable", "The request reached a limit on its work. Try again."
                )
        return cls("InternalFailure", "The request failed because of a fault in the server.")

    @property
    def json_type(self) -> str:
        return _JSON_TYPES.get(self.name, self.name)

    @property
    def query_code(self) -> str:
        return _QUERY_CODES.get(self.name, self.name)

    @property
    def status(self) -> int:
        return _STATUSES.get(self.name, 400)

    @property
    def fault(self) -> str:
        return "Sender" if self.status < 500 else "Receiver"


def _sanitized(message: str) -> str:
    """Shorten and escape a message, which may quote any text that the caller sent."""
    if len(message) > MAX_MESSAGE_CHARACTERS:
        half = MAX_MESSAGE_CHARACTERS // 2
        message = f"{message[:half]}...{message[-half:]}"
    return representable_in_xml(message)


def representable_in_xml(text: str) -> str:
    """XML has no way to write these characters, so each is shown as its `\\u` escape."""
    return _NOT_IN_XML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
