"""The headers that describe a message to its endpoint. `record` is as in Lambda's SQS event."""

import json
from collections.abc import Mapping
from typing import Any

from rowq import __version__
from rowq.engine import TRACE_HEADER
from rowq.webhooks.settings import HEADER_VALUE

PAYLOAD_URL = "rowq-payload-url"
# A web server rejects a request whose headers are too long, and would do so at every retry.
MAX_ATTRIBUTE_CHARACTERS = 2_048
MAX_TRACE_CHARACTERS = 512


def message_headers(queue: str, record: Mapping[str, Any]) -> dict[str, str]:
    """A sender chooses no header's name, and can put only printable ASCII in a value."""
    system = record["attributes"]
    headers = {
        "content-type": _content_type(record["body"]),
        "user-agent": f"rowq/{__version__}",
        "rowq-queue": queue,
        "rowq-receive-count": system["ApproximateReceiveCount"],
        "rowq-group-id": system.get("MessageGroupId", ""),
        **_attribute_headers(record["messageAttributes"]),
    }
    if len(trace := system.get(TRACE_HEADER, "")) <= MAX_TRACE_CHARACTERS:
        headers["x-amzn-trace-id"] = trace
    return {name: value for name, value in headers.items() if HEADER_VALUE.fullmatch(value)}


def _content_type(body: str) -> str:
    try:
        is_document = isinstance(json.loads(body), dict | list)
    except (ValueError, RecursionError):
        is_document = False
    return "application/json" if is_document else "text/plain; charset=utf-8"


def _attribute_headers(attributes: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """One JSON object of as many attributes as fit, the shortest first."""
    members = [
        f"{json.dumps(name)}:{json.dumps(each.get('stringValue') or each.get('binaryValue'))}"
        for name, each in attributes.items()
    ]
    members.sort(key=len)
    while sum(len(each) + 1 for each in members) + 1 > MAX_ATTRIBUTE_CHARACTERS:
        members.pop()
    omitted = len(attributes) - len(members)
    return {
        "rowq-attributes": "{" + ",".join(members) + "}" if members else "",
        "rowq-attributes-omitted": str(omitted or ""),
    }
