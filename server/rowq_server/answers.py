"""Sending an answer. No header holds a caller's text, so none needs escaping."""

import asyncio
from contextlib import closing
from http import HTTPStatus

from rowq.protocol import Response
from rowq_server.crowd import Crowd
from rowq_server.exchange import PIECE_BYTES, Exchange, Stream

_STATUS_LINES = {each.value: f"HTTP/1.1 {each.value} {each.phrase}" for each in HTTPStatus}


def send(exchange: Exchange, response: Response, crowd: Crowd) -> None:
    if exchange.is_wanted():
        head = _head(response, len(response.body), crowd.date, exchange.is_last)
        exchange.transport.write(
            head if exchange.request.method == "HEAD" else head + response.body
        )


async def stream(exchange: Exchange, answer: Stream, crowd: Crowd) -> None:
    """It returns with the last write, as the client may then send its next request at once."""
    exchange.is_streaming, left_bytes = True, answer.size_bytes
    piece = _head(answer, left_bytes, crowd.date, exchange.is_last)
    with closing(answer.file):
        while exchange.is_wanted():
            exchange.transport.write(piece)
            if not left_bytes:
                return
            if cleared := crowd.backed_up.get(exchange.transport):
                await cleared.wait()
            piece = await asyncio.to_thread(answer.file.read, min(left_bytes, PIECE_BYTES))
            if not piece:
                raise EOFError(f"{answer.file.name} was cut short while it was being sent.")
            left_bytes -= len(piece)


def refusal(status: HTTPStatus, reason: str, crowd: Crowd) -> bytes:
    """For what is not a request within the limits. The connection closes after it."""
    response = Response(status, {"content-type": "text/plain"}, reason.encode())
    return _head(response, len(response.body), crowd.date, is_last=True) + response.body


def _head(answer: Response | Stream, size_bytes: int, date: str, is_last: bool) -> bytes:
    lines = [
        f"{_STATUS_LINES[answer.status]}\r\ndate: {date}\r\ncontent-length: {size_bytes}",
        *map(": ".join, answer.headers.items()),
        "connection: close\r\n\r\n" if is_last else "\r\n",
    ]
    return "\r\n".join(lines).encode()
