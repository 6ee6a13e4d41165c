"""TagQueue, UntagQueue and ListQueueTags."""

from rowq.protocol.actions.call import Call
from rowq.protocol.model import Members


async def tag_queue(call: Call) -> None:
    await call.engine.tag(call.queue, call.input["Tags"])


async def untag_queue(call: Call) -> None:
    await call.engine.untag(call.queue, set(call.input["TagKeys"]))


async def list_queue_tags(call: Call) -> Members:
    return {"Tags": await call.engine.tags(call.queue)}
