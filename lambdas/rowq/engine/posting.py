"""Accepting messages: by themselves, or in a transaction with deletes and the caller's writes."""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter

from rowq.engine import deduplication, validation
from rowq.engine.batches import with_refusals
from rowq.engine.concurrency import side_by_side
from rowq.engine.deduplication import Distinct
from rowq.engine.errors import LeaseLost, QueueError
from rowq.engine.handles import Handle
from rowq.engine.kinds import Kind
from rowq.engine.messages import Outgoing, Sent
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.stored import Letter
from rowq.engine.transactions import Transaction, atomically
from rowq.store import Action

_GROUP_ID = attrgetter("group_id")


async def send(
    parts: Parts, kind: Kind, name: str, messages: Sequence[Outgoing], sender: str
) -> list[Sent | QueueError]:
    queue = await parts.lifecycle.ready_for_sends(name)
    refusals = validation.refusals(queue, messages)
    if refusals:
        messages = [each for place, each in enumerate(messages) if place not in refusals]
    if any(map(_GROUP_ID, messages)) and parts.lifecycle.needs_tenant_lanes(queue):
        await parts.lifecycle.open_tenant_lanes(name)
        queue = await parts.lifecycle.ready_for_sends(name)
    batch = Distinct.of(queue, [Letter.of(queue, each, sender) for each in messages])
    with parts.leftovers.writing():
        sent = await kind.send(parts, queue, batch.letters)
    parts.polls.ring(name)
    return with_refusals(batch.results(sent), refusals)


async def transact(
    parts: Parts,
    kind_of: Callable[[str], Kind],
    sends: Mapping[str, Sequence[Outgoing]],
    deletes: Mapping[str, Sequence[str]],
    own_writes: Sequence[Action],
    sender: str,
) -> dict[str, list[Sent]]:
    queues = {name: await parts.lifecycle.ready_for_sends(name) for name in {**sends, **deletes}}
    batches = {name: _checked(queues[name], messages, sender) for name, messages in sends.items()}
    for name in sends:
        await parts.lanes.spread(queues[name])
    handles = {
        name: [Handle.decode(name, text) for text in texts] for name, texts in deletes.items()
    }

    async def build(transaction: Transaction) -> dict[str, list[Sent]]:
        for name, held in handles.items():
            await _acknowledge(transaction, kind_of(name), queues[name], held)
        results = {}
        for name, batch in batches.items():
            sent = await deduplication.post(transaction, kind_of(name), queues[name], batch.letters)
            results[name] = batch.results(sent)
        return results

    return await atomically(parts, build, own_writes)


def _checked(queue: Queue, messages: Sequence[Outgoing], sender: str) -> Distinct:
    for message in messages:
        if refusal := validation.refusals(queue, [message]).get(0):
            raise refusal
    return Distinct.of(queue, [Letter.of(queue, message, sender) for message in messages])


async def _acknowledge(
    transaction: Transaction, kind: Kind, queue: Queue, handles: Sequence[Handle]
) -> None:
    """A lease that has run out will do, for as long as nobody else has had the message."""
    parts, handles = transaction.parts, list(dict.fromkeys(handles))
    if any(handle.epoch > queue.epoch for handle in handles):
        queue = await parts.records.fresh(queue.name)
    found = await side_by_side([kind.holding(parts, queue, handle) for handle in handles])
    held = [
        each
        for each, handle in zip(found, handles, strict=True)
        if each and each.is_held_by(handle.lease)
    ]
    if len(held) < len(handles):
        raise LeaseLost
    await kind.remove(transaction, queue, held, served=True)
