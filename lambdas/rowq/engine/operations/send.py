"""Accepting messages: by themselves, or in a transaction with deletes and the caller's writes."""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter

from rowq.engine.base.batches import merge_errors
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import LeaseLost, QueueError
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import PendingMessage
from rowq.engine.core.transaction import Transaction, atomically
from rowq.engine.model import validation
from rowq.engine.model.messages import Outgoing, Sent
from rowq.engine.model.queue import Queue
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.operations import deduplicate
from rowq.engine.operations.deduplicate import DistinctBatch
from rowq.store import Action

_GROUP_ID = attrgetter("group_id")


async def send(
    context: EngineContext,
    queue_type: QueueType,
    name: str,
    messages: Sequence[Outgoing],
    sender: str,
) -> list[Sent | QueueError]:
    queue = await context.lifecycle.ready_for_sends(name)
    refusals = validation.refusals(queue, messages)
    if refusals:
        messages = [each for place, each in enumerate(messages) if place not in refusals]
    if any(map(_GROUP_ID, messages)) and context.lifecycle.needs_tenant_lanes(queue):
        await context.lifecycle.open_tenant_lanes(name)
        queue = await context.lifecycle.ready_for_sends(name)
    batch = DistinctBatch.of(queue, [PendingMessage.of(queue, each, sender) for each in messages])
    with context.leftovers.writing():
        sent = await queue_type.send(context, queue, batch.pending_messages)
    context.polls.ring(name)
    return merge_errors(batch.results(sent), refusals)


async def transact(
    context: EngineContext,
    queue_type_of: Callable[[str], QueueType],
    sends: Mapping[str, Sequence[Outgoing]],
    deletes: Mapping[str, Sequence[str]],
    own_writes: Sequence[Action],
    sender: str,
) -> dict[str, list[Sent]]:
    queues = {name: await context.lifecycle.ready_for_sends(name) for name in {**sends, **deletes}}
    batches = {name: _checked(queues[name], messages, sender) for name, messages in sends.items()}
    for name in sends:
        await context.lanes.spread(queues[name])
    handles = {
        name: [ReceiptHandle.decode(name, text) for text in texts]
        for name, texts in deletes.items()
    }

    async def build(transaction: Transaction) -> dict[str, list[Sent]]:
        for name, held in handles.items():
            await _acknowledge(transaction, queue_type_of(name), queues[name], held)
        results = {}
        for name, batch in batches.items():
            sent = await deduplicate.post(
                transaction, queue_type_of(name), queues[name], batch.pending_messages
            )
            results[name] = batch.results(sent)
        return results

    return await atomically(context, build, own_writes)


def _checked(queue: Queue, messages: Sequence[Outgoing], sender: str) -> DistinctBatch:
    for message in messages:
        if refusal := validation.refusals(queue, [message]).get(0):
            raise refusal
    return DistinctBatch.of(
        queue, [PendingMessage.of(queue, message, sender) for message in messages]
    )


async def _acknowledge(
    transaction: Transaction, queue_type: QueueType, queue: Queue, handles: Sequence[ReceiptHandle]
) -> None:
    """A lease that has run out will do, for as long as nobody else has had the message."""
    context, handles = transaction.context, list(dict.fromkeys(handles))
    if any(handle.epoch > queue.epoch for handle in handles):
        queue = await context.records.fresh(queue.name)
    found = await gather_all([queue_type.holding(context, queue, handle) for handle in handles])
    held = [
        each
        for each, handle in zip(found, handles, strict=True)
        if each and each.is_held_by(handle.lease)
    ]
    if len(held) < len(handles):
        raise LeaseLost
    await queue_type.remove(transaction, queue, held, served=True)
