"""GetMessageHistory."""

from rowq.access.errors import AccessDenied
from rowq.engine import Event
from rowq.protocol.actions.call import Call
from rowq.protocol.actions.peek_messages import failure_members
from rowq.protocol.model import Members


async def get_message_history(call: Call) -> Members:
    async def may_read(queue: str) -> bool:
        try:
            await call.permissions.require(call.action, queue)
        except AccessDenied:
            return False
        return True

    events, reason = await call.engine.history(call.queue, call.input["MessageId"], may_read)
    return {"Events": [_event(each) for each in events], "IncompleteReason": reason}


def _event(event: Event) -> Members:
    members: Members = {"Type": event.type.value, "Timestamp": event.time_ms}
    if event.destination:
        members["QueueName"], members["MessageId"] = event.destination
    if event.copy_of:
        members["CopyOf"] = event.copy_of
    if event.failure:
        members["Failure"] = failure_members(event.failure)
    return members | {"Purged": True} if event.is_purge else members
