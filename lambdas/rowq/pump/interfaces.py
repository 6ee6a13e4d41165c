"""The two things that a pump connects, a queue and a function, and the errors that they raise."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

from rowq.engine import Delivery, Release, TryAgain
from rowq.store import StoreError

# A call to the queue that raises these may succeed next time. Any other error stops the pump.
UNAVAILABLE = (StoreError, TryAgain)

Codes = Sequence[str | None]


class Source(Protocol):
    """One queue. A call takes at most ten messages.

    A call that takes handles returns the error code for each, or None where it succeeded.
    """

    @property
    def arn(self) -> str: ...

    async def visibility_s(self) -> int: ...

    async def receive(self, limit: int, lease_s: int, *, may_wait: bool) -> list[Delivery]:
        """`may_wait` allows a long poll of a second or two."""

    async def is_at_cap(self, group_id: str | None) -> bool:
        """Whether a cap on messages in flight holds back the queue, or this group of it."""

    async def delete(self, handles: Sequence[str], *, filtered: bool = False) -> Codes:
        """Delete each message, unless it has been received again since.

        `filtered` says that the messages matched no filter, and never reached the function.
        """

    async def release(self, releases: Sequence[Release]) -> Codes: ...

    async def extend(self, handles: Sequence[str], lease_s: int) -> Codes: ...

    def report(self, activity: str, error: Exception) -> None:
        """Record a failure after which the pump goes on. `activity` completes "Could not ..."."""


class Response(NamedTuple):
    payload: bytes
    # The id under which the function has logged this invocation.
    request_id: str = ""


class NotInvoked(Exception):
    """The function did not start. It is throttled or, if `permanent`, missing or forbidden."""

    def __init__(self, reason: str, *, permanent: bool = False) -> None:
        super().__init__(reason)
        self.permanent = permanent


class OutcomeUnknown(Exception):
    """No response arrived, so the function may still be running."""


# Takes an event and returns the response, both as JSON. It may raise the two errors above, or
# `FunctionFailed`.
Function = Callable[[bytes], Awaitable[Response]]
