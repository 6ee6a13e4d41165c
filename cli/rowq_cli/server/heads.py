"""The head of a request as the service reads it, and that of an answer as it is sent."""

from collections import defaultdict
from http import HTTPStatus

import httptools

from rowq.protocol import Request, Response
from rowq_cli.server.exchange import Stream

_STATUS_LINES = {each.value: f"HTTP/1.1 {each.value} {each.phrase}" for each in HTTPStatus}


def request_of(method: str, url: bytes, fields: list[bytes]) -> Request:
    """`fields` are the headers' names and values in turn. The parser lets no newline into one."""
    texts = b"\n".join(map(bytes.rstrip, fields)).decode("utf-8", "replace").split("\n")
    lines = list(zip(map(str.lower, texts[::2]), texts[1::2], strict=False))
    headers = dict(lines)
    if len(headers) < len(lines):
        headers = _joining_repeats(lines)
    parts = httptools.parse_url(url)
    if not parts.path:
        raise httptools.HttpParserInvalidURLError("The URL has no path.")
    query = parts.query.decode(errors="surrogateescape") if parts.query else ""
    return Request(method, parts.path.decode("ascii"), query, headers, b"", "http")


def _joining_repeats(lines: list[tuple[str, str]]) -> dict[str, str]:
    values = defaultdict(list)
    for name, value in lines:
        values[name].append(value)
    return {name: ",".join(each) for name, each in values.items()}


def head_of(answer: Response | Stream, size_bytes: int, date: str, *, is_last: bool) -> bytes:
    """No header of an answer holds a caller's text, so none needs escaping."""
    lines = [
        f"{_STATUS_LINES[answer.status]}\r\ndate: {date}\r\ncontent-length: {size_bytes}",
        *map(": ".join, answer.headers.items()),
        "connection: close\r\n\r\n" if is_last else "\r\n",
    ]
    return "\r\n".join(lines).encode()
