"""One failed delivery of a message, and the limits on what is kept of it."""

from enum import StrEnum
from typing import NamedTuple

from rowq.engine.model.causes import PYTHON_TRACEBACK, cause_of

MAX_FAILURES = 10
MAX_ERROR_BYTES = 4096

LEASE_EXPIRED_ERROR = "The lease ran out before the message was deleted."
UNEXPLAINED_ERROR = "The consumer gave no reason."

_OMISSION = b"\n  ..."


class FailureType(StrEnum):
    RETRY = "RETRY"
    REJECT = "REJECT"
    LEASE_EXPIRED = "LEASE_EXPIRED"


class FailedDelivery(NamedTuple):
    time_ms: int
    # The message's receive count at that delivery.
    receives: int
    error: str
    type: FailureType

    @property
    def cause(self) -> str:
        return cause_of(self.error)


def cut_error(text: str) -> str:
    """At most `MAX_ERROR_BYTES` of UTF-8, in whole characters."""
    data = text.encode(errors="replace")
    if len(data) > MAX_ERROR_BYTES and text.startswith(PYTHON_TRACEBACK):
        # Python names the exception last, so the frames in the middle are dropped instead.
        start = data[: MAX_ERROR_BYTES // 4] + _OMISSION
        data = start + data[len(start) - MAX_ERROR_BYTES :]
    return data[:MAX_ERROR_BYTES].decode(errors="ignore")
