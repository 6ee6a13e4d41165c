"""Which queues a request touches, each put to the permission check."""

import base64
import json
from contextlib import suppress

from rowq.access.errors import AccessDenied
from rowq.engine import MAX_CHARACTERS, QueueDoesNotExist, queue_name_in_arn
from rowq.protocol.actions import Call
from rowq.protocol.actions.pagination import all_names
from rowq.protocol.addresses import queue_at_url
from rowq.protocol.model import Members


def queue_named_by(members: Members) -> str:
    """Empty if the request names none that can be read. Only a right on `*` covers that."""
    if "QueueUrl" in members:
        return queue_at_url(members["QueueUrl"])
    if "SourceArn" in members:
        return queue_name_in_arn(members["SourceArn"])
    if "TaskHandle" in members:
        with suppress(ValueError):
            return _queue_in(base64.b64decode(members["TaskHandle"], validate=True), "sourceArn")
    return str(members.get("QueueName", ""))


async def authorize(call: Call) -> None:
    """Whoever makes messages flow into another queue must be allowed to send to it."""
    require = call.permissions.require
    await require(call.action, call.queue)
    if "Attributes" in call.input and (policy := call.input["Attributes"].get("RedrivePolicy")):
        await require("ReceiveMessage", call.queue)
        await require("SendMessage", _queue_in(policy, "deadLetterTargetArn"))
    if call.action in ("StartMessageMoveTask", "StartSelectiveMoveTask"):
        await require("ReceiveMessage", call.queue)
        if destination := call.input.get("DestinationArn"):
            await require("SendMessage", queue_name_in_arn(destination))
        else:
            await _require_sending_back(call)


async def _require_sending_back(call: Call) -> None:
    sources = all_names(
        lambda after, limit: call.engine.list_sources(call.queue, after=after, limit=limit)
    )
    try:
        with suppress(QueueDoesNotExist):
            async for source in sources:
                await call.permissions.require("SendMessage", source)
    except AccessDenied:
        # The caller did not name that queue, and is not told its name.
        raise AccessDenied(
            "A move with no destination needs the right to send to every queue whose dead-letter "
            f"queue is {call.queue}."
        ) from None


def _queue_in(document: str | bytes, member: str) -> str:
    with suppress(ValueError, RecursionError):
        parsed = json.loads(document) if len(document) <= MAX_CHARACTERS else None
        if type(parsed) is dict and type(parsed.get(member)) is str:
            return queue_name_in_arn(parsed[member])
    return ""
