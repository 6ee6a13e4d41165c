"""Reporting failures that no caller sees, such as those of clean-up and of background jobs."""

import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from rowq.engine.base.concurrency import Failure, capture_error
from rowq.store import ConditionFailed, Conflict

T = TypeVar("T")

log = logging.getLogger(__name__)


class BackgroundErrors:
    def __init__(self, on_error: Callable[[], None] | None = None) -> None:
        """`on_error` is called for each failure, to count it in a metric."""
        self.total = 0
        self._on_error = on_error

    def report(self, queue_name: str | None, activity: str, error: BaseException) -> None:
        """`activity` completes the sentence "Could not ...". A lost race is not a failure."""
        if isinstance(error, ConditionFailed | Conflict):
            return
        self.total += 1
        log.error(
            "Could not %s%s: %r",
            activity,
            f" (queue {queue_name})" if queue_name else "",
            error,
            extra={"queue": queue_name, "activity": activity},
            exc_info=None if isinstance(error, Failure) else error,
        )
        if self._on_error:
            self._on_error()

    async def attempt(self, queue_name: str, activity: str, call: Awaitable[T]) -> T | Failure:
        """Run a call that must not fail its caller. A failure is reported and returned."""
        result = await capture_error(call)
        if isinstance(result, Failure):
            self.report(queue_name, activity, result)
        return result
