"""A real server, under the operating system's caps on its memory, time and files."""

import asyncio
import base64
import resource
import sys
from collections import Counter
from contextlib import AsyncExitStack

import pytest

from rowq.protocol import MAX_REQUEST_BYTES
from rowq.store.payloads.names import POINTER_CLASSES
from rowq_server.http.handler import MAX_BUFFERED_BYTES
from tests.server.raw import post, read_response

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Other systems ignore these caps.")

# An allocation past the memory cap fails, and the CPU cap kills the server.
CAPS = {resource.RLIMIT_DATA: (300 * 1024**2,) * 2, resource.RLIMIT_CPU: (10, 10)}
ROOM = MAX_REQUEST_BYTES - 100
SEND = b"Action=SendMessage&QueueUrl=jobs&MessageBody="


@pytest.fixture
async def ask():
    """Send bytes on a new connection. Returns its reader."""
    async with AsyncExitStack() as stack:

        async def send(server, data):
            reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
            stack.callback(writer.close)
            writer.write(data)
            await writer.drain()
            return reader

        yield send


async def test_the_costliest_bodies_are_refused_within_the_caps(serve, ask):
    server = serve("--memory", limits=CAPS)
    server.queue()
    for action, opening, unit, reason in (
        ("SendMessage", b'{"a":[', b"[],", "20000 values"),
        ("SendMessage", b'{"a":[', b'"",', "20000 values"),
        ("SendMessage", b"", b'{"a":', "nested too deeply"),
        ("SendMessage", b"", b"9", "digits"),
        (None, SEND, b"%41", "shorter than"),
        (None, SEND, b"a\xff", "shorter than"),
        (None, SEND, b"=", "shorter than"),
        (None, SEND, b"%", "two hex digits"),
        (None, SEND, b"&", "2000 parameters"),
        (None, b"", b".", "10 parts"),
    ):
        reader = await ask(server, post(action, opening + unit * (ROOM // len(unit))))
        status, text = await read_response(reader)
        assert (status, reason in text) == (400, True), text
    assert server.stop() == (0, "")


async def test_json_inside_a_string_is_measured_before_it_is_parsed(serve, ask):
    server = serve("--memory", limits={resource.RLIMIT_DATA: (160 * 1024**2,) * 2})
    server.queue()
    costly = f'["{POINTER_CLASSES[0]}"{",[]" * 2_000_000}]'
    for action, members in (
        ("SendMessage", {"MessageBody": costly}),
        ("SetQueueAttributes", {"Attributes": {"RedrivePolicy": costly}}),
        ("SetQueueAttributes", {"Attributes": {"Policy": costly}}),
        ("CancelMessageMoveTask", {"TaskHandle": base64.b64encode(costly.encode()).decode()}),
    ):
        reader = await ask(server, post(action, {"QueueUrl": "jobs", **members}))
        assert (await read_response(reader))[0] == 400
    assert server.stop() == (0, "")


async def test_unfinished_bodies_share_a_bound_and_leave_small_requests_served(serve, ask):
    server = serve("--memory", limits=CAPS)
    queue, unfinished = server.queue(), post("ListQueues", b" " * ROOM)[:-1]
    readers = [await ask(server, unfinished) for _ in range(3 * MAX_BUFFERED_BYTES // ROOM)]
    status, text = await read_response(readers[-1])
    assert (status, "The server is holding" in text) == (503, True)
    queue.send("small")
    assert queue.receive_one()["Body"] == "small"


async def test_a_thousand_long_polls_wait_whatever_the_soft_limit_on_files(serve, ask):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (min(hard, 8192), hard)
    )  # The clients need files too.
    server = serve("--memory", limits=CAPS | {resource.RLIMIT_NOFILE: (256, hard)})
    queue = server.queue()
    poll = post("ReceiveMessage", {"QueueUrl": "jobs", "WaitTimeSeconds": 20})
    readers = [await ask(server, poll) for _ in range(1_000)]
    queue.send_all(["job"] * 1_000)
    responses = [await read_response(reader) for reader in readers]
    assert Counter((status, '"job"' in text) for status, text in responses) == {(200, True): 1_000}
    assert server.stop() == (0, "")
