"""CancelMessage: remove a message that is not in flight."""

from collections.abc import Sequence

from rowq.engine.archive.writer import record_endings
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import MessageInFlight, MessageNotFound
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.contents import Content
from rowq.engine.model.events import EventType
from rowq.engine.model.messages import State
from rowq.engine.operations.deduplicate import release_id
from rowq.engine.operations.get_message import find_message


async def cancel_message(queue: QueueType, message_id: str) -> None:
    async def build(transaction: Transaction) -> None:
        message = await find_message(queue, message_id)
        if message is None:
            raise MessageNotFound
        if message.state(queue.clock.now_ms()) is State.IN_FLIGHT:
            raise MessageInFlight
        contents = await queue.read_contents([message]) if queue.record.deduplication_s else []
        if None in contents:
            raise MessageNotFound
        await cancel_all(transaction, queue, [message], [each for each in contents if each])

    await queue.atomically(build)


async def cancel_all(
    transaction: Transaction,
    queue: QueueType,
    messages: Sequence[StoredMessage],
    contents: Sequence[Content],
) -> None:
    """The contents are needed only if the queue deduplicates, to free the messages' ids."""
    await queue.remove(transaction, messages, ends_turn=False)
    await record_endings(transaction, queue, EventType.CANCELLED, messages)
    if queue.record.deduplication_s:
        await gather_all(
            [
                release_id(transaction, queue, message.stored_id, content)
                for message, content in zip(messages, contents, strict=True)
            ]
        )
