"""The points at which the library makes OpenTelemetry spans.

A program that traces has imported OpenTelemetry by the time that it sends or processes a message.
Any other program pays nothing, even if OpenTelemetry is installed.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from rowq.client.errors import InvalidRequest
from rowq.client.messages import BaseMessage
from rowq.client.transport import TRANSACT, Members
from rowq.engine import TRACE_HEADER, queue_name_in_arn

_SENDS = ("SendMessage", "SendMessageBatch", "Publish", "PublishBatch", TRANSACT)


@dataclass
class Call:
    request: Members
    response: Members = field(default_factory=dict)


@contextmanager
def traced_call(url: str, action: str, members: Members) -> Iterator[Call]:
    """In the `with` block, send the call's `request` and set its `response`."""
    call = Call(members)
    if action not in _SENDS or not _is_tracing():
        yield call
        return
    from rowq.client import spans

    with spans.send(url, action, members) as (call.request, record_response):
        yield call
        record_response(call.response)


def process_span(message: BaseMessage[Any] | Mapping[str, Any]) -> AbstractContextManager[None]:
    """Trace a `with` block as the processing of a message, or of a push consumer's record.

    A `Worker` does this by itself.
    """
    match message:
        case BaseMessage():
            queue, message_id, system = message.queue.name, message.id, message.system_attributes
        case {"eventSourceARN": str(arn), "messageId": str(message_id)}:
            queue, system = queue_name_in_arn(arn), message.get("attributes") or {}
        case _:
            raise InvalidRequest("Only a received message, or its record, has a process span.")
    if not _is_tracing():
        return nullcontext()
    from rowq.client import spans

    return spans.process(queue, message_id, system.get(TRACE_HEADER))


def _is_tracing() -> bool:
    return "opentelemetry.trace" in sys.modules
