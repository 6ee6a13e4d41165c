"""Marked bodies of every size, removed in every way, leave no mark in any file of the folder."""

import asyncio
import hashlib
import re
import secrets
import sqlite3
from contextlib import closing
from itertools import count
from random import Random

import pytest

from rowq.engine import Order
from rowq.jobs import Host, background_jobs, run_in_order
from rowq.store import StoreError
from rowq.store.payloads import Payload, Pointer
from rowq.store.payloads.names import seal_digest
from rowq.store.sqlite import SqliteStore
from rowq_server.payload_folder import PayloadFolder
from tests.engine.site import DAY, MINUTE, SECOND, Site, both_kinds

SIZES = (20, 900, 4_000, 16_300, 65_536, 300_000)


class Server(Site):
    def __init__(self, folder, kind=""):
        self.folder, self._marks = folder, count()
        super().__init__(SqliteStore(folder), kind)
        self.payloads = PayloadFolder(folder / "payloads", self.clock)

    async def reopen(self):
        await self.store.close()
        self.store = SqliteStore(self.folder)
        self.restart()

    def marked(self, word, size):
        return f"<{word}{next(self._marks):05}>" * (size // 11)

    async def send_every_size(self, word, **options):
        sent = [(await self.send(self.marked(word, size), **options))[0] for size in SIZES]
        sent += await self.send(*(self.marked(word, size) for size in SIZES), **options)
        return [*sent, await self.send_payload(self.marked(word, 50_000), **options)]

    async def send_payload(self, text, **options):
        async def chunks():
            yield text.encode()

        seal, digest = secrets.token_hex(16), hashlib.sha256(text.encode()).hexdigest()
        now_s = self.clock.now_ms() // 1000
        payload = Payload(self.name, now_s, len(text), digest, seal_digest(self.name, seal))
        await self.payloads.store(payload, chunks())
        await self.payloads.keep(payload, 50)
        body = Pointer(self.payloads.bucket, payload.key).body()
        return (await self.send(body, payload_seal=seal, **options))[0]

    async def wait(self, duration_ms=40 * SECOND):
        """The jobs run at least this often on a real server."""
        self.clock.advance(duration_ms)
        host = Host(lambda *_: asyncio.sleep(0), self.payloads, self.engine.run_maintenance)
        await run_in_order(self.engine, background_jobs(self.engine, host))

    def marks(self, word):
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        pattern = rf"<{word}\d{{5}}>".encode()
        return {mark for path in files for mark in re.findall(pattern, path.read_bytes())}


@pytest.fixture
async def server(tmp_path, kind):
    server = Server(tmp_path, kind)
    await server.wait()
    yield server
    await server.store.close()


async def deleted(server):
    await server.create()
    await server.send_every_size("gone")
    await server.drain()


async def deleted_behind_one_in_flight(server):
    await server.create()
    await server.send("first")
    for size in SIZES:
        await server.send(server.marked("gone", size))
    await server.delete((await server.receive(visibility_s=3_600))[1:])


async def cancelled(server):
    await server.create()
    await server.send("first")
    for each in await server.send_every_size("gone"):
        await server.engine.cancel_message(server.name, each.message_id)


async def expired(server):
    await server.create(MessageRetentionPeriod=60)
    await server.send_every_size("gone")
    await server.wait(SECOND)
    server.clock.advance(MINUTE)


async def expired_while_parked_or_delayed(server):
    await server.create(MessageRetentionPeriod=60)
    for group in range(160):
        await server.send(server.marked("gone", 100), group=str(group))
    await server.send_every_size("gone", group="0")
    for _ in range(16):
        await server.receive(visibility_s=3_600)
    await server.engine.set_attributes(server.name, {"DelaySeconds": "900"})
    await server.send_every_size("gone")
    server.clock.advance(MINUTE)


async def purged(server):
    await server.create(**{} if server.kind else {"MaximumDelaySeconds": 300 * 86_400})
    await server.send_every_size("gone", **{} if server.kind else {"delay_s": 300 * 86_400})
    await server.engine.purge(server.name)


async def queue_deleted(server):
    await server.create()
    await server.send_every_size("gone")
    await server.engine.delete_queue(server.name)


async def queue_created_again(server):
    await queue_deleted(server)
    server.clock.advance(MINUTE)
    await server.create()


async def queue_expired(server):
    await server.create(IdleExpirySeconds=60)
    await server.send_every_size("gone")
    server.clock.advance(66 * SECOND)


async def dead_lettered_in_a_race_then_redriven(server):
    await server.create(max_receives=1)
    await server.send_every_size("gone")
    for _ in range(4):
        await asyncio.gather(*(server.receive(visibility_s=0) for _ in range(8)))
    await server.wait()
    task = await server.engine.moves.start(f"dead{server.kind}", Order())
    await server.engine.moves.advance(task.source, task.id, for_ms=DAY)
    await server.wait()
    assert len(list((server.folder / "payloads" / "50").iterdir())) == 1
    assert len(await server.drain()) == 2 * len(SIZES) + 1


async def sent_as_racing_duplicates(server):
    await server.create(DeduplicationWindowSeconds=600)
    sends = [server.send(server.marked("gone", 65_536), deduplication_id="one") for _ in range(8)]
    await asyncio.gather(*sends)
    await server.send_payload(server.marked("gone", 5_000), deduplication_id="one")
    assert len(await server.drain()) == 1


async def deleted_while_the_store_was_failing(server):
    async def refuse(name):
        raise StoreError("Not now.")

    await server.create()
    await server.send_every_size("gone")
    server.store.delete_blob = refuse
    await server.drain()
    del server.store.delete_blob


WAYS = [
    deleted,
    deleted_behind_one_in_flight,
    cancelled,
    expired,
    expired_while_parked_or_delayed,
    purged,
    queue_deleted,
    queue_created_again,
    queue_expired,
    dead_lettered_in_a_race_then_redriven,
    sent_as_racing_duplicates,
    deleted_while_the_store_was_failing,
]


@both_kinds
@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("remove", WAYS)
async def test_no_mark_is_left_within_a_minute(server, remove, restarts):
    await remove(server)
    server.name = f"kept{server.kind}"
    await server.create()
    await server.send_every_size("kept")
    if restarts:
        await server.reopen()
    await server.wait()
    assert server.marks("gone") == set()
    assert len(server.marks("kept")) == len(await server.drain()) == 2 * len(SIZES) + 1


@pytest.mark.parametrize("kind", [""])
async def test_no_mark_is_left_between_the_messages_that_stay(server):
    """SQLite leaves copies of rows behind when it rebalances its pages."""
    await server.create()
    rng = Random(1)
    sends = [server.send(server.marked("some", rng.choice([22, 110, 440]))) for _ in range(3_000)]
    await asyncio.gather(*sends)
    held = [each for _ in range(300) for each in await server.receive(visibility_s=3_600)]
    rng.shuffle(held)
    await asyncio.gather(*(server.delete([each]) for each in held[:2_300]))
    await server.wait()
    assert server.marks("some") == {each.body[:11].encode() for each in held[2_300:]}
    await server.reopen()
    with closing(sqlite3.connect(server.folder / "rowq.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("kind", [""])
async def test_a_purge_gives_the_space_back(server):
    await server.create()
    await asyncio.gather(*(server.send("x" * 200_000) for _ in range(100)))
    await server.engine.purge(server.name)
    await server.wait()
    assert sum(path.stat().st_size for path in server.folder.glob("rowq.db*")) < 1_000_000


async def test_what_an_earlier_release_left_in_free_pages_is_erased(tmp_path):
    await SqliteStore(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "rowq.db", isolation_level=None)) as database:
        database.executescript("PRAGMA auto_vacuum = NONE; VACUUM; PRAGMA secure_delete = FAST")
        database.execute("INSERT INTO blobs VALUES ('old', 0, ?)", [b"<gone00001>" * 9_000])
        database.execute("DELETE FROM blobs")
    assert b"<gone00001>" in (tmp_path / "rowq.db").read_bytes()
    server = Server(tmp_path)
    await server.wait()
    assert server.marks("gone") == set()
    await server.store.close()


@pytest.mark.parametrize("kind", [""])
async def test_a_backup_that_holds_up_erasure_is_reported(server, caplog):
    await server.create()
    with closing(sqlite3.connect(server.folder / "rowq.db", isolation_level=None)) as backup:
        await server.send(server.marked("gone", 100))
        backup.execute("BEGIN").execute("SELECT count(*) FROM visibility")
        await server.drain()
        for _ in range(6):
            await server.wait()
    assert "Another program is reading the database" in caplog.text
    await server.wait()
    assert server.marks("gone") == set()
