"""When a call to the store may block the event loop.

Handing a call to a thread and back takes as much processor time as all the rest of a request.
"""

import asyncio
import time

from rowq.store.dynamodb import LONGEST_CALL_S


class Solitude:
    """For a loop that serves one invocation at a time, and that nothing else gives work to."""

    def __init__(self) -> None:
        self._until_s = 0.0

    def lasts_for(self, left_ms: float) -> None:
        """A blocking call cannot be cut short, so none is made near the request's deadline."""
        self._until_s = time.monotonic() + left_ms / 1000 - LONGEST_CALL_S

    def holds(self) -> bool:
        return time.monotonic() < self._until_s and len(asyncio.all_tasks()) == 1
