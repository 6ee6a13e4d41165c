"""The limits on what a client can make the server hold."""

import asyncio
import json
from random import Random

import pytest

from rowq.access import LoopbackAuthenticator
from rowq.engine import Engine, Outgoing
from rowq.protocol import MAX_REQUEST_BYTES, Service
from rowq.store.sqlite import SqliteStore
from rowq_server.app import App
from rowq_server.http import HttpServer, asgi, listen
from rowq_server.http.guard import MAX_HEAD_BYTES, MAX_HEADERS
from tests.server.raw import head, post, read_response

MAX_CONNECTIONS = 16
TOO_LONG = MAX_REQUEST_BYTES + 1
LIST = post("ListQueues", {})
LARGE_RECEIVE = post(None, b"Action=ReceiveMessage&QueueUrl=jobs&VisibilityTimeout=0")


class Site:
    def __init__(self, engine, server, port):
        self.engine, self.port, self.writers = engine, port, []
        self.connections = server.connections
        self.server = server

    async def connect(self, data=b""):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self.writers.append(writer)
        await self.write(writer, data)
        return reader, writer

    async def write(self, writer, data):
        writer.write(data)
        await writer.drain()
        await self.wait()

    async def wait(self):
        for _ in range(10):
            await asyncio.sleep(0)  # This lets the server process what it has been sent.

    async def ask_without_reading(self):
        """Request large responses until one no longer fits in the kernel's buffers."""
        await self.engine.send("jobs", [Outgoing("&" * 1024**2)], sender_id="test")
        before = set(self.connections)
        _, writer = await self.connect()
        (guard,) = self.connections - before
        while not guard.transport.get_write_buffer_size():
            await self.write(writer, LARGE_RECEIVE)
        return guard


@pytest.fixture
async def site(clock, caplog):
    store, started = SqliteStore(None), asyncio.Event()
    engine = Engine(store, clock=clock)
    await engine.create_queue("jobs", {}, {})
    app = App(Service(engine, LoopbackAuthenticator(), account="0" * 12, region="us-east-1"))
    server = HttpServer(
        app, on_start=started.set, on_stop=engine.stop_waiting, max_connections=MAX_CONNECTIONS
    )
    with listen("127.0.0.1", 0) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        await started.wait()
        site = Site(engine, server, listener.getsockname()[1])
        yield site
        for writer in site.writers:
            writer.transport.abort()
        await site.wait()
        server.stop()
        await serving
    await store.close()
    # uvicorn warns of each request that it cannot parse.
    assert {each.message for each in caplog.get_records("call")} <= {
        "Invalid HTTP request received."
    }


async def test_a_request_may_come_a_byte_at_a_time(site):
    reader, writer = await site.connect()
    for byte in LIST:
        await site.write(writer, bytes([byte]))
    assert (await read_response(reader))[0] == 200


async def test_expect_gets_a_continue_or_an_immediate_rejection(site):
    expect = "Expect: 100-continue"
    reader, writer = await site.connect(head("ListQueues", expect, "Content-Length: 2"))
    assert await read_response(reader) == (100, "")
    await site.write(writer, b"{}")
    assert (await read_response(reader))[0] == 200
    await site.write(writer, head("ListQueues", expect, f"Content-Length: {2**40}"))
    assert (await read_response(reader))[0] == 413


async def test_an_offer_of_http2_is_ignored(site):
    offer = "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AA"
    reader, writer = await site.connect(post("GetQueueUrl", {"QueueName": "jobs"}, *offer))
    assert "/jobs" in (await read_response(reader))[1]
    await site.write(writer, LIST)
    assert (await read_response(reader))[0] == 200


async def test_an_idle_connection_is_closed_but_a_long_poll_is_not(site):
    site.server.config.timeout_keep_alive = 0.05
    polling, writer = await site.connect(LIST)
    await read_response(polling)
    await site.write(writer, post("ReceiveMessage", {"QueueUrl": "jobs", "WaitTimeSeconds": 20}))
    idle, _ = await site.connect(LIST)
    await read_response(idle)
    assert await idle.read() == b""
    await site.engine.send("jobs", [Outgoing("hello")], sender_id="test")
    assert json.loads((await read_response(polling))[1])["Messages"][0]["Body"] == "hello"


