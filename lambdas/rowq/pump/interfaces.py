"""The two things that a pump connects, a queue and a function, and the errors that they raise."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from rowq.engine import Delivery, TryAgain
from rowq.store import StoreError

log = logging.getLogger(__name__)

# A call to the queue that raises these may succeed next time. Any other error stops the pump.
UNAVAILABLE = (StoreError, TryAgain)


class Source(Protocol):
    """One queue. A call takes at most ten messages, and logs and skips a stale handle."""

    @property
    def arn(self) -> str: ...

    async def visibility_s(self) -> int: ...

    async def receive(self, limit: int, lease_s: int, *, may_wait: bool) -> list[Delivery]:
        """`may_wait` allows a long poll of a second or two."""

    async def delete(self, handles: Sequence[str], *, filtered: bool = False) -> None:
        """Delete each message, unless it has been received again since.

        `filtered` says that the messages matched no filter, and never reached the function.
        """

    async def change_visibility(
        self, handles: Sequence[str], after_s: int, *, counted: bool
    ) -> None:
        """If `counted` is false, this delivery is not added to the messages' receive counts."""

    def report(self, activity: str, error: Exception) -> None:
        """Record a failure after which the pump goes on. `activity` completes "Could not ..."."""


def log_stale(queue: str, verb: str, codes: Sequence[str]) -> None:
    """Only a warning, because another receiver has the message or the function has deleted it."""
    if codes:
        log.warning(
            "%d messages of %s were not %s, because the pump no longer held them (%s).",
            len(codes),
            queue,
            verb,
            ", ".join(sorted(set(codes))),
        )


class FunctionFailed(Exception):
    """The function ran, and threw or timed out."""


class NotInvoked(Exception):
    """The function did not start. It is throttled or, if `permanent`, missing or forbidden."""

    def __init__(self, reason: str, *, permanent: bool = False) -> None:
        super().__init__(reason)
        self.permanent = permanent


class OutcomeUnknown(Exception):
    """No response arrived, so the function may still be running."""


# Takes an event and returns the response, both as JSON. It may raise the three errors above.
Function = Callable[[bytes], Awaitable[bytes]]
