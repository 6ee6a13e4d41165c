"""Moving a message that has been received too often to its queue's dead-letter queue."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace

from rowq.engine.contents import FIRST_RECEIVED, ID, RECEIVES, SOURCE_ARN, Content
from rowq.engine.errors import QueueDoesNotExist, TryAgain
from rowq.engine.kinds import Kind, Room
from rowq.engine.parts import Parts
from rowq.engine.payload_references import record_move
from rowq.engine.queue import LIFETIME_S, Queue
from rowq.engine.reading import read_contents
from rowq.engine.redrive_policies import arn_beside
from rowq.engine.stored import Found, Letter
from rowq.engine.timeline.rows import Row
from rowq.engine.transactions import Transaction
from rowq.store import EXPIRES, Key, Put, Table

_OWN_ID = "i"


async def dead_letter_queue_of(parts: Parts, queue: Queue) -> Queue | None:
    """SQS lets a queue be its own dead-letter queue. Its messages are then delivered as usual."""
    policy = queue.redrive_policy
    return (
        await parts.records.find(policy.target) if policy and policy.target != queue.name else None
    )


async def bury(
    parts: Parts, kind: Kind, source: Queue, room: Room, row: Row, positions: Sequence[int]
) -> bool:
    """One try, on condition that the messages are still as `row` has them.

    Returns False if there was no room for them in this step.
    """
    policy = source.redrive_policy
    try:
        spent = await _messages_at(parts, kind, source, row, positions)
    except TryAgain:  # Another receiver has moved them first.
        return True
    if not (policy and spent):
        return True
    if not room.take(sum(found.size_bytes for found in spent)):
        return False
    source_arn = arn_beside(policy.target_arn, source.name)
    try:
        contents = await read_contents(parts, kind, source, spent)
        # Last, so that a target that was deleted meanwhile is seen to be gone.
        target = await parts.lifecycle.ready_for_sends(policy.target)
    except QueueDoesNotExist:
        return True
    now_ms = parts.clock.now_ms()
    letters = [
        _dead_letter(found, content, source_arn, now_ms)
        for found, content in zip(spent, contents, strict=True)
        if content
    ]
    if len(letters) < len(spent):
        return True
    transaction = Transaction(parts)
    await kind.remove(transaction, source, spent, served=True)
    with parts.leftovers.writing():
        arrivals = await kind.append(transaction, target, letters)
        for letter, sent in zip(letters, arrivals, strict=True):
            alias = {_OWN_ID: sent.message_id, EXPIRES: now_ms // 1000 + LIFETIME_S}
            key = _alias(target, letter.content.system_attributes[ID])
            transaction.writes.append(Put(key, alias))
        record_move(transaction, source, target, letters, arrivals)
        await transaction.commit()
    return True


async def own_id_of(parts: Parts, queue: Queue, message_id: str) -> str | None:
    """The id that carries the key of a dead letter, which goes by the id that it had before."""
    alias = await parts.store.get(_alias(queue, message_id))
    return alias[_OWN_ID] if alias else None


def revived(content: Content) -> Content:
    """A dead letter's content as that of a new message."""
    past = (ID, SOURCE_ARN, RECEIVES, FIRST_RECEIVED)
    kept = {name: value for name, value in content.system_attributes.items() if name not in past}
    return replace(content, system_attributes=kept)


async def _messages_at(
    parts: Parts, kind: Kind, queue: Queue, row: Row, positions: Sequence[int]
) -> list[Found]:
    wanted = []
    async with aclosing(kind.messages(parts, queue, row, positions[0] - 1)) as messages:
        async for position, found in messages:
            if found and position in positions:
                wanted.append(found)
            if position >= positions[-1]:
                break
    return wanted


def _dead_letter(found: Found, content: Content, source_arn: str, now_ms: int) -> Letter:
    """Its retention starts again, or an old message could expire as it arrives."""
    message_id, system = found.describe(content)
    past = {ID: message_id, SOURCE_ARN: source_arn} | {
        name: system[name] for name in (RECEIVES, FIRST_RECEIVED)
    }
    content = replace(content, system_attributes={**content.system_attributes, **past})
    return Letter(content, system["SenderId"], sent_ms=found.sent_ms, aged_ms=now_ms)


def _alias(queue: Queue, message_id: str) -> Key:
    return Key(Table.MESSAGES, queue.prefix + message_id, "alias")