async def test_when_too_much_is_unread_the_longest_waiting_is_dropped(site, monkeypatch):
    first = await site.ask_without_reading()
    monkeypatch.setattr(asgi, "MAX_UNREAD_BYTES", 6 * 1024**2)
    await site.connect(LIST)
    assert first in site.connections
    await site.connect(LARGE_RECEIVE)
    assert first not in site.connections


async def test_pipelined_requests_are_rejected_and_none_is_run(site):
    send = post("SendMessage", {"QueueUrl": "jobs", "MessageBody": "a"})
    reader, _ = await site.connect(send * 50)
    assert await read_response(reader) == (400, "Wait for each response before the next request.")
    assert await reader.read() == b""
    assert (await site.engine.counts("jobs")).visible == 0


async def test_a_long_poll_that_is_rejected_leases_nothing(site):
    poll = post("ReceiveMessage", {"QueueUrl": "jobs", "WaitTimeSeconds": 20})
    reader, writer = await site.connect(poll)
    await site.write(writer, LIST)
    assert (await read_response(reader))[0] == 400
    await site.engine.send("jobs", [Outgoing("hello")], sender_id="test")
    await site.wait()
    assert (await site.engine.counts("jobs")).visible == 1


REJECTED = {
    "long header": (head(None, "Long: " + "x" * MAX_HEAD_BYTES), 431),
    "endless header": (b"POST / HTTP/1.1\r\nLong: " + b"x" * 4 * 1024**2, 431),
    "endless url": (b"GET /" + b"x" * 4 * 1024**2, 431),
    "many headers": (head(None, *["A: b"] * MAX_HEADERS), 431),
    "endless trailer": (head(None, "Transfer-Encoding: chunked") + b"0\r\nA: " + b"x" * 2**20, 431),
    "bad chunk": (head(None, "Transfer-Encoding: chunked") + b"zz\r\n", 400),
    "two lengths": (head(None, "Transfer-Encoding: chunked", "Content-Length: 1"), 400),
    "bytes in the path": (b"GET /\xff HTTP/1.1\r\n\r\n", 400),
    "no path": (b"GET http://localhost HTTP/1.1\r\n\r\n", 400),
    "tls": (b"\x16\x03\x01\x02\x00", 400),
    "proxy": (b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", 405),
}


@pytest.mark.parametrize("case", REJECTED)
async def test_what_is_not_a_request_within_the_limits_is_refused(site, case):
    data, status = REJECTED[case]
    reader, _ = await site.connect(data)
    assert (await read_response(reader))[0] == status
    assert await reader.read() == b""


async def test_a_long_head_is_refused_also_behind_the_end_of_a_refused_body(site):
    reader, writer = await site.connect(head("ListQueues", f"Content-Length: {TOO_LONG}"))
    assert (await read_response(reader))[0] == 413
    await site.write(writer, b" " * (TOO_LONG - 1))
    await site.wait()
    await site.write(writer, b" " + REJECTED["long header"][0])
    assert (await read_response(reader))[0] == 431


async def test_damaged_http_is_never_a_server_error(site):
    """The fixture checks that no error is logged."""
    rng = Random(0)
    chunked = head("ListQueues", "Transfer-Encoding: chunked", "Expect: 100-continue")
    specimens = [
        LIST,
        chunked + b"2;a=b\r\n{}\r\n0\r\nA: b\r\n\r\n",
        post("ListQueues", {}, "Connection: upgrade", "Upgrade: websocket"),
        b"HEAD /?Action=ListQueues HTTP/1.0\r\n\r\n",
    ]
    for _ in range(300):
        data = rng.choice(specimens)
        at, junk = rng.randrange(len(data)), rng.choice([b"", b"\r\n", b"\xff", b"0", b" ", data])
        reader, writer = await site.connect(data[:at] + junk + data[at + rng.randrange(3) :])
        writer.write_eof()
        assert b"HTTP/1.1 5" not in await reader.read()
        writer.close()


async def test_a_connection_too_many_is_refused_until_another_closes(site):
    opened = [await site.connect() for _ in range(MAX_CONNECTIONS)]
    reader, _ = await site.connect(LIST)
    assert await read_response(reader) == (
        503,
        "The server has its 16 connections open. Try again.",
    )
    for writer in (opened[0][1], site.writers[-1]):
        writer.close()
    await site.wait()
    reader, _ = await site.connect(LIST)
    assert (await read_response(reader))[0] == 200
