"""Recording which messages point to a large payload, in the transactions that store them.

Several messages can share a payload, and each can move from queue to queue. A role may write only
under the names of the queues that it uses. So each queue has its own partition for the payload,
with a reference for each message that arrived there and a link to each queue that one left for.
"""

from collections.abc import Sequence

from rowq.engine.base.errors import InvalidParameterValue
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import PendingMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.contents import ID, PAYLOAD_SEAL
from rowq.engine.model.messages import Sent
from rowq.engine.timeline import guards
from rowq.engine.timeline.guards import ERASED, LAST_SEND
from rowq.store import EXPIRES, Item, Key, Put, Table
from rowq.store.payloads import DAYS, Payload

# The first letters of the sort keys, before a message's own id or a queue's name.
REFERENCE = "m"
LINK = "q"
# The id that the message goes by, which differs from its own in a dead-letter queue.
KNOWN_AS = "i"


def partition_of(queue_name: str, payload: Payload) -> str:
    return f"{queue_name}#payload#{payload.seal_digest}"


def state_key(payload: Payload) -> Key:
    """A payload without this item was sent by 0.1.0, or never, and is left to its lifetime."""
    return Key(Table.MESSAGES, partition_of(payload.queue, payload), "state")


def payload_of(pending: PendingMessage) -> Payload | None:
    seal = pending.content.system_attributes.get(PAYLOAD_SEAL)
    payload = Payload.in_body(pending.content.body) if seal else None
    return payload if payload and payload.is_sealed_by(seal) else None


async def record_send(
    transaction: Transaction,
    queue: QueueType,
    pending_messages: Sequence[PendingMessage],
    results: Sequence[Sent],
) -> None:
    """A duplicate's payload gets a state and no reference, so that it is erased."""
    for pending, sent in zip(pending_messages, results, strict=True):
        if (payload := payload_of(pending)) is None:
            continue
        key = state_key(payload)
        if transaction.is_retry and ERASED in (await queue.store.get(key) or {}):
            if sent.is_duplicate:
                continue
            raise InvalidParameterValue(
                "The payload has been erased, as its message was deleted. Upload it again."
            )
        _renew_state(transaction, queue, payload)
        if not sent.is_duplicate:
            _add_reference(transaction, queue, payload, pending, sent)


async def is_payload_erased(queue: QueueType, pending: PendingMessage) -> bool:
    payload = payload_of(pending)
    return payload is not None and ERASED in (await queue.store.get(state_key(payload)) or {})


async def protect_payloads(
    transaction: Transaction, queue: QueueType, copies: Sequence[PendingMessage]
) -> None:
    """For copies of archived messages, whose time in the archive may end before the commit."""
    for payload in filter(None, map(payload_of, copies)):
        if await queue.store.get(state_key(payload)) is not None:
            _renew_state(transaction, queue, payload)


def record_move(
    transaction: Transaction,
    source: QueueType,
    target: QueueType,
    pending_messages: Sequence[PendingMessage],
    arrivals: Sequence[Sent],
) -> None:
    for pending, sent in zip(pending_messages, arrivals, strict=True):
        if payload := payload_of(pending):
            link = Key(Table.MESSAGES, partition_of(source.name, payload), LINK + target.name)
            transaction.put_unless_written(Put(link, _expiry(payload)))
            _add_reference(transaction, target, payload, pending, sent)


def _renew_state(transaction: Transaction, queue: QueueType, payload: Payload) -> None:
    state = {LAST_SEND: f"{queue.rng.getrandbits(64):x}", **_expiry(payload)}
    transaction.put_unless_written(Put(state_key(payload), state, guards.payload_is_not_erased()))


def _add_reference(
    transaction: Transaction,
    queue: QueueType,
    payload: Payload,
    pending: PendingMessage,
    sent: Sent,
) -> None:
    key = Key(Table.MESSAGES, partition_of(queue.name, payload), REFERENCE + sent.message_id)
    known_as = pending.content.system_attributes.get(ID, sent.message_id)
    transaction.put_unless_written(Put(key, {KNOWN_AS: known_as, **_expiry(payload)}))


def _expiry(payload: Payload) -> Item:
    return {EXPIRES: payload.created_s + (DAYS[-1] + 1) * 86_400}
