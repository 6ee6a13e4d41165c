"""The library's exceptions."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple


class RowqError(Exception):
    """The base class. The text says what went wrong and, where useful, what to do next."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        # The service's name for the error, such as "PurgeQueueInProgress", if it gave one.
        self.code = code
        # True if a response was lost, so the request may have taken effect despite this error.
        self.uncertain = isinstance(self, Unavailable)


class ConfigurationError(RowqError):
    """The settings do not identify a service, or valid credentials for it."""


class Unavailable(RowqError):
    """Every attempt failed, was throttled or could not reach the service. Try again later."""


class Refused(RowqError):
    """The service rejected the request. Retrying it unchanged will not help."""


class InvalidRequest(Refused):
    pass


class AccessDenied(Refused):
    pass


class QueueNotFound(Refused):
    pass


class TopicNotFound(Refused):
    """The topic, or one of its subscriptions, does not exist."""


class LeaseLost(Refused):
    """The message has been deleted, or its lease expired and another receiver may have it."""


class MessageNotFound(Refused):
    pass


class MessageInFlight(Refused):
    """A receiver holds the message, so it was not cancelled."""


class ConditionFailed(Refused):
    """The condition of one of the caller's own writes failed, so its transaction did nothing."""

    def __init__(self, message: str, code: str = "", position: int = 0) -> None:
        super().__init__(message, code)
        # Counted from 0, among the transaction's own writes.
        self.position = position


class PayloadDamaged(RowqError):
    """The downloaded payload does not match its checksum."""


class Failure(NamedTuple):
    # The message's index in the iterable that the caller passed.
    position: int
    message: Any
    error: RowqError


class BatchError(RowqError):
    """Some messages failed. `succeeded` is a count, and `rest` has the messages not yet tried."""

    def __init__(self, succeeded: int, failures: Sequence[Failure], rest: Iterator[Any]) -> None:
        position, _, error = failures[0]
        super().__init__(
            f"{len(failures)} of {succeeded + len(failures)} messages tried have failed, "
            f"the first at position {position}: {error}",
            error.code,
        )
        self.succeeded = succeeded
        self.failures = failures
        self.rest = rest
        self.uncertain = any(failure.error.uncertain for failure in failures)

    def __reduce__(self) -> tuple[Any, ...]:
        # Process pools pickle what a task raises, and `rest` cannot leave this process.
        return RowqError, (str(self), self.code), {"uncertain": self.uncertain}


_CHECK_KEY = "Check ROWQ_KEY (id:secret) or `key=`, and that the key has not been revoked."
_KINDS: dict[str, tuple[type[RowqError], str]] = {
    "AccessDenied": (AccessDenied, "`rowq keys list` and `rowq grants` show who may do what."),
    "IncompleteSignature": (AccessDenied, _CHECK_KEY),
    "InvalidClientTokenId": (AccessDenied, f"This endpoint needs a key of its own. {_CHECK_KEY}"),
    "MissingAuthenticationToken": (AccessDenied, _CHECK_KEY),
    "SignatureDoesNotMatch": (AccessDenied, "Check the key's secret, the region and the clock."),
    "QueueDoesNotExist": (QueueNotFound, "Check its name, or create it."),
    "NotFound": (TopicNotFound, ""),
    "MessageNotFound": (MessageNotFound, ""),
    "MessageInFlight": (MessageInFlight, ""),
    "QueueNameExists": (Refused, "Configure that queue instead."),
    "LeaseLost": (LeaseLost, "Nothing was committed or deleted."),
    "QueueDeletedRecently": (Refused, ""),
    "PurgeQueueInProgress": (Refused, ""),
    "InternalFailure": (Unavailable, ""),
    "RequestThrottled": (Unavailable, ""),
    "ServiceUnavailable": (Unavailable, ""),
}
# SQS has two codes for each of these. Which arrives depends on a header that may be dropped.
_ALIASES = {
    "NonExistentQueue": "QueueDoesNotExist",
    "QueueAlreadyExists": "QueueNameExists",
    "MissingRequiredParameter": "MissingParameter",
}
# SQS has no error code for a lost lease, so it is recognized by the end of its message.
_LOST_LEASE = ("not available for visibility timeout change.", "The receipt handle has expired.")


def from_service(code: str, text: str, queue: str | None = None) -> RowqError:
    """Build the exception for an API error code, from any transport or batch entry."""
    code = code.removeprefix("AWS.SimpleQueueService.").removesuffix("Exception")
    code = _ALIASES.get(code, code)
    kind, advice = _KINDS.get(code, (InvalidRequest, ""))
    if code == "MessageNotInflight" or text.endswith(_LOST_LEASE):
        kind, text = LeaseLost, "The message is gone, or its lease ran out before this call."
    elif kind is QueueNotFound and queue:
        text = f"The queue {queue} does not exist."
    if text and advice:
        text = text.removesuffix(".") + ". "
    return kind(text + advice or code, code)
