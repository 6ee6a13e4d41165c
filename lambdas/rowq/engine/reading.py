"""Reading the contents of messages that nobody has leased, and that may be deleted meanwhile."""

from collections.abc import Sequence

from rowq.engine.contents import Content
from rowq.engine.kinds import Kind
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.stored import Found, contents_of
from rowq.engine.timeline.bodies import BodyMissing


async def read_contents(
    parts: Parts, kind: Kind, queue: Queue, messages: Sequence[Found]
) -> list[Content | None]:
    """None stands for a message that has left the queue since it was found."""
    try:
        return list(await contents_of(parts, messages))
    except BodyMissing:
        if len(messages) > 1:
            return [(await read_contents(parts, kind, queue, [each]))[0] for each in messages]
        if await kind.find(parts, await parts.records.fresh(queue.name), messages[0].own_id):
            raise
        return [None]
