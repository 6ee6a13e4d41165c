"""One client's connection, with bounds on what the client can make the server hold.

httptools parses the requests. An ASGI server between it and the service cost a tenth of the rate.
"""

import asyncio
import logging
from contextlib import suppress
from http import HTTPStatus
from typing import cast

import httptools

from rowq_server import answers
from rowq_server.crowd import Crowd
from rowq_server.exchange import Exchange, Stream
from rowq_server.requests import request_of

MAX_HEAD_BYTES = 64 * 1024
MAX_HEADERS = 200
# No more is read from a client while this much of its body waits for the application.
READ_AHEAD_BYTES = 64 * 1024
# How long a client may keep the server waiting. It is longer than SDKs keep an idle connection,
# so that none reuses one just as it is closed.
PATIENCE_S = 75
# A body or an answer earns back a second for each of these.
MIN_BYTES_PER_S = 1_024
# Closing at once on a client that is still sending would lose it the refusal.
LINGER_S = 2

_HEAD_TOO_LARGE = (
    HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE,
    f"A request has at most {MAX_HEADERS} headers, of {MAX_HEAD_BYTES} bytes with its URL.",
)

log = logging.getLogger(__name__)


class Connection(asyncio.Protocol):
    """It takes one request at a time."""

    def __init__(self, crowd: Crowd) -> None:
        self._crowd = crowd
        self._parser = httptools.HttpRequestParser(self)
        self._url = b""
        # The names and values of its headers, in turn.
        self._fields: list[bytes] = []
        # The request that is being answered.
        self._exchange: Exchange | None = None
        self._patience_s: float = PATIENCE_S
        # Received since the last head or piece of a body. The parser may be holding all of it.
        self._pending_bytes = 0
        self._unread_bytes = 0
        self._in_request = False
        self._is_surplus = False
        self._is_refused = False
        # Nothing more that the client sends is looked at.
        self._is_deaf = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        crowd, self.transport = self._crowd, cast(asyncio.Transport, transport)
        self._loop = asyncio.get_running_loop()
        self._next: asyncio.Future[Exchange | None] = self._loop.create_future()
        worker = self._loop.create_task(self._work())
        worker.add_done_callback(crowd.workers.discard)
        crowd.workers.add(worker)
        crowd.connections.add(self)
        if len(crowd.connections) > crowd.most:
            self._is_surplus, self._patience_s = True, LINGER_S
        if len(crowd.connections) > crowd.most * 9 // 8:
            self.transport.abort()  # Even refusing politely takes a file descriptor.

    def connection_lost(self, exc: Exception | None) -> None:
        self._crowd.connections.discard(self)
        self._crowd.clear(self.transport)
        self._abandon()
        if not self._next.done():
            self._next.set_result(None)
        del self._parser  # It refers back to this, which would wait for the garbage collector.

    def pause_writing(self) -> None:
        self._crowd.back_up(self.transport)

    def resume_writing(self) -> None:
        self._crowd.clear(self.transport)
        self._renew_patience()

    def data_received(self, data: bytes) -> None:
        if self._is_deaf:
            return
        self._pending_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            if not self._is_deaf:
                self._refuse(HTTPStatus.BAD_REQUEST, "The request is not valid HTTP/1.1.")
        if self._pending_bytes > MAX_HEAD_BYTES and not self._is_deaf:
            self._refuse(*_HEAD_TOO_LARGE)

    def on_message_begin(self) -> None:
        if self._exchange:
            # Pipelined requests would queue without bound. HTTP has their client send them again.
            self._exchange.is_last = self._is_deaf = True
            raise _StopParsing
        self._url, self._fields, self._in_request = b"", [], True
        self._renew_patience()

    def on_url(self, url: bytes) -> None:
        self._url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self._fields += name, value

    def on_headers_complete(self) -> None:
        parser, method = self._parser, self._parser.get_method().decode()
        if objection := self._objection(method):
            self._refuse(*objection)
            raise _StopParsing
        self._pending_bytes = 0
        if not parser.should_upgrade():
            request = request_of(method, self._url, self._fields)
            is_last = not (parser.should_keep_alive() and parser.get_http_version() == "1.1")
            self._exchange = Exchange(request, self._crowd.bodies, self.transport, is_last)
            self._next.set_result(self._exchange)

    def on_body(self, body: bytes) -> None:
        self._pending_bytes = 0
        if exchange := self._exchange:
            self._earn(len(body))
            exchange.unread += body
            exchange.notify()
            if len(exchange.unread) > READ_AHEAD_BYTES:
                self.transport.pause_reading()

    def on_message_complete(self) -> None:
        if self._parser.should_upgrade():
            return
        self._in_request = False
        self._renew_patience()
        if exchange := self._exchange:
            self._is_deaf = exchange.is_last
            exchange.is_whole = True
            exchange.notify()
            self.transport.resume_reading()  # Only a read shows that the client has hung up.

    def tick(self) -> None:
        """Another second has passed."""
        unread_bytes = self.transport.get_write_buffer_size()
        self._earn(max(0, self._unread_bytes - unread_bytes))
        self._unread_bytes = unread_bytes
        if self._exchange and not (self._in_request or unread_bytes):
            return  # It is the client that waits.
        self._patience_s -= 1
        if self._patience_s >= 0:
            return
        if self._in_request and not unread_bytes:
            self._refuse(HTTPStatus.REQUEST_TIMEOUT, "The request came too slowly.")
        self.transport.abort()

    def close_when_idle(self) -> None:
        if self._exchange:
            self._exchange.is_last = True
        else:
            self.transport.close()

    async def _work(self) -> None:
        crowd, transport = self._crowd, self.transport
        while exchange := await self._next:
            self._next = self._loop.create_future()
            try:
                # One answer at most waits for the client to read it.
                if cleared := crowd.backed_up.get(transport):
                    await cleared.wait()
                answer = await crowd.app(exchange)
                if isinstance(answer, Stream):
                    await answers.stream(exchange, answer, crowd)
                else:
                    answers.send(exchange, answer, crowd)
            except Exception:
                log.exception("A request could not be answered")
                self._refuse(HTTPStatus.INTERNAL_SERVER_ERROR, "The server's log says what failed.")
            finally:
                crowd.bodies.held_bytes -= exchange.held_bytes
                self._exchange = None
            if not exchange.is_wanted():
                return
            if exchange.is_last:
                transport.close()
                return
            transport.resume_reading()
            del exchange, answer  # An idle connection holds no body.

    def _objection(self, method: str) -> tuple[HTTPStatus, str] | None:
        head_bytes = len(self._url) + sum(map(len, self._fields))
        if head_bytes > MAX_HEAD_BYTES or len(self._fields) > 2 * MAX_HEADERS:
            return _HEAD_TOO_LARGE
        if self._is_surplus:
            reason = f"The server has its {self._crowd.most} connections open. Try again."
            return HTTPStatus.SERVICE_UNAVAILABLE, reason
        if method == "CONNECT":
            return HTTPStatus.METHOD_NOT_ALLOWED, "This server is not a proxy."
        return None

    def _earn(self, moved_bytes: int) -> None:
        self._patience_s = min(PATIENCE_S, self._patience_s + moved_bytes / MIN_BYTES_PER_S)

    def _renew_patience(self) -> None:
        if not self._is_surplus:
            self._patience_s = PATIENCE_S

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java and curl may offer HTTP/2. The parser then skips the body, so it starts again."""
        lines = [b"%s %s HTTP/1.1" % (self._parser.get_method(), self._url)]
        headers = zip(self._fields[::2], self._fields[1::2], strict=True)
        lines += [b"%s: %s" % each for each in headers if each[0].lower() != b"upgrade"]
        self._parser = httptools.HttpRequestParser(self)
        self.data_received(b"\r\n".join([*lines, b"", rest]))

    def _abandon(self) -> None:
        if self._exchange:
            self._exchange.is_abandoned = True
            self._exchange.notify()

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._abandon()
        if self._is_refused or self.transport.is_closing():
            return
        self._is_deaf = self._is_refused = self._in_request = True
        self._patience_s = LINGER_S
        if not (self._exchange and self._exchange.is_streaming):
            self.transport.write(answers.refusal(status, reason, self._crowd))
        with suppress(OSError):  # The client may have gone.
            self.transport.write_eof()
        self.transport.resume_reading()


class _StopParsing(Exception):
    pass
