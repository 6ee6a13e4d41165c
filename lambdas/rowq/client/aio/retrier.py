"""Gives back a message whose handler raised an exception."""

import logging
import time

from rowq.client.aio.message import Message
from rowq.client.aio.queue import Queue
from rowq.client.errors import InvalidRequest, LeaseLost, Refused, RowqError
from rowq.client.outcomes import Defer, Reject

# A run of failures reads its queue's visibility timeout only this often.
REREAD_S = 10
# With no delay at all, a message that always fails would keep a worker spinning.
MIN_DELAY_S = 1

log = logging.getLogger("rowq.worker")


class Retrier:
    """Without `delay_s`, a failed message waits for its queue's visibility timeout."""

    def __init__(self, delay_s: int | None, *, fallback_s: int) -> None:
        self._delay_s, self._fallback_s = delay_s, fallback_s
        self._timeouts_s: dict[Queue, int] = {}
        self._reread_at_s: dict[Queue, float] = {}

    async def give_back(self, message: Message, raised: BaseException) -> None:
        delay_s = raised.delay_s if isinstance(raised, Defer) else self._delay_s
        if delay_s is None:
            delay_s = await self._visibility_timeout_s(message.queue)
        try:
            if isinstance(raised, Defer):
                await message.defer(delay_s)
            elif not (isinstance(raised, Reject) and await _try_to_reject(message, raised)):
                await message.release(delay_s, error=raised)
        except LeaseLost:
            raise
        # rowq 0.1.0 lacks ReleaseMessage, and a queue's policy may allow only SQS's own actions.
        except Refused as error:
            log.warning(
                "%s of %s gets a plain retry, which records no error and spends a receive, because "
                "the service refused ReleaseMessage. Upgrade it, or allow that action: %s",
                message.id,
                message.queue.name,
                error,
            )
            await message.extend(delay_s)

    async def _visibility_timeout_s(self, queue: Queue) -> int:
        if self._reread_at_s.get(queue, 0) <= time.monotonic():
            try:
                found = await queue.attributes("VisibilityTimeout")
                self._timeouts_s[queue] = max(MIN_DELAY_S, int(found["VisibilityTimeout"]))
            except RowqError as error:
                log.warning("Cannot read the visibility timeout of %s: %s", queue.name, error)
            self._reread_at_s[queue] = time.monotonic() + REREAD_S
        return self._timeouts_s.get(queue, self._fallback_s)


async def _try_to_reject(message: Message, rejection: Reject) -> bool:
    """Return False if there is no dead-letter queue. The message is then retried, not dropped."""
    try:
        await message.reject(rejection)
    except InvalidRequest as error:
        if error.code != "UnsupportedOperation":
            raise
        log.error("%s will be retried instead: %s", message.id, error)
        return False
    return True
