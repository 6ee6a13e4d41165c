"""Send and process spans, by OpenTelemetry's messaging conventions. `tracing` loads this module."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import trace
from opentelemetry.trace import Link, Span, SpanKind, StatusCode

from rowq.client import trace_header
from rowq.client.outcomes import Defer
from rowq.client.transport import TRANSACT, Members
from rowq.engine import TRACE_HEADER

_SYSTEM_ATTRIBUTES = "MessageSystemAttributes"
_MESSAGE_ID = "messaging.message.id"
# The member of each action that lists its messages. Any other request is itself the message.
_BATCHES = {"SendMessageBatch": "Entries", "PublishBatch": "PublishBatchRequestEntries"}
_LISTS = {**_BATCHES, TRANSACT: "Sends"}

log = logging.getLogger("rowq.tracing")


@contextmanager
def send(
    endpoint_url: str, action: str, members: Members
) -> Iterator[tuple[Members, Callable[[Members], None]]]:
    """Start one span for each queue or topic that a call sends to.

    Gives the request, with the spans' contexts added, and a function that records the response.
    """
    listed = members.get(_LISTS[action]) if action in _LISTS else [members]
    if not (isinstance(listed, list | tuple) and all(isinstance(each, dict) for each in listed)):
        yield members, lambda _: None  # The transport says what is wrong with it.
        return
    messages = [dict(each) for each in listed]
    request = members | {_LISTS[action]: messages} if action in _LISTS else messages[0]
    places = defaultdict(list)
    for place, message in enumerate(messages):
        named = members | message
        address = str(named.get("QueueUrl") or named.get("TopicArn"))
        places[re.split("[/:]", address)[-1]].append(place)
    # The spans of a transaction are siblings, so each is given its parent.
    parent = trace.get_current_span()
    with ExitStack() as stack:
        spans = {}
        for queue, own in places.items():
            attributes = _server(endpoint_url)
            if action in _BATCHES or len(own) > 1:
                attributes["messaging.batch.message_count"] = len(own)
            spans[queue] = span = stack.enter_context(_span("send", queue, parent, attributes))
            for place in own:
                _attach_context(span, messages[place])

        def record_response(response: Members) -> None:
            for queue, own in places.items():
                if failed := response.get("Failed"):
                    _mark_failed(spans[queue], failed[0]["Code"], failed[0].get("Message", ""))
                elif action not in _BATCHES and len(own) == 1:
                    sent = response["Sent"][own[0]] if action == TRANSACT else response
                    spans[queue].set_attribute(_MESSAGE_ID, sent["MessageId"])

        yield request, record_response


@contextmanager
def process(queue: str, message_id: str, header: object) -> Iterator[None]:
    """The span links to the sender's. It is also its child, unless another span is current."""
    parent, sender = trace.get_current_span(), trace_header.read(header)
    if sender and sender.can_be_parent and not parent.get_span_context().is_valid:
        parent = trace.NonRecordingSpan(sender.context)
    links = [Link(sender.context)] if sender else []
    with _span("process", queue, parent, {_MESSAGE_ID: message_id}, links):
        yield


def _attach_context(span: Span, message: Members) -> None:
    """A context that the caller gave the message is left as it is."""
    context = span.get_span_context()
    if context.is_valid and not message.get(_SYSTEM_ATTRIBUTES):
        value = {"DataType": "String", "StringValue": trace_header.write(context)}
        message[_SYSTEM_ATTRIBUTES] = {TRACE_HEADER: value}


def _server(endpoint_url: str) -> dict[str, Any]:
    url = urlsplit(endpoint_url)
    port = url.port or (443 if url.scheme == "https" else 80)
    return {"server.address": url.hostname, "server.port": port} if url.hostname else {}


@contextmanager
def _span(
    operation: str,
    queue: str,
    parent: Span,
    attributes: Mapping[str, Any],
    links: Sequence[Link] = (),
) -> Iterator[Span]:
    span: Span = trace.NonRecordingSpan(parent.get_span_context())
    with _errors_logged():
        span = trace.get_tracer("rowq").start_span(
            f"{operation} {queue}",
            trace.set_span_in_context(parent),
            SpanKind.PRODUCER if operation == "send" else SpanKind.CONSUMER,
            {
                "messaging.system": "rowq",
                "messaging.operation.name": operation,
                "messaging.operation.type": operation,
                "messaging.destination.name": queue,
                **attributes,
            },
            links,
        )
    try:
        with trace.use_span(span, record_exception=False, set_status_on_exception=False):
            yield span
    except Defer:
        span.set_attribute("messaging.rowq.deferred", True)
        raise
    except BaseException as error:
        with _errors_logged():
            _mark_failed(span, type(error).__qualname__, str(error))
            span.record_exception(error)
        raise
    finally:
        with _errors_logged():
            span.end()


def _mark_failed(span: Span, error_type: str, description: str) -> None:
    span.set_attribute("error.type", error_type)
    span.set_status(StatusCode.ERROR, description)


@contextmanager
def _errors_logged() -> Iterator[None]:
    """The user's own code, such as a sampler, runs in these calls. It must not fail the work."""
    try:
        yield
    except Exception:
        log.exception("Cannot record a span")
