"""Reading the contents of messages that nobody has leased, and that may be deleted meanwhile."""

from collections.abc import Sequence

from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import StoredMessage, contents_of
from rowq.engine.model.contents import Content
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.bodies import BodyMissing


async def read_contents(
    context: EngineContext, queue_type: QueueType, queue: Queue, messages: Sequence[StoredMessage]
) -> list[Content | None]:
    """None stands for a message that has left the queue since it was found."""
    try:
        return list(await contents_of(context, messages))
    except BodyMissing:
        if len(messages) > 1:
            return [
                (await read_contents(context, queue_type, queue, [each]))[0] for each in messages
            ]
        if await queue_type.find(
            context, await context.records.fresh(queue.name), messages[0].own_id
        ):
            raise
        return [None]
