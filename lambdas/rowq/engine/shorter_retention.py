"""Whether a shorter retention period would expire any message that a queue holds."""

from collections.abc import Mapping

from rowq.engine.attributes import SQS_MAX_DELAY_S
from rowq.engine.browsing import MAX_PEEKED
from rowq.engine.contents import SOURCE_ARN
from rowq.engine.engine import Engine
from rowq.engine.errors import QueueDoesNotExist
from rowq.engine.messages import Peeked
from rowq.engine.queue import Queue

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
    if retention_s >= int(queue.attributes[RETENTION]):
        return False
    if (await engine.counts(name)).age_s(engine.clock.now_ms()) >= retention_s:
        return True
    # That age leaves out delayed messages, and is taken from the front of a long queue.
    token = None
    while True:
        messages, token = await engine.peek(name, limit=MAX_PEEKED, token=token)
        cutoff_ms = engine.clock.now_ms() - retention_s * 1000
        starts_ms = (_retained_since_ms(queue, message) for message in messages)
        if any(start_ms is not None and start_ms <= cutoff_ms for start_ms in starts_ms):
            return True
        if token is None:
            return False


def _retained_since_ms(queue: Queue, message: Peeked) -> int | None:
    """None if a peek does not show it, which leaves that message to the queue's oldest age."""
    if not queue.is_fifo and SOURCE_ARN in message.system_attributes:
        return None
    if queue.max_delay_s > SQS_MAX_DELAY_S:
        # A scheduled message's retention starts when it first falls due.
        return None if message.receives else message.due_ms
    return int(message.system_attributes["SentTimestamp"])
