"""A release with no error, which also works where ReleaseMessage is missing or not allowed."""

from typing import TYPE_CHECKING, Any

from rowq.client.errors import AccessDenied, InvalidRequest
from rowq.client.transport import Members

if TYPE_CHECKING:
    from rowq.client.aio.queue import Queue


async def release_plainly(queue: "Queue", action: str, /, **members: Any) -> Members:
    """Call ReleaseMessage or its batch form, or else SQS's action that ends a lease."""
    try:
        return await queue.call(action, **members)
    # rowq 0.1.0 lacks the action, and a queue's policy may allow only SQS's own.
    except (InvalidRequest, AccessDenied):
        if "Entries" in members:
            entries = [_as_change(each) for each in members["Entries"]]
            return await queue.call("ChangeMessageVisibilityBatch", Entries=entries)
        return await queue.call("ChangeMessageVisibility", **_as_change(members))


def _as_change(release: Members) -> Members:
    change = dict(release)
    change["VisibilityTimeout"] = change.pop("DelaySeconds")
    return change
