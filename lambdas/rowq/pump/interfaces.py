"""What a pump stands between."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from rowq.engine import Delivery

log = logging.getLogger(__name__)


class QueueUnavailable(Exception):
    """The queue did not answer, and may do so next time. Any other error stops the pump."""


class Source(Protocol):
    """One queue. A call takes at most ten messages, and logs and skips a stale handle."""

    @property
    def arn(self) -> str: ...

    async def visibility_s(self) -> int: ...

    async def receive(self, limit: int, lease_s: int, *, may_wait: bool) -> list[Delivery]:
        """`may_wait` allows a long poll of a second or two."""

    async def delete(self, handles: Sequence[str], *, filtered: bool = False) -> None:
        """Delete each message only while its handle's lease is its latest.

        `filtered` says that the messages matched no filter, and never reached the function.
        """

    async def change_visibility(
        self, handles: Sequence[str], after_s: int, *, counted: bool
    ) -> None:
        """Unless `counted`, the delivery should cost the messages no receive."""

    def report(self, activity: str, error: Exception) -> None:
        """Record a failure after which the pump goes on. `activity` completes "Could not ..."."""


def log_stale(queue: str, verb: str, codes: Sequence[str]) -> None:
    """Not a failure of rowq's: another receiver has the message, or the function deleted it."""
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
    """The function was not started. It is throttled or, if `lasting`, missing or forbidden."""

    def __init__(self, reason: str, *, permanent: bool = False) -> None:
        super().__init__(reason)
        self.permanent = permanent


class OutcomeUnknown(Exception):
    """The function may still be running."""


# From an event to the function's answer, both in JSON. Raises one of the three errors above.
Function = Callable[[bytes], Awaitable[bytes]]
