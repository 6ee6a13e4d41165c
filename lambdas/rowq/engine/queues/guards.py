"""The condition for a write to a queue's record. `timeline/guards.py` has the others."""

from rowq.engine.model.queue import REVISION, Queue
from rowq.store import Absent, Condition, Equals


def record_is_unchanged(queue: Queue | None) -> Condition:
    """Without it, one of two concurrent changes to a queue would undo the other."""
    return Equals(REVISION, queue.revision) if queue else Absent(REVISION)
