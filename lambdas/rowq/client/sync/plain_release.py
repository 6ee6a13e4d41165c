# Generated from ../aio/plain_release.py by `make generate`. Do not edit.
"""A release with no error, which also works where ReleaseMessage is missing or not allowed."""

from typing import TYPE_CHECKING, Any

from rowq.client.errors import AccessDenied, InvalidRequest
from rowq.client.transport import Members

if TYPE_CHECKING:
    from rowq.client.sync.queue import Queue


def release_plainly(queue: "Queue", action: str, /, **members: Any) -> Members:
    """Call ReleaseMessage or its batch form, or else SQS's action that ends a lease."""
    try:
        return queue.call(action, **members)
    # rowq 0.1.0 lacks the action, and a queue's policy may allow only SQS's own.
    except (InvalidRequest, AccessDenied):
        if "Entries" in members:
            entries = [_as_change(each) for each in members["Entries"]]
            return queue.call("ChangeMessageVisibilityBatch", Entries=entries)
        return queue.call("ChangeMessageVisibility", **_as_change(members))


def _as_change(release: Members) -> Members:
    change = dict(release)
    change["VisibilityTimeout"] = change.pop("DelaySeconds")
    return change
