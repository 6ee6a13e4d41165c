"""Moving a message that has been received too often to its queue's dead-letter queue."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace

from rowq.engine.base.errors import QueueDoesNotExist, TryAgain
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType, ResponseBudget
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.arns import sibling_arn
from rowq.engine.model.contents import FIRST_RECEIVED, ID, RECEIVES, SOURCE_ARN, Content
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.operations.payload_references import record_move
from rowq.engine.operations.read_contents import read_contents
from rowq.engine.timeline.rows import Row
from rowq.store import EXPIRES, Key, Put, Table

_OWN_ID = "i"


async def dead_letter_queue_of(context: EngineContext, queue: Queue) -> Queue | None:
    """SQS lets a queue be its own dead-letter queue. Its messages are then delivered as usual."""
    policy = queue.redrive_policy
    return (
        await context.records.find(policy.target)
        if policy and policy.target != queue.name
        else None
    )


async def move_to_dead_letter_queue(
    context: EngineContext,
    queue_type: QueueType,
    source: Queue,
    budget: ResponseBudget,
    row: Row,
    positions: Sequence[int],
) -> bool:
    """One try, on condition that the messages are still as `row` has them.

    Returns False if there was no room for them in this step.
    """
    policy = source.redrive_policy
    try:
        exhausted = await _messages_at(context, queue_type, source, row, positions)
    except TryAgain:  # Another receiver has moved them first.
        return True
    if not (policy and exhausted):
        return True
    if not budget.take(sum(found.size_bytes for found in exhausted)):
        return False
    source_arn = sibling_arn(policy.target_arn, source.name)
    try:
        contents = await read_contents(context, queue_type, source, exhausted)
        # Last, so that a target that was deleted meanwhile is seen to be gone.
        target = await context.lifecycle.ready_for_sends(policy.target)
    except QueueDoesNotExist:
        return True
    now_ms = context.clock.now_ms()
    pending_messages = [
        _dead_letter(found, content, source_arn, now_ms)
        for found, content in zip(exhausted, contents, strict=True)
        if content
    ]
    if len(pending_messages) < len(exhausted):
        return True
    transaction = Transaction(context)
    await queue_type.remove(transaction, source, exhausted, served=True)
    with context.leftovers.writing():
        arrivals = await queue_type.append(transaction, target, pending_messages)
        for pending, sent in zip(pending_messages, arrivals, strict=True):
            alias = {_OWN_ID: sent.message_id, EXPIRES: now_ms // 1000 + LIFETIME_S}
            key = _alias(target, pending.content.system_attributes[ID])
            transaction.writes.append(Put(key, alias))
        record_move(transaction, source, target, pending_messages, arrivals)
        await transaction.commit()
    return True


async def own_id_of(context: EngineContext, queue: Queue, message_id: str) -> str | None:
    """The id that carries the key of a dead letter, which goes by the id that it had before."""
    alias = await context.store.get(_alias(queue, message_id))
    return alias[_OWN_ID] if alias else None


def revived(content: Content) -> Content:
    """A dead letter's content as that of a new message."""
    past = (ID, SOURCE_ARN, RECEIVES, FIRST_RECEIVED)
    kept = {name: value for name, value in content.system_attributes.items() if name not in past}
    return replace(content, system_attributes=kept)


async def _messages_at(
    context: EngineContext, queue_type: QueueType, queue: Queue, row: Row, positions: Sequence[int]
) -> list[StoredMessage]:
    wanted = []
    async with aclosing(queue_type.messages(context, queue, row, positions[0] - 1)) as messages:
        async for position, found in messages:
            if found and position in positions:
                wanted.append(found)
            if position >= positions[-1]:
                break
    return wanted


def _dead_letter(
    found: StoredMessage, content: Content, source_arn: str, now_ms: int
) -> PendingMessage:
    """Its retention starts again, or an old message could expire as it arrives."""
    message_id, system = found.describe(content)
    past = {ID: message_id, SOURCE_ARN: source_arn} | {
        name: system[name] for name in (RECEIVES, FIRST_RECEIVED)
    }
    content = replace(content, system_attributes={**content.system_attributes, **past})
    return PendingMessage(
        content, system["SenderId"], sent_ms=found.sent_ms, retention_start_ms=now_ms
    )


def _alias(queue: Queue, message_id: str) -> Key:
    return Key(Table.MESSAGES, queue.prefix + message_id, "alias")
