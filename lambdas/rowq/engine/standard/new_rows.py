"""Packing a batch into rows. Messages share a row if they have the same lane and due time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from rowq.engine.base.batches import chunks_of_ten, split
from rowq.engine.base.clock import due_after
from rowq.engine.core.stored_message import PendingMessage
from rowq.engine.fairness.backlogs import tenant_attribute
from rowq.engine.fairness.placement import tenant_of
from rowq.engine.fairness.tenant_lanes import Arrival, TenantLanes
from rowq.engine.model.attribute_table import SQS_MAX_DELAY_S
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.model.validation import priority_of
from rowq.engine.timeline.bodies import Bodies
from rowq.engine.timeline.rows import RETENTION_START, SENDER, SENT, VERSION
from rowq.store import EXPIRES, Key, Put


class RowHeading(NamedTuple):
    """What the messages of one row have in common."""

    level: int
    # A message that can be replaced has a row to itself, which is then simply deleted.
    replaceable_id: str | None
    sender: str
    delay_s: int
    sent_ms: int
    retention_start_ms: int

    @classmethod
    def of(cls, queue: Queue, message: PendingMessage) -> Self:
        level = 0
        if queue.priority_levels:
            # A moved message may come from a queue with more levels.
            level = min(priority_of(message.content.attributes) or 0, queue.priority_levels - 1)
        return cls(
            level,
            message.deduplication_id if queue.replaces_duplicates else None,
            message.sender,
            message.delay_s,
            message.sent_ms,
            message.retention_start_ms,
        )


def tenants_of(messages: Sequence[PendingMessage]) -> list[str]:
    return [tenant_of(message.group_id) for message in messages]


async def split_into_rows(
    queue: Queue, messages: Sequence[PendingMessage], lanes: TenantLanes
) -> list[Sequence[int]]:
    """For each row, the indexes of its messages."""
    headings, sets = [RowHeading.of(queue, message) for message in messages], [0] * len(messages)
    if queue.has_tenants:
        arrivals = [
            Arrival(heading.level, tenant, heading.delay_s)
            for heading, tenant in zip(headings, tenants_of(messages), strict=True)
        ]
        sets = await lanes.sets_for(queue, arrivals)
    alike = split(zip(headings, sets, strict=True), lambda each: each)
    return [row for indexes in alike for row in chunks_of_ten(indexes)]


async def new_row(
    queue: Queue,
    messages: Sequence[PendingMessage],
    now_ms: int,
    key_for: Callable[[int], Key],
    bodies: Bodies,
) -> Put:
    """Store the bodies that will not fit in the row, and return the write of the row itself.

    `key_for` makes a new key for a due time.
    """
    *_, sender, delay_s, sent_ms, start_ms = RowHeading.of(queue, messages[0])
    due_ms, sent_ms = due_after(now_ms, delay_s), sent_ms or now_ms
    key = key_for(due_ms)
    is_scheduled = delay_s and queue.max_delay_s > SQS_MAX_DELAY_S
    start_ms = due_ms if is_scheduled else start_ms or sent_ms
    expires_s = start_ms // 1000 + LIFETIME_S
    labels = tenant_attribute(tenants_of(messages)) if queue.has_tenants else {}
    label_bytes = sum(len(name) + len(value) for name, value in labels.items())
    contents = await bodies.store(
        key,
        [message.content.pack() for message in messages],
        room_bytes=bodies.room_in_row(key, len(messages), sender) - label_bytes,
        expires_s=expires_s,
    )
    item = {**contents, **labels, VERSION: 0, SENT: sent_ms, SENDER: sender, EXPIRES: expires_s}
    return Put(key, item if start_ms == sent_ms else {**item, RETENTION_START: start_ms})
