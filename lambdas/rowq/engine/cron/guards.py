"""The condition for a write to a cron job's record."""

from rowq.store import Absent, Condition, Equals

REVISION = "r"


def job_is_unchanged(revision: str | None) -> Condition:
    """Without it, two schedulers would both send an occurrence, or one would send it for a job
    that had been changed or deleted since it read the record."""
    return Equals(REVISION, revision) if revision else Absent(REVISION)
