"""Whether a shorter retention period would expire any message that a queue holds."""

from collections.abc import Mapping

from rowq.engine.base.errors import QueueDoesNotExist
from rowq.engine.engine import Engine

RETENTION = "MessageRetentionPeriod"


async def would_expire(engine: Engine, name: str, changes: Mapping[str, str]) -> bool:
    """`changes` are valid attributes. Messages are read only if they shorten the retention."""
    if RETENTION not in changes:
        return False
    try:
        queue = await engine.queue(name)
    except QueueDoesNotExist:
        return False
    retention_s = int(changes[RETENTION])
    return retention_s < queue.retention_s and await engine.holds_older_than(name, retention_s)
