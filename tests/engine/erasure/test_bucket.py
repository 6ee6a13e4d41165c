"""On DynamoDB and S3: objects go within a day of their last message, and no sooner."""

import hashlib
import secrets
import time

import pytest

from rowq.engine import Order
from rowq.engine.base.clock import ManualClock
from rowq.engine.base.errors import InvalidParameterValue
from rowq.store import Put, Table
from rowq.store.dynamodb import DynamoStore
from rowq.store.payloads import Payload, Pointer
from rowq.store.payloads.names import seal_digest
from rowq.store.payloads.s3 import S3Payloads
from rowq.store.resources import Resources, create_resources
from tests.engine.site import DAY, HOUR, MINUTE, Site, both_kinds

LARGE = "x" * 20_000


class Stack(Site):
    def __init__(self, session, kind):
        self.resources = Resources.named("erasure")
        create_resources(self.resources, session)
        # The emulator dates its objects by the real clock.
        super().__init__(
            DynamoStore(self.resources, session), kind, ManualClock(int(time.time()) * 1000)
        )
        self.s3, self.payloads = session.client("s3"), S3Payloads(self.resources.bucket, session)

    async def tick(self, duration_ms=DAY - MINUTE):
        """Each tick is a new process."""
        self.clock.advance(duration_ms)
        self.restart()
        await self.engine.erasure.run(self.clock.now_ms() + MINUTE, self.payloads)
        assert self.engine.errors.total == 0

    def objects(self):
        return self.s3.list_objects_v2(Bucket=self.resources.bucket)["KeyCount"]

    async def items(self, name):
        tables = (Table.VISIBILITY, Table.MESSAGES, Table.DEDUP)
        pages = [await self.store.scan_keys(table, after=None, limit=1_000) for table in tables]
        return [key for page in pages for key in page.keys if key.partition.startswith(name)]

    def upload(self):
        seal, digest = secrets.token_hex(16), hashlib.sha256(b"scan").hexdigest()
        payload = Payload(
            self.name, self.clock.now_ms() // 1000, 4, digest, seal_digest(self.name, seal)
        )
        self.s3.put_object(Bucket=self.resources.bucket, Key=payload.key, Body=b"scan")
        body = Pointer(self.resources.bucket, payload.key).body()
        return lambda: self.send(body, payload_seal=seal, deduplication_id=secrets.token_hex())


@pytest.fixture
async def stack(moto_session, kind):
    stack = Stack(moto_session, kind)
    await stack.create(
        max_receives=1, DeduplicationWindowSeconds=60, MessageRetentionPeriod=14 * 86_400
    )
    yield stack
    await stack.store.close()


@both_kinds
async def test_a_body_goes_with_the_last_message_of_its_batch(stack):
    await stack.send(f"a{LARGE}", f"b{LARGE}")
    [*_, cancelled] = [(await stack.send(f"{each}{LARGE}"))[0] for each in "cd"]
    await stack.engine.cancel_message(stack.name, cancelled.message_id)
    await stack.delete(await stack.receive(1))
    await stack.tick()
    assert stack.objects() == 2
    assert [body[0] for body in await stack.drain()] == ["b", "c"]
    await stack.tick()
    assert stack.objects() == 0


@both_kinds
async def test_a_body_whose_row_is_still_to_come_is_not_an_orphan(stack):
    write, transact = stack.store.write, stack.store.transact

    def after_a_round(call):
        async def late(*arguments, **options):
            stack.store.write, stack.store.transact = write, transact
            await stack.tick(HOUR)
            return await call(*arguments, **options)

        return late

    stack.store.write, stack.store.transact = after_a_round(write), after_a_round(transact)
    await stack.send(LARGE)
    assert await stack.drain() == [LARGE]


@both_kinds
async def test_a_payload_outlives_a_duplicate_a_dead_letter_and_a_redriven_copy(stack):
    send, dead = stack.upload(), f"dead{stack.kind}"
    await send()
    await send()
    await stack.delete(await stack.receive(1))
    await stack.tick()
    for _ in range(2):
        await stack.receive(visibility_s=0)
    await stack.create(f"third{stack.kind}")
    await stack.engine.purge(stack.name)
    await stack.tick()
    task = await stack.engine.moves.start(dead, Order(destination=f"third{stack.kind}"))
    await stack.engine.moves.advance(dead, task.id, for_ms=MINUTE)
    await stack.engine.delete_queue(stack.name)
    await stack.engine.delete_queue(dead)
    await stack.tick()
    assert stack.objects() == 1
    assert len(await stack.drain(f"third{stack.kind}")) == 1
    await stack.tick()
    assert stack.objects() == 0


@both_kinds
async def test_a_late_send_of_an_erased_payload_is_refused(stack):
    send = stack.upload()
    await send()
    await stack.drain()
    await stack.tick(MINUTE)
    with pytest.raises(InvalidParameterValue, match="Upload it again"):
        await send()


@both_kinds
@pytest.mark.parametrize("end", ["purge", "delete_queue", "idle"])
async def test_everything_of_an_ended_queue_goes_in_a_round_that_resumes(stack, end, monkeypatch):
    monkeypatch.setattr("rowq.engine.erasure.epochs.SHARED_PAGE_KEYS", 4)
    await stack.tick()
    for number, size in enumerate([10, 3_000, 20_000] * 2):
        await stack.send(str(number).ljust(size), group=str(number))
    await stack.delete(await stack.receive(3))
    ended, stack.name = stack.name, f"kept{stack.kind}"
    await stack.create()
    await stack.send(LARGE)
    if end == "idle":
        await stack.engine.set_attributes(ended, {"IdleExpirySeconds": "60"})
    else:
        await getattr(stack.engine, end)(ended)
    stack.clock.advance(13 * HOUR)
    write, ticks = stack.store.write, 0

    async def run_out_of_time(action):
        if isinstance(action, Put):  # The round records its place after each page.
            stack.clock.advance(MINUTE)
        return await write(action)

    stack.store.write = run_out_of_time
    while stack.objects() > 1:
        await stack.tick(0)
        assert (ticks := ticks + 1) < 30
    stack.store.write = write
    assert await stack.items(ended) == []
    assert await stack.drain() == [LARGE]


@pytest.mark.parametrize("kind", [""])
async def test_the_tables_are_scanned_only_after_a_queue_has_ended(stack):
    await stack.tick()
    stack.store.scan_keys = None
    await stack.tick()
