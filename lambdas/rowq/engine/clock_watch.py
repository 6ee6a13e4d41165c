"""Noticing that the clock has been set back, after which stored rows may be dated too late."""

from rowq.engine.clock import is_future

REMEMBERED_QUEUES = 100_000
_REQUEST = "request"


class ClockWatch:
    def __init__(self, *, shared: bool) -> None:
        # The clock of a local store may have been set back while the server was stopped.
        self._steps_back = 0 if shared else 1
        self._steps_at_start = self._steps_back
        self._latest_ms = 0
        self._checked: dict[tuple[str, str], int] = {}

    def observe(self, now_ms: int) -> None:
        if is_future(self._latest_ms, now_ms):
            self._steps_back += 1
            self._latest_ms = now_ms
        self._latest_ms = max(self._latest_ms, now_ms)

    def needs_check(self, queue_name: str, checker: str) -> bool:
        """Whether the clock may have gone back since `checker` last looked at the queue's rows."""
        return self._checked.get((queue_name, checker), 0) < self._steps_back

    def should_tell_job(self, queue_name: str) -> bool:
        """True once for each queue after a step back, as the job may run on another clock."""
        if self._steps_back == self._steps_at_start or not self.needs_check(queue_name, _REQUEST):
            return False
        self.mark_checked(queue_name, _REQUEST)
        return True

    def mark_checked(self, queue_name: str, checker: str) -> None:
        if len(self._checked) >= REMEMBERED_QUEUES:
            self._checked.clear()
        self._checked[queue_name, checker] = self._steps_back
