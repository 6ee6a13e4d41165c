"""Finds the queues that a request affects, and checks the caller's rights on each."""

import base64
import json
from contextlib import suppress

from rowq.access.errors import AccessDenied
from rowq.access.rules import EITHER_RULES, TOPIC_RULES
from rowq.engine import MAX_CHARACTERS, QueueDoesNotExist, queue_name_in_arn
from rowq.protocol.actions import Call
from rowq.protocol.actions.pagination import all_names
from rowq.protocol.addresses import queue_name_in_url
from rowq.protocol.model import Members


def requested_queue(members: Members) -> str:
    """Return the name of the request's queue, or "", which only a right on `*` covers."""
    if "QueueUrl" in members:
        return queue_name_in_url(members["QueueUrl"])
    if "SourceArn" in members:
        return queue_name_in_arn(members["SourceArn"])
    if "TaskHandle" in members:
        with suppress(ValueError):
            return _queue_name_in_json(
                base64.b64decode(members["TaskHandle"], validate=True), "sourceArn"
            )
    return str(members.get("QueueName", ""))


def is_on_topic(action: str, members: Members) -> bool:
    return action in TOPIC_RULES or (action in EITHER_RULES and "TopicArn" in members)


async def authorize(call: Call) -> None:
    """A caller who makes messages move to another queue must be allowed to send to that queue."""
    if is_on_topic(call.action, call.input):
        call.permissions.require_on_topic(call.action, call.topic)
        return
    require = call.permissions.require
    await require(call.action, call.queue)
    if "Attributes" in call.input and (policy := call.input["Attributes"].get("RedrivePolicy")):
        await require("ReceiveMessage", call.queue)
        await require("SendMessage", _queue_name_in_json(policy, "deadLetterTargetArn"))
    if call.action in ("StartMessageMoveTask", "StartSelectiveMoveTask", "StartReplayTask"):
        await require("ReceiveMessage", call.queue)
        if destination := call.input.get("DestinationArn"):
            await require("SendMessage", queue_name_in_arn(destination))
        elif call.action == "StartReplayTask":
            await require("SendMessage", call.queue)
        else:
            await _require_send_to_every_source(call)
    if call.action == "StartCancelTask":
        # The count of a filter's matches tells what the messages hold.
        await require("ReceiveMessage", call.queue)
        await require("CancelMessage", call.queue)


async def _require_send_to_every_source(call: Call) -> None:
    sources = all_names(
        lambda after, limit: call.engine.list_sources(call.queue, after=after, limit=limit)
    )
    try:
        with suppress(QueueDoesNotExist):
            async for source in sources:
                await call.permissions.require("SendMessage", source)
    except AccessDenied:
        # The original error would reveal the name of a queue that the caller may not know of.
        raise AccessDenied(
            "A move with no destination needs the right to send to every queue whose dead-letter "
            f"queue is {call.queue}."
        ) from None


def _queue_name_in_json(document: str | bytes, member: str) -> str:
    with suppress(ValueError, RecursionError):
        parsed = json.loads(document) if len(document) <= MAX_CHARACTERS else None
        if type(parsed) is dict and type(parsed.get(member)) is str:
            return queue_name_in_arn(parsed[member])
    return ""
