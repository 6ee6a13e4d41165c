"""Choosing a webhook's concurrency and pauses, from the results of its last requests."""

import math
from dataclasses import replace
from enum import Enum, auto

from rowq.webhooks import Health

# After this many failures in a row, requests are made one at a time with a pause between them.
FAILURES_BEFORE_PAUSING = 5
MIN_PAUSE_MS = 1_000
MAX_PAUSE_MS = 60_000
# A run of bad messages must not keep the good ones behind it waiting for long. So after an error
# that may be about one message, the pause is only this long for each failure in the run.
PAUSE_PER_ERROR_MS = 10
# A Retry-After may be about one message, so the others wait for no longer than this.
MAX_ASKED_PAUSE_MS = 300_000


class Trouble(Enum):
    # The endpoint asked for fewer requests.
    OVERLOADED = auto()
    # The endpoint did not respond, or gave a status that it would give for any message.
    DOWN = auto()
    # The endpoint returned an error, which may be the fault of that one message.
    ERROR = auto()


class Pacing:
    """Halves the concurrency at each overload and raises it with each success, as TCP does."""

    def __init__(self, health: Health, max_calls: int) -> None:
        self.health = replace(health)
        # Counts the slow-downs. Requests that started before the last one do not cause another.
        self.round = 0
        self._max_calls = max_calls
        self._calls = 1.0 if health.pause_ms else float(max_calls)
        # The concurrency doubles with each round trip up to here, and then grows by one.
        self._safe_calls = math.inf

    @property
    def calls(self) -> int:
        return int(self._calls)

    def succeeded(self, now_ms: int) -> None:
        self.health.succeeded_ms, self.health.failures, self.health.pause_ms = now_ms, 0, 0
        step = 1 if self._calls < self._safe_calls else 1 / self._calls
        self._calls = min(self._calls + step, self._max_calls)

    def failed(
        self, now_ms: int, trouble: Trouble, *, round_at_start: int, running: int, asked_s: int
    ) -> None:
        """`running` counts the requests in progress, and `asked_s` is any Retry-After."""
        health = self.health
        health.failed_ms, health.failures = now_ms, health.failures + 1
        if asked_s:
            self.pause_until(now_ms + min(asked_s * 1000, MAX_ASKED_PAUSE_MS))
        is_failing = health.failures >= FAILURES_BEFORE_PAUSING
        if round_at_start != self.round or not (is_failing or trouble is Trouble.OVERLOADED):
            return
        self.round += 1
        if trouble is Trouble.OVERLOADED:
            self._calls = self._safe_calls = max(1, min(self._calls, running) / 2)
        else:
            self._calls, self._safe_calls = 1, math.inf
        is_error = trouble is Trouble.ERROR
        pause_ms = health.failures * PAUSE_PER_ERROR_MS if is_error else 2 * health.pause_ms
        health.pause_ms = min(max(pause_ms, MIN_PAUSE_MS), MAX_PAUSE_MS)
        if not asked_s:
            self.pause_until(now_ms + health.pause_ms)

    def pause_until(self, until_ms: int) -> None:
        self.health.paused_until_ms = max(self.health.paused_until_ms, until_ms)
