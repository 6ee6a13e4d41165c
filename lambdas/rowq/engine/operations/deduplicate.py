"""Accepting a deduplication id once in its window, in the transaction that stores the message."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from rowq.engine.base.clock import is_future
from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import PendingMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.contents import DEDUPLICATION_ID, Content
from rowq.engine.model.messages import Sent
from rowq.engine.model.queue import Queue
from rowq.engine.operations.payload_references import record_send
from rowq.engine.timeline import guards
from rowq.engine.timeline.guards import CLAIMED_UNTIL
from rowq.store import EXPIRES, Delete, Item, Key, Put, Table

_DEDUPLICATION_ID = attrgetter("deduplication_id")
_MESSAGE_ID = "i"
_SEQUENCE = "q"
_CLAIMED_AT = "t"


class DistinctBatch(NamedTuple):
    """A batch without its own repeats, and for each of its letters the place of the first."""

    pending_messages: list[PendingMessage]
    places: list[int]

    @classmethod
    def of(cls, queue: Queue, pending_messages: Sequence[PendingMessage]) -> "DistinctBatch":
        if not any_has_id(pending_messages):
            return cls(list(pending_messages), list(range(len(pending_messages))))
        distinct, firsts = cls([], []), dict[object, int]()
        for index, pending in enumerate(pending_messages):
            identity = _keys(queue, pending)[0] if pending.deduplication_id else index
            if identity not in firsts:
                firsts[identity] = len(distinct.pending_messages)
                distinct.pending_messages.append(pending)
            distinct.places.append(firsts[identity])
        return distinct

    def results(self, sent: Sequence[Sent]) -> list[Sent]:
        """A result for each message of the whole batch, given those of the distinct ones."""
        results, seen = [], set()
        for place in self.places:
            results.append(
                replace(sent[place], is_duplicate=True) if place in seen else sent[place]
            )
            seen.add(place)
        return results


def any_has_id(pending_messages: Sequence[PendingMessage]) -> bool:
    return any(map(_DEDUPLICATION_ID, pending_messages))


async def post(
    transaction: Transaction,
    queue_type: QueueType,
    queue: Queue,
    pending_messages: Sequence[PendingMessage],
) -> list[Sent]:
    """Append those of the distinct letters that repeat nothing, and claim their ids."""
    context = transaction.context
    # Most ids are new, so a first try takes that for granted, unless it would store a blob in vain.
    large = (
        sum(len(pending.content.body) for pending in pending_messages)
        > context.store.traits.item_bytes
    )
    claims: Sequence[Item | None] = [None] * len(pending_messages)
    if transaction.again or large:
        claims = await gather_all([_claim(context, queue, pending) for pending in pending_messages])
    now_ms = context.clock.now_ms()
    earlier = [_sent(claim) if claim and _is_in_force(claim, now_ms) else None for claim in claims]
    fresh = [
        pending for pending, repeated in zip(pending_messages, earlier, strict=True) if not repeated
    ]
    appended = iter(await queue_type.append(transaction, queue, fresh))
    results = []
    for pending, claim, repeated in zip(pending_messages, claims, earlier, strict=True):
        results.append(repeated or next(appended))
        if repeated:
            # The first sender may have crashed before it could see to this.
            lane = await queue_type.lane_of(context, queue, repeated.message_id)
            if lane not in dict(queue.lanes.dormant):
                transaction.lanes.append((queue, lane))
        elif pending.deduplication_id:
            judging, *other = _keys(queue, pending)
            item = _item(results[-1], now_ms, now_ms + queue.deduplication_s * 1000)
            unclaimed = guards.id_is_unclaimed(claim[CLAIMED_UNTIL] if claim else None)
            transaction.writes.append(Put(judging, item, unclaimed))
            written = {write.key for write in transaction.writes if isinstance(write, Put)}
            transaction.writes += [Put(key, item) for key in other if key not in written]
    await record_send(transaction, queue, pending_messages, results)
    return results


async def release(
    transaction: Transaction, queue: Queue, message_id: str, content: Content
) -> None:
    """Free the deduplication id of a message that this transaction cancels."""
    deduplication_id = content.system_attributes.get(DEDUPLICATION_ID)
    if not deduplication_id:
        return
    for key in _keys(queue, PendingMessage(content, "", deduplication_id=deduplication_id)):
        claim = await transaction.context.store.get(key)
        if claim and claim[_MESSAGE_ID] == message_id:
            transaction.writes.append(Delete(key, guards.claim_is_unchanged(claim[CLAIMED_UNTIL])))


async def _claim(context: EngineContext, queue: Queue, pending: PendingMessage) -> Item | None:
    return await context.store.get(_keys(queue, pending)[0]) if pending.deduplication_id else None


def _keys(queue: Queue, pending: PendingMessage) -> list[Key]:
    """The key by which a repeat is judged, then any that a change of scope is still filling."""
    scopes = [queue.deduplicates_by_group]
    if queue.read_ms < queue.other_scope_until_ms:
        scopes.insert(0, not queue.deduplicates_by_group)
    # Neither id can hold a space.
    return [
        Key(
            Table.DEDUP,
            f"{queue.prefix}{pending.group_id * by_group} {pending.deduplication_id}",
            "id",
        )
        for by_group in scopes
    ]


def _is_in_force(claim: Item, now_ms: int) -> bool:
    """A claim by a clock that was ahead would drop new messages for as long as it was ahead."""
    return now_ms < claim[CLAIMED_UNTIL] and not is_future(claim.get(_CLAIMED_AT, 0), now_ms)


def _item(sent: Sent, now_ms: int, until_ms: int) -> Item:
    return {
        _CLAIMED_AT: now_ms,
        CLAIMED_UNTIL: until_ms,
        _MESSAGE_ID: sent.message_id,
        _SEQUENCE: sent.sequence_number or "",
        EXPIRES: until_ms // 1000 + 60,
    }


def _sent(claim: Item) -> Sent:
    return Sent(claim[_MESSAGE_ID], claim[_SEQUENCE] or None, is_duplicate=True)
