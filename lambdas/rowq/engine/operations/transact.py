"""A user's transaction: sends, deletes and the user's own writes, committed all or none."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial

from rowq.engine.archive.writer import record_endings
from rowq.engine.base.errors import LeaseLost
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.transaction import Transaction
from rowq.engine.limits.lease_changes import free_permits
from rowq.engine.model import validation
from rowq.engine.model.events import EventType
from rowq.engine.model.messages import Outgoing, Sent
from rowq.engine.model.queue import Queue
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.operations.deduplicate import DistinctBatch, append_once


async def prepare_transaction(
    queues: Mapping[str, QueueType],
    sends: Mapping[str, Sequence[Outgoing]],
    deletes: Mapping[str, Sequence[str]],
    sender: str,
) -> Callable[[Transaction], Awaitable[dict[str, list[Sent]]]]:
    """Validate the sends and deletes, and return the function that adds them to each attempt."""
    batches = {name: _validated(queues[name].record, each, sender) for name, each in sends.items()}
    for name in sends:
        await queues[name].use_new_lanes()
    handles = {
        name: [ReceiptHandle.decode(name, text) for text in texts]
        for name, texts in deletes.items()
    }

    async def build(transaction: Transaction) -> dict[str, list[Sent]]:
        for name, to_delete in handles.items():
            # A handle from a later epoch shows that the cached record is from before a purge.
            is_stale = any(handle.epoch > queues[name].record.epoch for handle in to_delete)
            queue = await queues[name].refreshed() if is_stale else queues[name]
            await _delete(transaction, queue, list(dict.fromkeys(to_delete)))
        return {
            name: batch.results(await append_once(transaction, queues[name], batch.messages))
            for name, batch in batches.items()
        }

    return build


def _validated(queue: Queue, messages: Sequence[Outgoing], sender: str) -> DistinctBatch:
    for message in messages:
        if error := validation.message_errors(queue, [message]).get(0):
            raise error
    return DistinctBatch.of(queue, messages, sender)


async def _delete(
    transaction: Transaction, queue: QueueType, handles: Sequence[ReceiptHandle]
) -> None:
    """A lease that has run out is good enough, as long as nobody has received the message since."""
    messages = await queue.find_leased(handles)
    if not all(messages):
        raise LeaseLost
    held = [each for each in messages if each]
    await queue.remove(transaction, held, ends_turn=True)
    await record_endings(transaction, queue, EventType.DELETED, held)
    transaction.clean_up_after_commit(queue.record, partial(free_permits, queue, handles))
