"""Raw HTTP, for requests that no client library will send."""

import json
import re

from rowq.protocol.actions import BY_NAME

AUTHORIZATION = (
    "AWS4-HMAC-SHA256 Credential=any/20270101/us-east-1/sqs/aws4_request, SignedHeaders=host, "
    f"Signature={'0' * 64}"
)


def head(action, *headers):
    """Without an action it is a request in the Query protocol."""
    target = [f"X-Amz-Target: {BY_NAME[action].operation.target}"] if action else []
    lines = ["POST / HTTP/1.1", "Host: localhost", f"Authorization: {AUTHORIZATION}", *target]
    return "\r\n".join([*lines, *headers, "\r\n"]).encode()


def post(action, members, *headers):
    body = members if isinstance(members, bytes) else json.dumps(members).encode()
    return head(action, f"Content-Length: {len(body)}", *headers) + body


async def read_response(reader):
    """Return the next response's status and body."""
    opening = await reader.readuntil(b"\r\n\r\n")
    size = re.search(rb"content-length: (\d+)", opening)
    body = await reader.readexactly(int(size[1]) if size else 0)
    return int(opening.split()[1]), body.decode()
