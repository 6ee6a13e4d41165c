"""What a handler makes of its message.

`Defer` and `Reject` are not `RowqError`s, so a handler's `except RowqError` does not swallow them.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from types import AsyncGeneratorType, GeneratorType
from typing import Generic, NamedTuple, TypeVar

from rowq.client import values
from rowq.client.errors import InvalidRequest
from rowq.client.values import When
from rowq.engine import MAX_VISIBILITY_S

M = TypeVar("M")

# Each is called with every exception that a handler raises, other than `Defer` and `Reject`. This
# is how the pytest plugin fails a test whose handler failed an assertion.
failure_observers: list[Callable[[BaseException], object]] = []


class Defer(Exception):
    """Deliver the message again after `delay`. This is not a failure, and spends no receive."""

    def __init__(self, delay: When) -> None:
        self.delay_s = values.seconds(delay)
        if not 0 <= self.delay_s <= MAX_VISIBILITY_S:
            raise InvalidRequest(f"A message can be deferred for 0 to {MAX_VISIBILITY_S} seconds.")
        # Lambda reports only an exception's type and text, so the text is the number of seconds.
        super().__init__(self.delay_s)


class Reject(Exception):
    """Move the message to the dead-letter queue now, and record `reason` as its error."""

    def __init__(self, reason: str) -> None:
        self.reason = str(reason)
        super().__init__(self.reason)


class Failed(NamedTuple, Generic[M]):
    message: M
    # What the handler raised, which may be a `Reject`.
    error: BaseException


@dataclass
class Drained(Generic[M]):
    """What `Worker.drain` did. Only failed messages are kept whole, to save memory."""

    # The ids of the messages whose handlers returned.
    handled: list[str] = field(default_factory=list)
    deferred: list[str] = field(default_factory=list)
    failed: list[Failed[M]] = field(default_factory=list)

    def record(self, message: M, message_id: str, raised: BaseException | None) -> None:
        if raised is None:
            self.handled.append(message_id)
        elif isinstance(raised, Defer):
            self.deferred.append(message_id)
        else:
            self.failed.append(Failed(message, raised))


def check_has_run(result: object) -> None:
    """Calling an async function or a generator runs none of its code, so that is no success."""
    if isinstance(result, Awaitable | GeneratorType | AsyncGeneratorType):
        raise TypeError(f"The function did not do its work, but returned {result!r}.")


def report_failure(error: BaseException) -> None:
    if not isinstance(error, Defer | Reject):
        for observer in failure_observers:
            observer(error)
