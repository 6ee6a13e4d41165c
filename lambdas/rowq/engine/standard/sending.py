"""Sending to a standard queue: one put for the messages that share a lane and a due time."""

import zlib
from collections.abc import Sequence
from functools import partial

from rowq.engine import deduplication, ids, standard
from rowq.engine.attributes import SQS_MAX_DELAY_S
from rowq.engine.batches import by_share, in_tens, split
from rowq.engine.clock import due_after
from rowq.engine.messages import Sent
from rowq.engine.parts import Parts
from rowq.engine.payload_references import payload_of
from rowq.engine.queue import LIFETIME_S, Queue
from rowq.engine.stored import Letter
from rowq.engine.timeline.counters import Change
from rowq.engine.timeline.rows import AGED, SENDER, SENT, VERSION, row_key
from rowq.engine.transactions import Transaction, atomically
from rowq.engine.validation import priority_of
from rowq.store import EXPIRES, Put


async def send(parts: Parts, queue: Queue, letters: Sequence[Letter]) -> list[Sent]:
    if deduplication.any_has_id(letters) or any(map(payload_of, letters)):
        await parts.lanes.spread(queue)
        post = partial(deduplication.post, kind=standard, queue=queue, letters=letters)
        return await atomically(parts, post)
    if queue.lanes.growing:
        await parts.lanes.spread(queue)
    return await by_share(letters, _rows(queue, letters), partial(_send_row, parts, queue))


async def _send_row(parts: Parts, queue: Queue, letters: Sequence[Letter]) -> list[Sent]:
    async def attempt() -> str:
        """Under a fresh id, and in a lane picked afresh."""
        put = await _compose(parts, queue, letters)
        await parts.timeline.add(put.key, put.item)
        return put.key.sort

    row_id = await parts.store.repeat(attempt, lambda: parts.lanes.grow(queue))
    await parts.lanes.confirm(queue, ids.lane_of(row_id))
    return _sent(row_id, len(letters))


async def append(transaction: Transaction, queue: Queue, letters: Sequence[Letter]) -> list[Sent]:
    async def append_row(share: Sequence[Letter]) -> list[Sent]:
        put = await _compose(transaction.parts, queue, share)
        transaction.writes.append(put)
        transaction.changes.append(Change(put.key, None, put.item))
        transaction.lanes.append((queue, ids.lane_of(put.key.sort)))
        return _sent(put.key.sort, len(share))

    return await by_share(letters, _rows(queue, letters), append_row)


async def lane_of(parts: Parts, queue: Queue, message_id: str) -> int:
    return ids.lane_of(ids.row_and_slot(message_id)[0])


def _sent(row_id: str, messages: int) -> list[Sent]:
    return [Sent(ids.message_id(row_id, slot)) for slot in range(messages)]


def _rows(queue: Queue, letters: Sequence[Letter]) -> Sequence[Sequence[int]]:
    if len(letters) == 1:
        return [[0]]
    return [row for share in split(letters, partial(_heading, queue)) for row in in_tens(share)]


def _heading(queue: Queue, letter: Letter) -> tuple[int, int, str, int, int, int]:
    """What the messages of one row have in common."""
    level = tenant = 0
    if queue.priority_levels:
        # A moved message may come from a queue with more levels.
        level = min(priority_of(letter.content.attributes) or 0, queue.priority_levels - 1)
    if queue.lanes.tenants > 1:
        tenant = zlib.crc32(letter.group_id.encode()) % queue.lanes.tenants
    return level, tenant, letter.sender, letter.delay_s, letter.sent_ms, letter.aged_ms


async def _compose(parts: Parts, queue: Queue, letters: Sequence[Letter]) -> Put:
    """Store the bodies that will not fit in the row, and return the put of the row."""
    level, tenant, sender, delay_s, sent_ms, aged_ms = _heading(queue, letters[0])
    lane = parts.lanes.pick(queue, level=level, tenant=tenant)
    now_ms = parts.clock.now_ms()
    due_ms = due_after(now_ms, delay_s)
    key = row_key(queue, parts.ids.new(now_ms, due_ms=due_ms, lane=lane))
    sent_ms = sent_ms or now_ms
    scheduled = delay_s and queue.max_delay_s > SQS_MAX_DELAY_S
    aged_ms = due_ms if scheduled else aged_ms or sent_ms
    expires_s = aged_ms // 1000 + LIFETIME_S
    contents = await parts.bodies.keep(
        key,
        [letter.content.pack() for letter in letters],
        room_bytes=parts.bodies.room_in_row(key, len(letters), sender),
        expires_s=expires_s,
    )
    item = {**contents, VERSION: 0, SENT: sent_ms, SENDER: sender, EXPIRES: expires_s}
    return Put(key, item if aged_ms == sent_ms else {**item, AGED: aged_ms})
