"""Whether a shorter retention period would expire any message that a queue holds."""

from collections.abc import Mapping
from contextlib import aclosing

from rowq.engine.core.queue_type import QueueType

RETENTION = "MessageRetentionPeriod"


async def would_expire(queue: QueueType, changes: Mapping[str, str]) -> bool:
    retention_s = int(changes.get(RETENTION, queue.record.retention_s))
    if retention_s >= queue.record.retention_s:
        return False
    cutoff_ms = queue.clock.now_ms() - retention_s * 1000
    async with aclosing(queue.iterate(None)) as entries:
        async for _, message in entries:
            if message and message.content_row.retention_start_ms <= cutoff_ms:
                return True
    return False
