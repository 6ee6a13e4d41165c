import asyncio
import hashlib
import json
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from click.testing import CliRunner

import rowq
from rowq.store.payloads import Payload
from rowq.store.sqlite import SqliteStore
from rowq_cli.main import main
from rowq_server.payload_folder import DAY_S, SWEEP_INTERVAL_S, PayloadFolder
from tests.payloads.links import read

ADMIN = "admin:a-secret-of-some-length"


def back_up(source, target):
    return CliRunner().invoke(main, ["backup", str(target), "--data", str(source), "--json"])


@pytest.fixture
async def data(tmp_path):
    await SqliteStore(tmp_path / "data").close()
    return tmp_path / "data"


@pytest.fixture
def folder(data, clock):
    return PayloadFolder(data / "payloads", clock)


@pytest.fixture
async def payload(folder, clock):
    async def chunks():
        yield b"scan"

    made = Payload("jobs", clock.now_ms() // 1000, 4, hashlib.sha256(b"scan").hexdigest(), "0" * 32)
    await folder.store(made, chunks())
    return made


def test_a_backup_of_a_busy_server_restores_its_messages_payloads_and_keys(serve, tmp_path):
    server = serve("--data", "what? a #name", ROWQ_ADMIN_KEY=ADMIN)
    client = rowq.connect(server.endpoint, key=ADMIN)
    key = rowq.Access(client).create_key("reader", consume="*")
    client.create_queue("scans").send_payload(b"scan")
    jobs, acknowledged, done = client.create_queue("jobs"), [], threading.Event()

    def send():
        while not done.is_set():
            jobs.send(str(len(acknowledged)))
            acknowledged.append(str(len(acknowledged)))

    jobs.send("0")
    acknowledged.append("0")
    with ThreadPoolExecutor() as threads:
        sending = threads.submit(send)
        before = list(acknowledged)
        result = back_up(tmp_path / "what? a #name", tmp_path / "backups/monday")
        done.set()
        sending.result()
    assert json.loads(result.stdout)["payloads"] == 1
    assert server.stop() == (0, "")
    shutil.rmtree(tmp_path / "what? a #name")

    copy = tmp_path / "backups/monday"
    assert [path for path in (copy, *copy.rglob("*")) if path.stat().st_mode & 0o077] == []
    endpoint = serve("--data", copy, ROWQ_ADMIN_KEY=ADMIN).endpoint
    restored = rowq.connect(endpoint, key=f"{key.id}:{key.secret}")
    assert [read(message) for message in restored.queue("scans").receive()] == [b"scan"]
    bodies = sorted((message.body for message in restored.queue("jobs").peek()), key=int)
    assert len(bodies) >= len(before)
    assert bodies == acknowledged[: len(bodies)]


@pytest.mark.parametrize("change", ["erase", "expire", "keep", "keep once copied"])
async def test_a_payload_that_changes_during_a_backup_is_copied_once(
    data, folder, payload, clock, monkeypatch, tmp_path, change
):
    copy_file, loop = shutil.copyfile, asyncio.get_running_loop()

    async def interfere():
        if change == "erase":
            await folder.erase(payload)
        elif change == "expire":
            clock.advance(3 * DAY_S * 1000)
            await folder.run_maintenance()
        else:
            await folder.keep(payload, 150)

    def copy_with_interference(source, target):
        if change == "keep once copied":
            copy_file(source, target)
        asyncio.run_coroutine_threadsafe(interfere(), loop).result()
        if change != "keep once copied":
            copy_file(source, target)

    monkeypatch.setattr(shutil, "copyfile", copy_with_interference)
    assert (await asyncio.to_thread(back_up, data, tmp_path / "copy")).exit_code == 0
    (copied,) = (tmp_path / "copy").rglob(payload.name)
    assert (copied.parent.name, copied.read_bytes()) == (
        "150" if "keep" in change else "2",
        b"scan",
    )

    if "keep" not in change:
        clock.advance(SWEEP_INTERVAL_S * 1000)
        await interfere()
        assert folder.open(payload) is None


def test_a_backup_that_fails_leaves_nothing_and_replaces_nothing(data, tmp_path):
    def error(source, target):
        result = back_up(source, tmp_path / target)
        assert (result.exit_code, [path.name for path in tmp_path.iterdir()]) == (1, ["data"])
        return result.stderr

    assert "is not a data folder" in error(tmp_path / "missing", "copy")
    assert "already exists" in error(data, "data")
    assert "Cannot back up" in error(data, "data/rowq.db/copy")
    with closing(sqlite3.connect(data / "rowq.db")) as database:
        database.execute("PRAGMA user_version = 999")
    assert "Upgrade rowq" in error(data, "copy")
    (data / "rowq.db").write_text("This is no database. " * 100)
    assert "not a database" in error(data, "copy")
