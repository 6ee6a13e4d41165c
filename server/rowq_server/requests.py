"""From the head that was parsed to the request that the service reads."""

from collections import defaultdict

import httptools

from rowq.protocol import Request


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
