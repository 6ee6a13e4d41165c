"""A user's transaction: sends, deletes and the user's own writes, committed all or none."""

from collections.abc import (
    Mapping,
    Sequence,
)

from rowq.engine.base.errors import LeaseLost
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import OpenQueue, QueueType
from rowq.engine.core.transaction import Transaction, atomically
from rowq.engine.model import validation
from rowq.engine.model.messages import Outgoing, Sent
from rowq.engine.model.queue import Queue
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.operations.deduplicate import DistinctBatch, append_once
from rowq.store import Action


async def transact(
    context: EngineContext,
    open_queue: OpenQueue,
    sends: Mapping[str, Sequence[Outgoing]],
    deletes: Mapping[str, Sequence[str]],
    user_writes: Sequence[Action],
    sender: str,
) -> dict[str, list[Sent]]:
    records = {name: await context.lifecycle.ready_for_sends(name) for name in {**sends, **deletes}}
    batches = {name: _validated(records[name], each, sender) for name, each in sends.items()}
    for name in sends:
        await context.lanes.spread(records[name])
    handles = {
        name: [ReceiptHandle.decode(name, text) for text in texts]
        for name, texts in deletes.items()
    }

    async def build(transaction: Transaction) -> dict[str, list[Sent]]:
        for name, to_delete in handles.items():
            # A handle from a later epoch shows that the cached record is from before a purge.
            is_stale = any(handle.epoch > records[name].epoch for handle in to_delete)
            record = await context.queues.fresh(name) if is_stale else records[name]
            await _delete(transaction, open_queue(record), list(dict.fromkeys(to_delete)))
        return {
            name: batch.results(
                await append_once(transaction, open_queue(records[name]), batch.messages)
            )
            for name, batch in batches.items()
        }

    return await atomically(context, build, user_writes)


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
    await queue.remove(transaction, [each for each in messages if each], ends_turn=True)
