"""`DeduplicationMode=replace`: a send takes the place of the waiting message that has its id.

For each deduplication id, an item names the latest message that was sent with it. One transaction
removes that message, stores the new one and updates the item.
"""

from collections.abc import Sequence
from typing import NamedTuple

from rowq.engine.archive.writer import archive_arrivals, record_endings
from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.events import EventType
from rowq.engine.model.messages import Sent
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.operations.payload_references import record_send
from rowq.engine.timeline import guards
from rowq.engine.timeline.guards import LATEST_MESSAGE
from rowq.store import EXPIRES, Key, Put, Table


class _Latest(NamedTuple):
    stored_id: str | None = None
    # None if it is gone, or has been delivered.
    waiting: StoredMessage | None = None


async def append_replacing(
    transaction: Transaction, queue: QueueType, messages: Sequence[PendingMessage]
) -> list[Sent]:
    """The messages' ids are distinct."""
    earlier = await gather_all([_read_latest(queue, each.deduplication_id) for each in messages])
    replaced = [each.waiting for each in earlier if each.waiting]
    await queue.remove(transaction, replaced, ends_turn=False)
    await record_endings(transaction, queue, EventType.CANCELLED, replaced)
    results = await queue.append(transaction, messages)
    await archive_arrivals(transaction, queue, messages, results)
    await record_send(transaction, queue, messages, results)
    now_s = queue.clock.now_ms() // 1000
    for message, (stored_id, waiting), sent in zip(messages, earlier, results, strict=True):
        if message.deduplication_id:
            key = _key(queue.record, message.deduplication_id)
            item = {LATEST_MESSAGE: sent.message_id, EXPIRES: now_s + message.delay_s + LIFETIME_S}
            transaction.write(Put(key, item, guards.no_replacement_since(stored_id)))
            sent.replaced_id = stored_id if waiting else None
    return results


async def _read_latest(queue: QueueType, deduplication_id: str | None) -> _Latest:
    item = await queue.store.get(_key(queue.record, deduplication_id)) if deduplication_id else None
    if item is None:
        return _Latest()
    message = await queue.find(item[LATEST_MESSAGE])
    return _Latest(item[LATEST_MESSAGE], message if message and _is_waiting(message) else None)


def _is_waiting(message: StoredMessage) -> bool:
    """A message that awaits a retry stays, because its consumer may have done part of its work."""
    return message.lease is None


def _key(queue: Queue, deduplication_id: str) -> Key:
    return Key(Table.DEDUP, f"{queue.prefix} {deduplication_id}", "latest")
