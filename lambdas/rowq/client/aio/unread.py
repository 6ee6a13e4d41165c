"""The messages that `Queue.messages` has leased but not yet yielded."""

import logging
from collections import deque

from rowq.client.aio import runtime
from rowq.client.aio.message import Message
from rowq.client.errors import RowqError

log = logging.getLogger(__name__)


class Unread:
    """Python closes an abandoned generator late, so closing the client also releases these."""

    def __init__(self) -> None:
        self.messages: deque[Message] = deque()
        # The client must not close while the generator is releasing them.
        self._lock = runtime.Lock()

    async def release(self) -> None:
        async with self._lock:
            unread, self.messages = self.messages, deque()
            if not unread:
                return
            queue = unread[0].queue
            try:
                await queue.release_many(unread)
            except RowqError as error:
                # Raising here would hide the error that may have ended the caller's loop.
                log.warning(
                    "Unread messages of %s stay hidden until their leases end: %s",
                    queue.name,
                    error,
                )
