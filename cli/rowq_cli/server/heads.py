"""The head of a request as the service reads it, and that of an answer as it is sent."""

from http import HTTPStatus

import httptools

from rowq.protocol import Request, Response
from rowq_cli.server.exchange import Stream

_STATUS_LINES = {each.value: f"HTTP/1.1 {each.value} {each.phrase}\r\n" for each in HTTPStatus}


def request_of(method: str, url: bytes, lines: list[tuple[bytes, bytes]]) -> Request:
    headers: dict[str, str] = {}
    for raw_name, raw_value in lines:
        name, value = raw_name.decode().lower(), raw_value.rstrip().decode("utf-8", "replace")
        headers[name] = f"{headers[name]},{value}" if name in headers else value
    parts = httptools.parse_url(url)
    if not parts.path:
        raise httptools.HttpParserInvalidURLError("The URL has no path.")
    query = parts.query.decode(errors="surrogateescape") if parts.query else ""
    return Request(method, parts.path.decode("ascii"), query, headers, b"", "http")


def head_of(answer: Response | Stream, size_bytes: int, date: str, *, is_last: bool) -> bytes:
    """No header of an answer holds a caller's text, so none needs escaping."""
    head = f"{_STATUS_LINES[answer.status]}date: {date}\r\ncontent-length: {size_bytes}\r\n"
    for name, value in answer.headers.items():
        head += f"{name}: {value}\r\n"
    return f"{head}connection: close\r\n\r\n".encode() if is_last else f"{head}\r\n".encode()
