"""Sending to a standard queue: one put for the messages that share a lane and a due time."""

import zlib
from collections.abc import Sequence
from functools import partial

from rowq.engine import standard
from rowq.engine.base.batches import chunks_of_ten, map_groups, split
from rowq.engine.base.clock import due_after
from rowq.engine.core.context import EngineContext
from rowq.engine.core.stored_message import PendingMessage
from rowq.engine.core.transaction import Transaction, atomically
from rowq.engine.model import ids
from rowq.engine.model.attributes import SQS_MAX_DELAY_S
from rowq.engine.model.messages import Sent
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.model.validation import priority_of
from rowq.engine.operations import deduplicate
from rowq.engine.operations.payload_references import payload_of
from rowq.engine.timeline.counters import Change
from rowq.engine.timeline.rows import RETENTION_START, SENDER, SENT, VERSION, row_key
from rowq.store import EXPIRES, Put


async def send(
    context: EngineContext, queue: Queue, pending_messages: Sequence[PendingMessage]
) -> list[Sent]:
    if deduplicate.any_has_id(pending_messages) or any(map(payload_of, pending_messages)):
        await context.lanes.spread(queue)
        post = partial(
            deduplicate.post, queue_type=standard, queue=queue, pending_messages=pending_messages
        )
        return await atomically(context, post)
    if queue.lanes.growing:
        await context.lanes.spread(queue)
    return await map_groups(
        pending_messages, _rows(queue, pending_messages), partial(_send_row, context, queue)
    )


async def _send_row(
    context: EngineContext, queue: Queue, pending_messages: Sequence[PendingMessage]
) -> list[Sent]:
    async def attempt() -> str:
        """Under a fresh id, and in a lane picked afresh."""
        put = await _compose(context, queue, pending_messages)
        await context.timeline.add(put.key, put.item)
        return put.key.sort

    row_id = await context.store.repeat(attempt, lambda: context.lanes.grow(queue))
    await context.lanes.confirm(queue, ids.lane_of(row_id))
    return _sent(row_id, len(pending_messages))


async def append(
    transaction: Transaction, queue: Queue, pending_messages: Sequence[PendingMessage]
) -> list[Sent]:
    async def append_row(share: Sequence[PendingMessage]) -> list[Sent]:
        put = await _compose(transaction.context, queue, share)
        transaction.writes.append(put)
        transaction.changes.append(Change(put.key, None, put.item))
        transaction.lanes.append((queue, ids.lane_of(put.key.sort)))
        return _sent(put.key.sort, len(share))

    return await map_groups(pending_messages, _rows(queue, pending_messages), append_row)


async def lane_of(context: EngineContext, queue: Queue, message_id: str) -> int:
    return ids.lane_of(ids.row_and_slot(message_id)[0])


def _sent(row_id: str, messages: int) -> list[Sent]:
    return [Sent(ids.message_id(row_id, slot)) for slot in range(messages)]


def _rows(queue: Queue, pending_messages: Sequence[PendingMessage]) -> Sequence[Sequence[int]]:
    if len(pending_messages) == 1:
        return [[0]]
    return [
        row
        for share in split(pending_messages, partial(_heading, queue))
        for row in chunks_of_ten(share)
    ]


def _heading(queue: Queue, pending: PendingMessage) -> tuple[int, int, str, int, int, int]:
    """What the messages of one row have in common."""
    level = tenant = 0
    if queue.priority_levels:
        # A moved message may come from a queue with more levels.
        level = min(priority_of(pending.content.attributes) or 0, queue.priority_levels - 1)
    if queue.lanes.tenants > 1:
        tenant = zlib.crc32(pending.group_id.encode()) % queue.lanes.tenants
    return (
        level,
        tenant,
        pending.sender,
        pending.delay_s,
        pending.sent_ms,
        pending.retention_start_ms,
    )


async def _compose(
    context: EngineContext, queue: Queue, pending_messages: Sequence[PendingMessage]
) -> Put:
    """Store the bodies that will not fit in the row, and return the put of the row."""
    level, tenant, sender, delay_s, sent_ms, retention_start_ms = _heading(
        queue, pending_messages[0]
    )
    lane = context.lanes.pick(queue, level=level, tenant=tenant)
    now_ms = context.clock.now_ms()
    due_ms = due_after(now_ms, delay_s)
    key = row_key(queue, context.ids.new(now_ms, due_ms=due_ms, lane=lane))
    sent_ms = sent_ms or now_ms
    scheduled = delay_s and queue.max_delay_s > SQS_MAX_DELAY_S
    retention_start_ms = due_ms if scheduled else retention_start_ms or sent_ms
    expires_s = retention_start_ms // 1000 + LIFETIME_S
    contents = await context.bodies.keep(
        key,
        [pending.content.pack() for pending in pending_messages],
        room_bytes=context.bodies.room_in_row(key, len(pending_messages), sender),
        expires_s=expires_s,
    )
    item = {**contents, VERSION: 0, SENT: sent_ms, SENDER: sender, EXPIRES: expires_s}
    return Put(
        key,
        item if retention_start_ms == sent_ms else {**item, RETENTION_START: retention_start_ms},
    )
