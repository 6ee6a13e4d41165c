"""What a queue's record says about its archive, besides the attribute ArchiveSeconds."""

import json
from typing import NamedTuple, Self

MAX_PURGES = 20


class ArchiveState(NamedTuple):
    # It is part of every key of the archive. Turning the archive on starts a new one, and a purge
    # does not.
    epoch: int = 0
    # When ArchiveSeconds last changed.
    changed_ms: int = 0
    # Messages that left the queue up to this time stay gone, even if the setting is raised.
    expired_ms: int = 0
    # The latest purges, oldest first: the queue's epoch that each one ended, and its time.
    purges: tuple[tuple[int, int], ...] = ()

    @classmethod
    def decode(cls, text: str) -> Self:
        epoch, changed_ms, expired_ms, purges, *_ = json.loads(text)
        return cls(epoch, changed_ms, expired_ms, tuple(map(tuple, purges)))

    def encode(self) -> str:
        return json.dumps(self, separators=(",", ":"))

    def restarted(self, now_ms: int) -> "ArchiveState":
        """An empty archive. The clock keeps epochs rising even after a record has been lost."""
        return ArchiveState(max(self.epoch + 1, now_ms // 1000), now_ms)

    def with_purge(self, queue_epoch: int, now_ms: int) -> Self:
        return self._replace(purges=(*self.purges, (queue_epoch, now_ms))[-MAX_PURGES:])

    def purged_ms(self, queue_epoch: int) -> int | None:
        """When that epoch was purged. For a purge that is no longer listed, a later time."""
        return next((time_ms for epoch, time_ms in self.purges if epoch >= queue_epoch), None)
