"""What this process has written or left behind, and that the erasure job should look at.

It is kept only for a store that is not shared. There it spares the job a look at everything, and
tells it exactly which bodies are still waiting for their rows.
"""

from collections.abc import Iterator
from contextlib import contextmanager

# Beyond this many, the job looks at everything instead.
MAX_LEFTOVERS = 200_000


class ErasureCandidates:
    def __init__(self, *, shared: bool) -> None:
        self._is_kept = not shared
        self._serial = 0
        self._writers: set[int] = set()
        self._blobs: dict[str, int] = {}
        self._groups: set[tuple[str, str]] = set()
        # An earlier process may have left anything.
        self.is_complete = False

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Wrap an operation that may store a body, until it has stored the row or given up."""
        serial = self._serial = self._serial + 1
        self._writers.add(serial)
        try:
            yield
        finally:
            self._writers.remove(serial)

    def add_blob(self, name: str) -> None:
        if self._is_kept:
            if len(self._blobs) >= MAX_LEFTOVERS:
                self.take_blobs()
                self.is_complete = False
            self._blobs[name] = self._serial

    def remove_blob(self, name: str) -> None:
        self._blobs.pop(name, None)

    def is_being_written(self, name: str) -> bool:
        """Whether the operation that stored the blob may still be under way."""
        return self._blobs.get(name, 0) >= min(self._writers, default=self._serial + 1)

    def take_blobs(self) -> list[str]:
        oldest = min(self._writers, default=self._serial + 1)
        settled = [name for name, serial in self._blobs.items() if serial < oldest]
        for name in settled:
            del self._blobs[name]
        return settled

    def add_group(self, queue_name: str, group: str) -> None:
        if self._is_kept:
            if len(self._groups) >= MAX_LEFTOVERS:
                self._groups.clear()
                self.is_complete = False
            self._groups.add((queue_name, group))

    def take_groups(self) -> list[tuple[str, str]]:
        groups, self._groups = sorted(self._groups), set()
        return groups
