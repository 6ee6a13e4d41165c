"""Accepting a deduplication id once in its window, in the transaction that stores the message."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from rowq.engine.archive.writer import archive_arrivals
from rowq.engine.base.clock import is_future
from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import PendingMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.contents import DEDUPLICATION_ID, Content
from rowq.engine.model.messages import Outgoing, Sent
from rowq.engine.model.queue import Queue
from rowq.engine.operations.payload_references import record_send
from rowq.engine.operations.replace import append_replacing
from rowq.engine.timeline import guards
from rowq.engine.timeline.guards import CLAIMED_UNTIL
from rowq.store import EXPIRES, Delete, Item, Key, Put, Table

_MESSAGE_ID = "i"
_SEQUENCE = "q"
_CLAIMED_AT = "t"


class DistinctBatch(NamedTuple):
    """A batch with one message for each id: the first, or in replace mode the last."""

    messages: list[PendingMessage]
    # For each message of the whole batch, its index in `messages`, or that of the one it repeats.
    indexes: list[int]
    # For each of `messages`, its place in the whole batch.
    places: list[int]

    @classmethod
    def of(cls, queue: Queue, outgoing: Sequence[Outgoing], sender: str) -> Self:
        batch, firsts = cls([], [], []), dict[object, int]()
        for index, each in enumerate(outgoing):
            message = PendingMessage.of(queue, each, sender)
            identity = _claim_keys(queue, message)[0] if message.deduplication_id else index
            if identity not in firsts:
                firsts[identity] = len(batch.messages)
                batch.messages.append(message)
                batch.places.append(index)
            elif queue.replaces_duplicates:
                batch.messages[firsts[identity]], batch.places[firsts[identity]] = message, index
            batch.indexes.append(firsts[identity])
        return batch

    def results(self, sent: Sequence[Sent]) -> list[Sent]:
        """A result for each message of the whole batch, given those of the distinct ones."""
        return [
            sent[index] if place == self.places[index] else replace(sent[index], is_duplicate=True)
            for place, index in enumerate(self.indexes)
        ]


def any_has_id(messages: Sequence[PendingMessage]) -> bool:
    return any(message.deduplication_id for message in messages)


async def append_once(
    transaction: Transaction, queue: QueueType, messages: Sequence[PendingMessage]
) -> list[Sent]:
    """Append the messages whose deduplication ids are unclaimed, and claim those ids."""
    record = queue.record
    if record.replaces_duplicates:
        return await append_replacing(transaction, queue, messages)
    # Most ids are new, so the first attempt assumes that, unless it might store a blob in vain.
    is_large = sum(len(each.content.body) for each in messages) > queue.store.traits.item_bytes
    claims: Sequence[Item | None] = [None] * len(messages)
    if transaction.is_retry or is_large:
        claims = await gather_all([_read_claim(queue, each) for each in messages])
    now_ms = queue.clock.now_ms()
    originals = [
        original_of(claim) if claim and is_in_force(claim, now_ms) else None for claim in claims
    ]
    new = [each for each, original in zip(messages, originals, strict=True) if not original]
    arrivals = await queue.append(transaction, new)
    await archive_arrivals(transaction, queue, new, arrivals)
    appended = iter(arrivals)
    results = [original or next(appended) for original in originals]
    for message, claim, sent in zip(messages, claims, results, strict=True):
        if sent.is_duplicate:
            require_lane_of_original(transaction, record, await queue.lane_of(sent.message_id))
        elif message.deduplication_id:
            key, *other_keys = _claim_keys(record, message)
            item = new_claim(sent, now_ms, now_ms + record.deduplication_s * 1000)
            transaction.write(
                Put(key, item, guards.id_is_unclaimed(claim[CLAIMED_UNTIL] if claim else None))
            )
            for other in other_keys:
                transaction.put_unless_written(Put(other, item))
    await record_send(transaction, queue, messages, results)
    return results


def require_lane_of_original(transaction: Transaction, queue: Queue, lane: int) -> None:
    """The first sender may have crashed before it could check that its lane is open."""
    if lane not in dict(queue.lanes.dormant):
        transaction.require_open_lane(queue, lane)


async def release_id(
    transaction: Transaction, queue: QueueType, message_id: str, content: Content
) -> None:
    """Free the deduplication id of a message that this transaction cancels."""
    deduplication_id = content.system_attributes.get(DEDUPLICATION_ID)
    if not deduplication_id:
        return
    for key in _claim_keys(
        queue.record, PendingMessage(content, "", deduplication_id=deduplication_id)
    ):
        claim = await queue.store.get(key)
        if claim and claim[_MESSAGE_ID] == message_id:
            transaction.write(Delete(key, guards.claim_is_unchanged(claim[CLAIMED_UNTIL])))


async def _read_claim(queue: QueueType, message: PendingMessage) -> Item | None:
    return (
        await queue.store.get(_claim_keys(queue.record, message)[0])
        if message.deduplication_id
        else None
    )


def _claim_keys(queue: Queue, message: PendingMessage) -> list[Key]:
    """The key that decides whether it is a duplicate. During a change of scope, two keys."""
    scopes = [queue.deduplicates_by_group]
    if queue.read_ms < queue.other_scope_until_ms:
        scopes.insert(0, not queue.deduplicates_by_group)
    names = [f"{message.group_id * by_group} {message.deduplication_id}" for by_group in scopes]
    return [Key(Table.DEDUP, queue.prefix + name, "id") for name in names]


def is_in_force(claim: Item, now_ms: int) -> bool:
    """A claim by a clock that was ahead would drop new messages for as long as it was ahead."""
    return now_ms < claim[CLAIMED_UNTIL] and not is_future(claim.get(_CLAIMED_AT, 0), now_ms)


def new_claim(sent: Sent, now_ms: int, until_ms: int) -> Item:
    return {
        _CLAIMED_AT: now_ms,
        CLAIMED_UNTIL: until_ms,
        _MESSAGE_ID: sent.message_id,
        _SEQUENCE: sent.sequence_number or "",
        EXPIRES: until_ms // 1000 + 60,
    }


def original_of(claim: Item) -> Sent:
    return Sent(claim[_MESSAGE_ID], claim[_SEQUENCE] or None, is_duplicate=True)
