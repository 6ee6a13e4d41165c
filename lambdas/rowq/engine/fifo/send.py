"""Sending to a FIFO queue: one transaction for each group."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from rowq.engine import fifo
from rowq.engine.base.batches import chunks_of_ten, map_groups, split
from rowq.engine.core.context import EngineContext
from rowq.engine.core.stored_message import PendingMessage
from rowq.engine.core.transaction import Transaction, atomically
from rowq.engine.fifo.groups import Group
from rowq.engine.fifo.log import group_digest
from rowq.engine.model import ids
from rowq.engine.model.messages import Sent
from rowq.engine.model.queue import Queue
from rowq.engine.operations import deduplicate
from rowq.store import Item


async def send(
    context: EngineContext, queue: Queue, pending_messages: Sequence[PendingMessage]
) -> list[Sent]:
    async def send_to_group(share: Sequence[PendingMessage]) -> list[Sent]:
        post = partial(deduplicate.post, queue_type=fifo, queue=queue, pending_messages=share)
        return await atomically(context, post)

    if queue.lanes.growing:
        await context.lanes.spread(queue)
    return await map_groups(
        pending_messages, split(pending_messages, lambda pending: pending.group_id), send_to_group
    )


async def append(
    transaction: Transaction, queue: Queue, pending_messages: Sequence[PendingMessage]
) -> list[Sent]:
    async def append_to_group(share: Sequence[PendingMessage]) -> list[Sent]:
        group = Group.within(transaction, queue, group_digest(queue, share[0].group_id))
        runs = [list(run) for _, run in groupby(share, lambda pending: pending.sender)]
        batches = [batch for run in runs for batch in chunks_of_ten(run)]
        # Before the head is read, so that storing a body does not lengthen the race for it.
        items = [(await _composed(transaction, group, batch), len(batch)) for batch in batches]
        sequences = await group.append(transaction, items)
        return [Sent(ids.fifo_message_id(group.name, each), str(each)) for each in sequences]

    return await map_groups(
        pending_messages, split(pending_messages, lambda pending: pending.group_id), append_to_group
    )


async def lane_of(context: EngineContext, queue: Queue, message_id: str) -> int:
    head = await Group(context, queue, ids.group_and_sequence(message_id)[0]).read_head()
    return ids.lane_of(head.pointer) if head.pointer else 0


async def _composed(
    transaction: Transaction, group: Group, pending_messages: Sequence[PendingMessage]
) -> Item:
    """Bodies are stored once, however often the transaction is tried."""
    same = (group.name, *map(id, pending_messages))
    if same not in transaction.memo:
        # The letters are kept too, so that their ids cannot be used again.
        transaction.memo[same] = await group.log.compose(pending_messages), pending_messages
    item: Item = transaction.memo[same][0]
    return item
