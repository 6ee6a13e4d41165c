"""The engine's errors, under the names that SQS gives them."""


class QueueError(Exception):
    """A request was rejected and changed nothing. The text is for the caller."""


class QueueDoesNotExist(QueueError):
    def __init__(self) -> None:
        super().__init__("The specified queue does not exist.")


class QueueNameExists(QueueError):
    pass


class QueueDeletedRecently(QueueError):
    pass


class PurgeQueueInProgress(QueueError):
    pass


class InvalidParameterValue(QueueError):
    @classmethod
    def of(cls, parameter: str, value: object, reason: str) -> "InvalidParameterValue":
        return cls(f"Value {value} for parameter {parameter} is invalid. Reason: {reason}")


class MissingParameter(QueueError):
    def __init__(self, parameter: str) -> None:
        super().__init__(f"The request must contain the parameter {parameter}.")


class InvalidAttributeName(QueueError):
    pass


class InvalidAttributeValue(QueueError):
    pass


class InvalidMessageContents(QueueError):
    pass


class ReceiptHandleIsInvalid(QueueError):
    def __init__(self, handle: str) -> None:
        super().__init__(f'The input receipt handle "{handle}" is not a valid receipt handle.')


class BatchRequestTooLong(QueueError):
    pass


class UnsupportedOperation(QueueError):
    pass


class ResourceNotFoundException(QueueError):
    pass


class MessageNotFound(QueueError):
    def __init__(self, explanation: str = "") -> None:
        super().__init__(f"The queue holds no message with that id. {explanation}".rstrip())


class MessageInFlight(QueueError):
    def __init__(self) -> None:
        super().__init__("The message is in flight, so it was not cancelled.")


class LeaseLost(QueueError):
    def __init__(self) -> None:
        super().__init__("The message has been deleted, or received again, since this delivery.")


class OwnWriteRefused(QueueError):
    """The condition of one of the caller's own writes failed, and with it the transaction."""

    def __init__(self, index: int) -> None:
        super().__init__(f"The condition of write {index} failed. Nothing was committed.")
        self.index = index


class TryAgain(Exception):
    """The call reached a limit on its work before it could give a true result. Retry it."""
