"""A client so light that the server is what gets measured. It speaks to SQS in JSON."""

import asyncio
import itertools
import re
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from random import Random
from typing import Any, NamedTuple

from msgspec import json

from benchmarks.bodies import random_body
from tests.rig.loopback import HOST, REGION

CONNECTIONS = 8
BODY_BYTES = 200
BATCHES = {"one at a time": 1, "in tens": 10}

# Every server measured here accepts any well-formed signature.
_HEAD = (
    "POST / HTTP/1.1\r\nHost: {host}\r\nContent-Type: application/x-amz-json-1.0\r\n"
    "X-Amz-Target: AmazonSQS.{action}\r\nX-Amz-Date: 20270101T000000Z\r\n"
    f"Authorization: AWS4-HMAC-SHA256 Credential=test/20270101/{REGION}/sqs/aws4_request, "
    f"SignedHeaders=content-type;host;x-amz-date;x-amz-target, Signature={'0' * 64}\r\n"
    "Content-Length: {length}\r\n\r\n"
)
_SNS_HEAD = (
    _HEAD.replace("X-Amz-Target: AmazonSQS.{action}\r\n", "")
    .replace(";x-amz-target", "")
    .replace("x-amz-json-1.0", "x-www-form-urlencoded")
    .replace("/sqs/", "/sns/")
)
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_IDS = map(str, itertools.count())


class Load(NamedTuple):
    batch: int = 1
    connections: int = CONNECTIONS
    body_bytes: int = BODY_BYTES
    fifo: bool = False


class Connection(asyncio.Protocol):
    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self._host = "{}:{}".format(*transport.get_extra_info("peername"))
        self._received = b""

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, _, body = self._received.partition(b"\r\n\r\n")
        if (length := _LENGTH.search(head)) and len(body) == int(length[1]):
            self._received = b""
            self._response.set_result((head, body))

    def connection_lost(self, error: Exception | None) -> None:
        if hasattr(self, "_response") and not self._response.done():
            self._response.set_exception(ConnectionError("The server hung up."))

    async def call(self, action: str, **members: Any) -> Any:
        body = json.encode(members)
        head = _HEAD.format(host=self._host, action=action, length=len(body))
        status, response = await self._exchange(head, body)
        result = json.decode(response or b"{}")
        if not status.startswith(b"HTTP/1.1 200") or result.get("Failed"):
            raise RuntimeError(f"{action} failed: {result}")
        return result

    async def call_sns(self, form: bytes) -> bytes:
        head = _SNS_HEAD.format(host=self._host, length=len(form))
        status, response = await self._exchange(head, form)
        if not status.startswith(b"HTTP/1.1 200") or b"<SenderFault>" in response:
            raise RuntimeError(f"SNS's action failed: {response!r}")
        return response

    def _exchange(self, head: str, body: bytes) -> asyncio.Future[tuple[bytes, bytes]]:
        self._response = asyncio.get_running_loop().create_future()
        self.transport.write(head.encode() + body)
        return self._response


@asynccontextmanager
async def connected(port: int, count: int = CONNECTIONS) -> AsyncIterator[list[Connection]]:
    loop = asyncio.get_running_loop()
    with ExitStack() as opened:
        connections = []
        for _ in range(count):
            transport, connection = await loop.create_connection(Connection, HOST, port)
            opened.callback(transport.close)
            connections.append(connection)
        yield connections


async def new_queue(port: int, *, fifo: bool = False) -> str:
    name, attributes = uuid.uuid4().hex + ".fifo" * fifo, {"FifoQueue": "true"} if fifo else {}
    async with connected(port, 1) as (connection,):
        created = await connection.call("CreateQueue", QueueName=name, Attributes=attributes)
        return created["QueueUrl"]


def batch_of(count: int, body_bytes: int = BODY_BYTES) -> list[str]:
    rng = Random(0)
    return [random_body(body_bytes, rng) for _ in range(count)]


async def send(connection: Connection, url: str, bodies: list[str]) -> None:
    """To a FIFO queue, each connection sends in a group of its own."""
    entries = [{"MessageBody": body} for body in bodies]
    if url.endswith(".fifo"):
        for entry in entries:
            entry.update(MessageGroupId=str(id(connection)), MessageDeduplicationId=next(_IDS))
    if len(entries) == 1:
        await connection.call("SendMessage", QueueUrl=url, **entries[0])
    else:
        entries = [{"Id": str(index), **entry} for index, entry in enumerate(entries)]
        await connection.call("SendMessageBatch", QueueUrl=url, Entries=entries)


async def consume(connection: Connection, url: str, batch: int) -> int:
    """Receive and delete up to that many messages, and return how many there were."""
    response = await connection.call("ReceiveMessage", QueueUrl=url, MaxNumberOfMessages=batch)
    handles = [message["ReceiptHandle"] for message in response.get("Messages", [])]
    if handles and batch == 1:
        await connection.call("DeleteMessage", QueueUrl=url, ReceiptHandle=handles[0])
    elif handles:
        entries = [{"Id": str(index), "ReceiptHandle": each} for index, each in enumerate(handles)]
        await connection.call("DeleteMessageBatch", QueueUrl=url, Entries=entries)
    return len(handles)


async def messages_per_second(
    port: int, load: Load, *, duration_s: float, url: str | None = None
) -> float:
    """Each connection sends, receives and deletes in turn, on that queue or else on a new one."""
    url = url or await new_queue(port, fifo=load.fifo)
    bodies = batch_of(load.batch, load.body_bytes)

    async def work(connection: Connection) -> int:
        deleted = 0
        while time.perf_counter() - start_s < duration_s:
            await send(connection, url, bodies)
            deleted += await consume(connection, url, load.batch)
        return deleted

    async with connected(port, load.connections) as connections, asyncio.timeout(duration_s + 30):
        start_s = time.perf_counter()
        deleted = sum(await asyncio.gather(*map(work, connections)))
        return deleted / (time.perf_counter() - start_s)
