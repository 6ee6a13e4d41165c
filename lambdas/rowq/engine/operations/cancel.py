"""CancelMessage: remove one message that is not in flight."""

from rowq.engine.archive.writer import record_endings
from rowq.engine.base.errors import MessageInFlight, MessageNotFound
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.transaction import Transaction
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
        await queue.remove(transaction, [message], ends_turn=False)
        await record_endings(transaction, queue, EventType.CANCELLED, [message])
        if queue.record.deduplication_s:
            (content,) = await queue.read_contents([message])
            if content is None:
                raise MessageNotFound
            await release_id(transaction, queue, message.stored_id, content)

    await queue.atomically(build)
