"""The points at which the library makes OpenTelemetry spans.

A program that traces has imported OpenTelemetry by the time that it sends or processes a message.
Any other program pays nothing, even if OpenTelemetry is installed.
"""

import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from rowq.client.errors import InvalidRequest
from rowq.client.messages import BaseMessage
from rowq.client.transport import TRANSACT, Members, Transport
from rowq.engine import TRACE_HEADER, queue_name_in_arn

_SENDS = ("SendMessage", "SendMessageBatch", TRANSACT)


def traced_call(transport: Transport, action: str, members: Members) -> Members:
    if action not in _SENDS or not _is_tracing():
        return transport.call(action, members)
    from rowq.client import spans

    return spans.send(transport, action, members)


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
