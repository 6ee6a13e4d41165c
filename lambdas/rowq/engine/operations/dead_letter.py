"""Moving a message that has been received too often to its queue's dead-letter queue."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace

from rowq.engine.archive.writer import archive_arrivals, record_endings
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import QueueDoesNotExist, TryAgain
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.receive_request import DeadLetterRule, ResponseBudget
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.failures.listing import with_failures
from rowq.engine.model.arns import sibling_arn
from rowq.engine.model.contents import FIRST_RECEIVED, ID, RECEIVES, SOURCE_ARN, Content
from rowq.engine.model.events import EventType, Place
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.operations.payload_references import record_move
from rowq.engine.queues.repository import QueueRepository
from rowq.engine.timeline.rows import Row
from rowq.store import EXPIRES, Key, Put, Table

_STORED_ID = "i"


async def dead_letter_rule(
    queues: QueueRepository, queue: Queue, unmovable: set[str]
) -> DeadLetterRule:
    """SQS lets a queue be its own dead-letter queue. Its messages are then delivered as usual."""
    policy = queue.redrive_policy
    applies = policy and policy.target != queue.name and await queues.find(policy.target)
    return DeadLetterRule(policy.max_receives if policy and applies else None, unmovable)


async def move_to_dead_letter_queue(
    source: QueueType, row: Row, positions: Sequence[int], budget: ResponseBudget
) -> bool:
    """Make one attempt, on condition that the messages are still as `row` has them.

    Returns False if the messages did not fit in the budget.
    """
    policy = source.record.redrive_policy
    try:
        messages = await _messages_at(source, row, positions)
        if not (policy and messages):
            return True
        if not budget.take(sum(each.size_bytes for each in messages)):
            return False
        contents = await source.read_contents(messages)
    except (TryAgain, QueueDoesNotExist):  # Another receiver has moved them, or the queue is gone.
        return True
    copies = await gather_all(
        [
            with_failures(source, message, content)
            for message, content in zip(messages, contents, strict=True)
            if content
        ]
    )
    # The target is read last, so that one which was deleted meanwhile is seen to be gone.
    target = await source.dead_letter_queue()
    if target is None or None in contents:
        return True
    with source.transaction() as transaction:
        await add_dead_letters(transaction, source, target, messages, copies)
        await transaction.commit()
    return True


async def add_dead_letters(
    transaction: Transaction,
    source: QueueType,
    target: QueueType,
    messages: Sequence[StoredMessage],
    contents: Sequence[Content],
) -> None:
    """Add the writes that take messages from the source, and give the target these contents."""
    policy, now_ms = source.record.redrive_policy, source.clock.now_ms()
    assert policy is not None
    source_arn = sibling_arn(policy.target_arn, source.name)
    dead_letters = [
        _dead_letter(message, content, source_arn, now_ms)
        for message, content in zip(messages, contents, strict=True)
    ]
    await source.remove(transaction, messages, ends_turn=True)
    arrivals = await target.append(transaction, dead_letters)
    for dead_letter, sent in zip(dead_letters, arrivals, strict=True):
        alias = {_STORED_ID: sent.message_id, EXPIRES: now_ms // 1000 + LIFETIME_S}
        transaction.write(Put(_alias_key(target, dead_letter.content.system_attributes[ID]), alias))
    record_move(transaction, source, target, dead_letters, arrivals)
    await archive_arrivals(transaction, target, dead_letters, arrivals)
    places = [Place(target.name, each.message_id) for each in arrivals]
    await record_endings(transaction, source, EventType.DEAD_LETTERED, messages, places)


async def stored_id_of(queue: QueueType, message_id: str) -> str | None:
    """A dead letter keeps its message id. This returns the new id that says where it is stored."""
    alias = await queue.store.get(_alias_key(queue, message_id))
    return alias[_STORED_ID] if alias else None


def as_new_message(content: Content) -> Content:
    """A dead letter's content without its old id and receives, as a redrive sends it."""
    history = (ID, SOURCE_ARN, RECEIVES, FIRST_RECEIVED)
    kept = {name: value for name, value in content.system_attributes.items() if name not in history}
    return replace(content, system_attributes=kept)


async def _messages_at(queue: QueueType, row: Row, positions: Sequence[int]) -> list[StoredMessage]:
    wanted = []
    async with aclosing(queue.messages_in(row, positions[0] - 1)) as messages:
        async for position, message in messages:
            if message and position in positions:
                wanted.append(message)
            if position >= positions[-1]:
                break
    return wanted


def _dead_letter(
    message: StoredMessage, content: Content, source_arn: str, now_ms: int
) -> PendingMessage:
    """Its retention starts again, or an old message could expire as it arrives."""
    message_id, system = message.describe(content)
    history = {
        ID: message_id,
        SOURCE_ARN: source_arn,
        RECEIVES: system[RECEIVES],
        FIRST_RECEIVED: system[FIRST_RECEIVED],
    }
    content = replace(content, system_attributes={**content.system_attributes, **history})
    return PendingMessage(
        content, system["SenderId"], sent_ms=message.sent_ms, retention_start_ms=now_ms
    )


def _alias_key(queue: QueueType, message_id: str) -> Key:
    return Key(Table.MESSAGES, queue.record.prefix + message_id, "alias")
