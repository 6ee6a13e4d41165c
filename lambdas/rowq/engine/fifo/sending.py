"""Sending to a FIFO queue: one transaction for each group."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from rowq.engine import deduplication, fifo, ids
from rowq.engine.batches import by_share, in_tens, split
from rowq.engine.fifo.groups import Group
from rowq.engine.fifo.log import group_digest
from rowq.engine.messages import Sent
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.stored import Letter
from rowq.engine.transactions import Transaction, atomically
from rowq.store import Item


async def send(parts: Parts, queue: Queue, letters: Sequence[Letter]) -> list[Sent]:
    async def send_to_group(share: Sequence[Letter]) -> list[Sent]:
        post = partial(deduplication.post, kind=fifo, queue=queue, letters=share)
        return await atomically(parts, post)

    if queue.lanes.growing:
        await parts.lanes.spread(queue)
    return await by_share(letters, split(letters, lambda letter: letter.group_id), send_to_group)


async def append(transaction: Transaction, queue: Queue, letters: Sequence[Letter]) -> list[Sent]:
    async def append_to_group(share: Sequence[Letter]) -> list[Sent]:
        group = Group.within(transaction, queue, group_digest(queue, share[0].group_id))
        runs = [list(run) for _, run in groupby(share, lambda letter: letter.sender)]
        batches = [batch for run in runs for batch in in_tens(run)]
        # Before the head is read, so that storing a body does not lengthen the race for it.
        items = [(await _composed(transaction, group, batch), len(batch)) for batch in batches]
        sequences = await group.append(transaction, items)
        return [Sent(ids.fifo_message_id(group.name, each), str(each)) for each in sequences]

    return await by_share(letters, split(letters, lambda letter: letter.group_id), append_to_group)


async def lane_of(parts: Parts, queue: Queue, message_id: str) -> int:
    head = await Group(parts, queue, ids.group_and_sequence(message_id)[0]).read_head()
    return ids.lane_of(head.pointer) if head.pointer else 0


async def _composed(transaction: Transaction, group: Group, letters: Sequence[Letter]) -> Item:
    """Bodies are stored once, however often the transaction is tried."""
    same = (group.name, *map(id, letters))
    if same not in transaction.memo:
        # The letters are kept too, so that their ids cannot be used again.
        transaction.memo[same] = await group.log.compose(letters), letters
    item: Item = transaction.memo[same][0]
    return item
