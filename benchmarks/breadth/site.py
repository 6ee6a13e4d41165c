"""A service that has been filled to a size, and the inputs of that size."""

import asyncio
import itertools
import json
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, TypeVar

import rowq
import rowq.aio
from benchmarks.bodies import random_body
from benchmarks.cost import FIFO_ATTRIBUTES, SENDER
from rowq.engine import Outgoing
from rowq.engine.base.clock import ManualClock, SystemClock
from rowq.store.dynamodb import DynamoStore
from rowq.store.sqlite import SqliteStore
from rowq_cli.cost.billing import MeteredStore
from rowq_pytest.server import Server

T = TypeVar("T")

# Queues that the cases share, and so must leave about as deep as they found them.
DEEP, GROUPS, ONE_GROUP, DEAD = "deep", "groups.fifo", "one-group.fifo", "dead"
# One message is available, and the backlog is not.
DELAYED, IN_FLIGHT = "delayed", "in-flight"
# The many queues, each a source of DEAD.
TEAM = "team-"
NO_MATCH = json.dumps({"body": {"kind": ["none"]}})


class Size(NamedTuple):
    # The messages in each shared queue. All but the smallest are past what a count reads.
    backlog: int
    queues: int
    # The messages of a job that handles many.
    messages: int
    body_bytes: int
    # Tags, ids, accounts, and the queues of a scope.
    items: int


SIZES = [
    Size(backlog=200, queues=1, messages=1, body_bytes=100, items=1),
    Size(backlog=1_200, queues=50, messages=200, body_bytes=100_000, items=5),
    Size(backlog=12_000, queues=500, messages=2_000, body_bytes=1_000_000, items=50),
]


class Site(Server):
    """The test server, on SQLite in memory, but laying messages out as DynamoDB needs."""

    client: rowq.Client
    aio_client: rowq.aio.Client
    aio_runner: asyncio.Runner
    folder: Path

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = size
        self._numbers = itertools.count()
        # Text that each protocol has to escape, and not all of it ASCII.
        self.body = random_body(size.body_bytes - 8, Random(0)) + ' é☃"\n'
        self.words = [f"word-{n}" for n in range(size.items)]
        self.tags = dict.fromkeys(self.words, "x" * 200)

    @property
    def service(self) -> Any:
        return self._app.service

    @property
    def payloads(self) -> Any:
        return self._folder

    @cached_property
    def deep(self) -> rowq.Queue:
        return self.client.queue(DEEP)

    def wait(self, work: Awaitable[T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()  # type: ignore[arg-type]

    def run(self, act: Callable[[], Awaitable[T]]) -> T:
        """Run a call of `aio_client` on the client's loop, which is not the server's."""

        async def call() -> T:
            return await act()

        return self.aio_runner.run(call())

    def arn(self, queue: str) -> str:
        return f"arn:aws:sqs:{self.region}:{self.account}:{queue}"

    def name(self) -> str:
        return f"new-{next(self._numbers)}"

    def role(self) -> str:
        return f"arn:aws:iam::{self.account}:role/{self.name()}"

    def new_queue(self, messages: int = 0, *, fifo: bool = False, tags: bool = False) -> rowq.Queue:
        name = self.name() + ".fifo" * fifo
        self.wait(self._create(name, messages, tags=self.tags if tags else {}))
        return self.client.queue(name)

    def full_queue(self) -> rowq.Queue:
        return self.new_queue(self.size.messages)

    def dead_letters(self, messages: int | None = None, *, fifo: bool = False) -> rowq.Queue:
        """A queue that can be redriven."""
        queue = self.new_queue(self.size.messages if messages is None else messages, fifo=fifo)
        self.wait(self._create(f"to-{queue.name}", 0, dead_letters=queue.name))
        return queue

    def running_task(self) -> rowq.MoveTask:
        """With a rate it moves only as the clock does, which is not while it is looked at."""
        return self.dead_letters().redrive(to=DEEP, per_second=1)

    def holding_body(self) -> rowq.Queue:
        queue = self.new_queue()
        queue.send(self.body)
        return queue

    def holding_payload(self) -> rowq.Message:
        queue = self.new_queue()
        queue.send_payload(self.file(self.body))
        return queue.receive()[0]

    def last_id(self) -> str:
        return self.deep.send("last").id

    def leased(self, count: int = 1, queue: str = DEEP) -> list[rowq.Message]:
        messages = self.client.queue(queue).receive(count, lease=3_600)
        assert len(messages) == count
        return messages

    def all_leased(self) -> tuple[rowq.Queue, list[rowq.Message]]:
        queue = self.full_queue()
        batches = iter(lambda: queue.receive(10, lease=3_600), [])
        return queue, [message for batch in batches for message in batch]

    def file(self, text: str) -> Path:
        path = self.folder / self.name()
        path.write_text(text)
        return path

    async def fill(self) -> None:
        backlog = self.size.backlog
        await self._create(DEEP, backlog, batch=1)
        await self._create(GROUPS, backlog // 4, batch=1)
        await self._create(ONE_GROUP, backlog, groups=1)
        await self._create(DEAD, backlog)
        await self._create(DELAYED, backlog, delay_s=900)
        await self._create(IN_FLIGHT, backlog)
        while await self.engine.receive(IN_FLIGHT, limit=10, visibility_s=43_200):
            pass
        for name in (DELAYED, IN_FLIGHT):
            await self._create(name, 1)
        for number in range(self.size.queues):
            await self._create(f"{TEAM}{number}", 1, dead_letters=DEAD)
        await self.engine.run_maintenance()

    async def _create(
        self,
        name: str,
        messages: int,
        *,
        batch: int = 10,
        groups: int | None = None,
        delay_s: int | None = None,
        dead_letters: str | None = None,
        tags: dict[str, str] | None = None,
    ) -> None:
        fifo = name.endswith(".fifo")
        attributes = dict(FIFO_ATTRIBUTES) if fifo else {}
        if dead_letters:
            policy = {"deadLetterTargetArn": self.arn(dead_letters), "maxReceiveCount": 5}
            attributes["RedrivePolicy"] = json.dumps(policy)
        await self.engine.create_queue(name, attributes, tags or {})
        for start in range(0, messages, batch):
            group = f"group-{start % (groups or messages)}" if fifo else None
            numbers = range(start, min(messages, start + batch))
            bodies = [json.dumps({"kind": "mail", "n": n}) for n in numbers]
            outgoing = [Outgoing(body, delay_s=delay_s, group_id=group) for body in bodies]
            await self.engine.send(name, outgoing, sender_id=SENDER)


@contextmanager
def site(size: Size) -> Iterator[Site]:
    made, store = Site(size), MeteredStore(SqliteStore(None), DynamoStore.traits)
    with (
        made.running(),
        made.serving(store, ManualClock(SystemClock().now_ms())),
        rowq.connect(made.endpoint) as made.client,
        asyncio.Runner() as made.aio_runner,
        tempfile.TemporaryDirectory() as folder,
    ):
        made.folder = Path(folder)
        made.wait(made.fill())
        access = rowq.Access(made.client)
        for _ in range(size.queues):
            access.create_key(made.name(), send=DEEP)
            access.grant(made.role(), send=DEEP)
        made.aio_client = rowq.aio.connect(made.endpoint)
        try:
            yield made
        finally:
            made.run(made.aio_client.close)
