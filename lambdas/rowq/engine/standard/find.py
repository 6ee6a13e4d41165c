"""Finding the messages of a standard queue, without touching them."""

from collections.abc import AsyncGenerator

from rowq.engine.core.context import EngineContext
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.model import ids
from rowq.engine.model.lease import Lease
from rowq.engine.model.queue import Queue
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.timeline.counts import Counts
from rowq.engine.timeline.rows import Row, row_key
from rowq.store import Item, Key


def parse(queue: Queue, key: Key, item: Item) -> Row:
    return Row(key, item)


def found_in(row: Row, slot: int) -> StoredMessage:
    held = row.lease(slot)
    lease = Lease.decode(held) if held else None
    own_id = ids.message_id(row.identity, slot)
    return StoredMessage(own_id, row, row, slot, row.sent_ms, row.until_ms(slot), lease)


async def find(context: EngineContext, queue: Queue, own_id: str) -> StoredMessage | None:
    return await _at(context, queue, *ids.row_and_slot(own_id))


async def holding(
    context: EngineContext, queue: Queue, handle: ReceiptHandle
) -> StoredMessage | None:
    return await _at(context, queue, handle.sort, handle.position)


async def messages(
    context: EngineContext, queue: Queue, row: Row, after: int
) -> AsyncGenerator[tuple[int, StoredMessage | None], None]:
    if row.retention_start_ms > queue.retention_cutoff_ms:
        for slot in row.slots:
            if slot > after:
                yield slot, found_in(row, slot)


async def count(context: EngineContext, queue: Queue) -> Counts:
    return await context.census.count(queue)


async def _at(context: EngineContext, queue: Queue, sort: str, slot: int) -> StoredMessage | None:
    row = await context.timeline.find(row_key(queue, sort))
    alive = row and slot in row.slots and row.retention_start_ms > queue.retention_cutoff_ms
    return found_in(row, slot) if row and alive else None
