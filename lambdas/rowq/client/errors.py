"""What the library raises."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple


class RowqError(Exception):
    """The text says what went wrong and, where that is not plain, what to do next."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        # The service's name for the error, such as "PurgeQueueInProgress", if it gave one.
        self.code = code
        # Whether an attempt whose answer was lost may have done the work all the same.
        self.uncertain = isinstance(self, Unavailable)


class ConfigurationError(RowqError):
    """The settings do not lead to a service, or to credentials for it."""


class Unavailable(RowqError):
    """The service was out of reach, failing or throttling on every attempt. Try again later."""


class Refused(RowqError):
    """The service said no, and would say so again."""


class InvalidRequest(Refused):
    pass


class AccessDenied(Refused):
    pass


class QueueNotFound(Refused):
    pass


class LeaseLost(Refused):
    """The message has been deleted, or its lease ran out and may be another receiver's."""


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
    """What was downloaded is not what was sent."""


class Failure(NamedTuple):
    # Counted from 0, in what the caller passed.
    position: int
    message: Any
    error: RowqError


class BatchError(RowqError):
    """Each message of the call is one of the `succeeded`, in `failures`, or still in `rest`."""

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
# SQS has two spellings of these, and which one arrives depends on a header that may be dropped.
_ALIASES = {
    "NonExistentQueue": "QueueDoesNotExist",
    "QueueAlreadyExists": "QueueNameExists",
    "MissingRequiredParameter": "MissingParameter",
}
# SQS gives a lost lease no code of its own.
_LOST_LEASE = ("not available for visibility timeout change.", "The receipt handle has expired.")


def from_service(code: str, text: str, queue: str | None = None) -> RowqError:
    """The error for a code of the API, whichever transport or batch entry reported it."""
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
