"""HTTP itself, in front of an application that the test supplies."""

import asyncio
import io
import json
import time
import weakref
from email.utils import parsedate_to_datetime

import pytest

from rowq.protocol import Response
from rowq_server.http import FILE_CHUNK_BYTES, FileResponse, HttpServer, listen
from tests.server.raw import read_response

GET = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"


async def echo(incoming):
    await incoming.read_body()
    request = incoming.request
    seen = [request.path, request.query, request.headers, request.body.decode()]
    return Response(200, {}, json.dumps(seen).encode())


class Site:
    def __init__(self, listener):
        self.app, self.port, self.writers = echo, listener.getsockname()[1], []
        self.server = HttpServer(lambda incoming: self.app(incoming), on_start=lambda: None)
        self.serving = asyncio.create_task(self.server.serve([listener]))

    async def ask(self, data):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self.writers.append(writer)
        writer.write(data)
        return reader, writer


@pytest.fixture
async def site():
    with listen("127.0.0.1", 0) as listener:
        site = Site(listener)
        yield site
        for writer in site.writers:
            writer.transport.abort()
        site.server.stop()
        await site.serving


async def test_headers_are_lowered_trimmed_and_joined_and_a_trailer_is_none_of_them(site):
    head = b"POST /a%20b?c=d HTTP/1.1\r\nHost: a\r\nX-A:  One \t\r\nx-a: two\r\n"
    head += b"Empty:\r\nOdd: \xff\r\n"
    reader, _ = await site.ask(
        head + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nLate: 1\r\n\r\n"
    )
    headers = {
        "host": "a",
        "x-a": "One,two",
        "empty": "",
        "odd": "\ufffd",
        "transfer-encoding": "chunked",
    }
    assert json.loads((await read_response(reader))[1]) == ["/a%20b", "c=d", headers, "hi"]


async def test_a_request_needs_no_header_but_host(site):
    reader, _ = await site.ask(GET)
    assert json.loads((await read_response(reader))[1]) == ["/", "", {"host": "a"}, ""]


async def test_a_folded_header_is_refused(site):
    reader, _ = await site.ask(b"GET / HTTP/1.1\r\nHost: a\r\nA: b\r\n host\r\n localhost\r\n\r\n")
    assert (await read_response(reader))[0] == 400


async def test_an_answer_to_head_has_a_date_and_a_length_but_no_body(site):
    reader, _ = await site.ask(b"HEAD / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
    head, _, body = (await reader.read()).decode().partition("\r\n\r\n")
    headers = dict(line.split(": ") for line in head.split("\r\n")[1:])
    assert (body, int(headers["content-length"]) > 0) == ("", True)
    assert parsedate_to_datetime(headers["date"]).timestamp() == pytest.approx(time.time(), abs=60)


@pytest.mark.parametrize(
    "data",
    [b"GET / HTTP/1.0\r\n\r\n", b"GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\nrubbish"],
)
async def test_a_last_request_is_answered_and_its_connection_closed(site, data):
    reader, _ = await site.ask(data)
    assert (await read_response(reader))[0] == 200
    assert await reader.read() == b""


@pytest.mark.parametrize("size_bytes", [0, 1, FILE_CHUNK_BYTES, 8 * FILE_CHUNK_BYTES + 1])
async def test_a_request_may_follow_a_download_at_once(site, size_bytes):
    files = []

    async def download(incoming):
        files.append(io.BytesIO(b"x" * size_bytes))
        return FileResponse(200, {}, size_bytes, files[-1])

    site.app = download
    reader, writer = await site.ask(b"")
    for _ in range(5):
        writer.write(GET)
        assert await read_response(reader) == (200, "x" * size_bytes)
        assert files[-1].closed


async def test_a_download_that_falls_short_ends_its_connection(site, tmp_path, caplog):
    (path := tmp_path / "payload").write_bytes(b"half")

    async def download(incoming):
        return FileResponse(200, {}, 8, path.open("rb"))

    site.app = download
    reader, _ = await site.ask(GET)
    assert (await reader.read()).endswith(b"\r\n\r\nhalf")
    assert "was cut short" in caplog.text


async def test_a_response_that_waits_for_its_client_holds_no_request_body(site):
    answered = asyncio.Queue()

    async def flood(incoming):
        await incoming.read_body()
        answered.put_nowait(weakref.ref(incoming))
        return Response(200, {}, bytes(32 * FILE_CHUNK_BYTES))

    site.app = flood
    await site.ask(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nhi")
    incoming = await answered.get()
    await asyncio.sleep(0)
    assert (len(site.server.connections), incoming().request.body) == (1, b"")


async def test_a_fault_of_the_application_is_logged_and_not_shown(site, caplog):
    async def fail(incoming):
        raise KeyError("private")

    site.app = fail
    reader, _ = await site.ask(GET)
    assert await read_response(reader) == (500, "The server's log says what failed.")
    assert "KeyError" in caplog.text


@pytest.mark.parametrize("stops", [1, 2])
async def test_a_stop_waits_for_a_request_under_way_and_a_second_does_not(site, stops):
    began, may_end = asyncio.Event(), asyncio.Event()

    async def slow(incoming):
        began.set()
        await may_end.wait()
        return Response(200, {}, b"done")

    site.app = slow
    (idle, _), (busy, _) = await site.ask(b""), await site.ask(GET)
    await began.wait()
    for _ in range(stops):
        site.server.stop()
    assert await idle.read() == b""
    if stops == 1:
        may_end.set()
    assert (await busy.read()).endswith(b"connection: close\r\n\r\ndone") == (stops == 1)
    await site.serving
