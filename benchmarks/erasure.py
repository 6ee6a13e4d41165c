"""What the erasure job costs, in write units. Metered on SQLite, with DynamoDB's traits.

Each case has one full page of messages, so that it pays for exactly one more listing than an empty
round does. A message's share leaves out what the empty round costs.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import cache
from random import Random
from typing import NamedTuple, cast

from benchmarks.bodies import random_body
from benchmarks.figures import Figure
from rowq.engine import Engine, Outgoing
from rowq.engine.base.clock import ManualClock, SystemClock
from rowq.engine.erasure.blobs import SHARED_PAGE_BLOBS
from rowq.engine.erasure.service import ROUND_INTERVAL_MS
from rowq.store import lifetimes
from rowq.store.dynamodb import DynamoStore
from rowq.store.payloads import Payload, Payloads, Pointer
from rowq.store.payloads.names import seal_digest
from rowq.store.sqlite import SqliteStore
from rowq_cli.cost.billing import Bill, MeteredStore

MESSAGES = SHARED_PAGE_BLOBS
QUEUE = "scanned-documents"
OTHER_QUEUE = "purged"


class Case(NamedTuple):
    name: str
    # The job never reads a body, so any size that goes to S3 costs the same.
    body_bytes: int = 2 * DynamoStore.traits.item_bytes
    fifo: bool = False
    is_payload: bool = False


OBJECT = Case("a body in S3")
FIFO_OBJECT = Case("a FIFO body in S3", fifo=True)
PAYLOAD = Case("a large payload", is_payload=True)
SMALL = Case("200 B", body_bytes=200)


class Costs(NamedTuple):
    """For one message."""

    send_receive_delete: Bill
    round_while_waiting: Bill
    erasure: Bill


class PayloadKeys:
    """The part of a payload store that the job uses, with its requests on the store's bill."""

    def __init__(self, store: MeteredStore) -> None:
        self._store = store
        self.keys: set[str] = set()

    async def list(self, *, after: str, limit: int) -> Sequence[str]:
        self._store.bill += Bill(requests=1, s3_lists=1)
        return sorted(key for key in self.keys if key > after)[:limit]

    async def erase(self, payload: Payload) -> None:
        self._store.bill.requests += 1
        self.keys.remove(payload.key)


class Deployment:
    """One queue. Each step returns its bill."""

    def __init__(self, store: MeteredStore, case: Case) -> None:
        self._store, self._case = store, case
        self._clock = ManualClock(SystemClock().now_ms())
        self._payloads = PayloadKeys(store)
        self._rng = Random(0)
        self.engine = Engine(store, clock=self._clock, stream_counts=True)
        self.queue = QUEUE + ".fifo" * case.fifo

    async def send(self) -> Bill:
        self._store.bill = Bill()
        body = random_body(self._case.body_bytes, self._rng)
        for number in range(MESSAGES):
            if self._case.is_payload:
                message = self._upload()
            elif self._case.fifo:
                message = Outgoing(body, group_id="customer", deduplication_id=str(number))
            else:
                message = Outgoing(body)
            await self.engine.send(self.queue, [message], sender_id="sender")
        return self._store.bill

    async def consume(self) -> Bill:
        self._store.bill = Bill()
        for _ in range(MESSAGES):
            (delivery,) = await self.engine.receive(self.queue)
            await self.engine.delete(self.queue, [delivery.receipt_handle])
        return self._store.bill

    async def next_round(self) -> Bill:
        self._store.bill = Bill()
        self._clock.advance(ROUND_INTERVAL_MS)
        await self.engine.erasure.run(self._clock.now_ms() + 1, cast(Payloads, self._payloads))
        if self.engine.errors.total:
            raise RuntimeError("The erasure job failed.")
        return self._store.bill

    async def has_objects(self) -> bool:
        self._store.bill = Bill()
        blobs = await self._store.list_blobs(f"{lifetimes.STANDARD}/", after="", limit=1)
        return bool(blobs or self._payloads.keys)

    def _upload(self) -> Outgoing:
        seal, digest = self._rng.randbytes(16).hex(), hashlib.sha256(b"scan").hexdigest()
        now_s = self._clock.now_ms() // 1000
        payload = Payload(self.queue, now_s, 4, digest, seal_digest(self.queue, seal))
        self._payloads.keys.add(payload.key)
        return Outgoing(Pointer("rowq-production-bodies", payload.key).body(), payload_seal=seal)


@asynccontextmanager
async def _deployed(case: Case) -> AsyncIterator[Deployment]:
    store = MeteredStore(SqliteStore(None), DynamoStore.traits)
    deployment = Deployment(store, case)
    try:
        attributes = {"FifoQueue": "true"} if case.fifo else {}
        await deployment.engine.create_queue(deployment.queue, attributes, {})
        # A deployment's first round scans the tables whether or not anything was purged.
        await deployment.next_round()
        yield deployment
    finally:
        await store.close()


@cache
def of_an_empty_round() -> Bill:
    async def measure() -> Bill:
        async with _deployed(SMALL) as deployment:
            return await deployment.next_round()

    return asyncio.run(measure())


def of_an_object(*, fifo: bool) -> Bill:
    """What it costs to erase a batch's object, if its messages are deleted within a round."""
    return costs(FIFO_OBJECT if fifo else OBJECT).erasure


def _share(whole_round: Bill) -> Bill:
    return (whole_round - of_an_empty_round()) * (1 / MESSAGES)


@cache
def costs(case: Case) -> Costs:
    async def measure() -> tuple[Bill, Bill, Bill]:
        async with _deployed(case) as deployment:
            sent, waiting = await deployment.send(), await deployment.next_round()
            consumed, erased = await deployment.consume(), await deployment.next_round()
            if await deployment.has_objects():
                raise RuntimeError("The round left the objects of deleted messages.")
            return sent + consumed, waiting, erased

    life, waiting, erased = asyncio.run(measure())
    return Costs(life * (1 / MESSAGES), _share(waiting), _share(erased))


async def _round_after_purge(*, of_this_queue: bool) -> Bill:
    async with _deployed(SMALL) as deployment:
        await deployment.engine.create_queue(OTHER_QUEUE, {}, {})
        await deployment.send()
        await deployment.engine.purge(deployment.queue if of_this_queue else OTHER_QUEUE)
        return await deployment.next_round()


def run() -> Iterator[Figure]:
    bills = {"a round that finds nothing": of_an_empty_round()}
    for case in (OBJECT, FIFO_OBJECT, PAYLOAD):
        life, waiting, erased = costs(case)
        bills[f"{case.name}: send, receive, delete"] = life
        bills[f"{case.name}: erasing it"] = erased
        bills[f"{case.name}: each round while it waits"] = waiting
    for name, is_purged in [("purged", True), ("scanned after another queue's purge", False)]:
        bill = asyncio.run(_round_after_purge(of_this_queue=is_purged))
        bills[f"{SMALL.name}: {name}"] = _share(bill)
    for name, bill in bills.items():
        yield Figure(name, bill.total, note=str(bill))
