"""`rowq.aio`, where it differs from the synchronous library: transport, tasks and streams."""

import asyncio
import itertools
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

import rowq.aio
from benchmarks.breadth.cases import FLAT, LINEAR, Case, Interface
from benchmarks.breadth.site import DEEP, TEAM, Site
from benchmarks.breadth.topics import narrow

Act = Callable[[], Awaitable[object]]


def _deep(s: Site) -> rowq.aio.Queue:
    return s.aio_client.queue(DEEP)


def _new_queue(s: Site, messages: int = 0) -> rowq.aio.Queue:
    return s.aio_client.queue(s.new_queue(messages).name)


async def _read_all(items: AsyncIterable[Any]) -> list[Any]:
    return [item async for item in items]


async def _bodies(count: int) -> AsyncIterator[str]:
    for _ in range(count):
        yield "x"


def _concurrent_sends(s: Site) -> Act:
    queue = _new_queue(s)
    return lambda: asyncio.gather(*(queue.send("x") for _ in range(s.size.messages)))


def _delete_many(s: Site) -> Act:
    queue = _new_queue(s, s.size.messages)
    messages = s.run(partial(_read_all, queue.messages(wait=0, batch=10)))
    return partial(queue.delete_many, messages)


def _read_payload(s: Site) -> Act:
    queue = _new_queue(s)
    s.run(partial(queue.send_payload, s.file(s.body)))
    [message] = s.run(queue.receive)

    async def read() -> list[bytes]:
        async with await message.open() as payload:
            return await _read_all(payload)

    return read


def _worker(s: Site, *, concurrency: int) -> rowq.aio.Worker:
    """It stops by itself once it has had enough messages."""
    handled = itertools.count(1)

    async def handle(message: rowq.aio.Message) -> None:
        if next(handled) == s.size.messages:
            worker.stop()

    # With messages to spare, no poll waits for a clock that nobody moves.
    queue = _new_queue(s, s.size.messages + 2 * concurrency)
    worker = rowq.aio.Worker(handle, queue, concurrency=concurrency)
    return worker


_CASES = [
    Case("Client.queues", LINEAR, lambda s: partial(_read_all, s.aio_client.queues(TEAM))),
    Case("Queue.counts", FLAT, lambda s: _deep(s).counts),
    Case("Queue.send", FLAT, lambda s: partial(_deep(s).send, "x")),
    Case("Queue.send, a large body", LINEAR, lambda s: partial(_deep(s).send, s.body)),
    Case("Queue.send, many at once", LINEAR, _concurrent_sends),
    Case("Queue.send_payload", LINEAR, lambda s: partial(_deep(s).send_payload, s.file(s.body))),
    Case(
        "Queue.send_many",
        LINEAR,
        lambda s: partial(_new_queue(s).send_many, _bodies(s.size.messages)),
    ),
    Case("Queue.receive", FLAT, lambda s: partial(_deep(s).receive, 10, lease=0)),
    Case(
        "Queue.receive, a large body",
        LINEAR,
        lambda s: s.aio_client.queue(s.holding_body().name).receive,
    ),
    Case(
        "Queue.messages",
        LINEAR,
        lambda s: partial(_read_all, _new_queue(s, s.size.messages).messages(wait=0, batch=10)),
    ),
    Case("Queue.delete_many", LINEAR, _delete_many),
    Case("Queue.peek", LINEAR, lambda s: partial(_read_all, _new_queue(s, s.size.messages).peek())),
    Case(
        "Topic.publish_many",
        LINEAR,
        lambda s: partial(
            s.aio_client.topic(narrow(s).name).publish_many, _bodies(s.size.messages)
        ),
    ),
    Case("Message.open", LINEAR, _read_payload),
    Case("Worker.run", LINEAR, lambda s: _worker(s, concurrency=10).run),
    Case("Worker.drain", LINEAR, lambda s: _worker(s, concurrency=10).drain),
    Case(
        "Worker.drain, a task for each message",
        LINEAR,
        lambda s: _worker(s, concurrency=s.size.messages).drain,
    ),
]

ASYNCIO_LIBRARY = Interface("rowq.aio", _CASES, lambda site, action, act: partial(site.run, act))
