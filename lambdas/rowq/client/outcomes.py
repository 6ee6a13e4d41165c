"""The exceptions with which a handler chooses what happens to its message.

They are not `RowqError`s, so that a handler's `except RowqError` does not swallow them.
"""

from rowq.client import values
from rowq.client.errors import InvalidRequest
from rowq.client.values import When
from rowq.engine import MAX_VISIBILITY_S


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
