"""What this process has written or left behind, and that the erasure job should look at.

It is kept only for a store that is not shared. There it spares the job a look at everything, and
tells it exactly which bodies are still waiting for their rows.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rowq.engine.model.ids import message_id
from rowq.engine.model.lease import has_reports
from rowq.engine.timeline.counters import Change
from rowq.engine.timeline.rows import LEASE, VERSION, queue_name_of, row_id_of

# Beyond this many, the job looks at everything instead.
MAX_LEFTOVERS = 200_000


class ErasureCandidates:
    def __init__(self, *, shared: bool) -> None:
        self._is_kept = not shared
        self._serial = 0
        self._writers: set[int] = set()
        self._blobs: dict[str, int] = {}
        self._groups: set[tuple[str, str]] = set()
        self._reports: set[tuple[str, str]] = set()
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

    def add_reports(self, queue_name: str, stored_id: str) -> None:
        """Note a message that has failure reports, and may be gone."""
        if self._is_kept:
            if len(self._reports) >= MAX_LEFTOVERS:
                self._reports.clear()
                self.is_complete = False
            self._reports.add((queue_name, stored_id))

    def note_changes(self, changes: Iterable[Change]) -> None:
        """Note the messages with failure reports that these changes take out of their rows."""
        for key, before, after in changes if self._is_kept else ():
            # A row has a report only after a lease and a release, which are two versions.
            if before and before.get(VERSION, 0) >= 2:
                for slot, name in enumerate(LEASE):
                    if name in before and name not in (after or ()) and has_reports(before[name]):
                        self.add_reports(queue_name_of(key), message_id(row_id_of(key), slot))

    def take_reports(self) -> list[tuple[str, str]]:
        reports, self._reports = sorted(self._reports), set()
        return reports
