"""SendMessage: validate a batch, drop the repeats within it, and store the rest."""

from collections.abc import Sequence

from rowq.engine.base.batches import merge_errors
from rowq.engine.base.errors import QueueError
from rowq.engine.core.queue_type import OpenQueue
from rowq.engine.core.stored_message import PendingMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model import validation
from rowq.engine.model.messages import Outgoing, Sent
from rowq.engine.model.queue import Queue
from rowq.engine.operations.deduplicate import DistinctBatch, append_once
from rowq.engine.queues.lifecycle import Lifecycle


async def send(
    lifecycle: Lifecycle,
    open_queue: OpenQueue,
    name: str,
    messages: Sequence[Outgoing],
    sender: str,
) -> list[Sent | QueueError]:
    record = await lifecycle.ready_for_sends(name)
    errors = validation.message_errors(record, messages)
    valid = [each for index, each in enumerate(messages) if index not in errors]
    return merge_errors(await send_valid(lifecycle, open_queue, record, valid, sender), errors)


async def send_valid(
    lifecycle: Lifecycle,
    open_queue: OpenQueue,
    record: Queue,
    messages: Sequence[Outgoing],
    sender: str,
) -> list[Sent]:
    record = await lifecycle.ready_for_tenants(record, messages)
    queue, batch = open_queue(record), DistinctBatch.of(record, messages, sender)
    sent = await queue.send(batch.messages)
    queue.notify_long_polls()
    return batch.results(sent)


async def append_valid(
    transaction: Transaction,
    lifecycle: Lifecycle,
    open_queue: OpenQueue,
    record: Queue,
    messages: Sequence[Outgoing],
    sender: str,
) -> None:
    """Like `send_valid`, as a part of a transaction, for a caller that prevents repeats.

    The queue claims no deduplication id, so no other sender's id can make it drop a message.
    """
    queue = open_queue(await lifecycle.ready_for_tenants(record, messages))
    await queue.use_new_lanes()
    pending = [PendingMessage.of(queue.record, each, sender) for each in messages]
    for each in pending:
        each.deduplication_id = None
    await append_once(transaction, queue, pending)
