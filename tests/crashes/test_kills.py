"""SIGKILL, which leaves the kernel's cache as it is. A power cut is not simulated here."""

import asyncio
import os
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from tests.crashes.load import QUEUES, Load

KILLS = int(os.environ.get("KILLS", "3"))


async def survive(serve, kills, *arguments):
    load = Load(Random(0))
    for _ in range(kills):
        server = serve(*arguments)
        await load.create_queues(server.port)
        await load.try_exhausted_limits(server.port)
        running = asyncio.create_task(load.run(server.port))
        enough = asyncio.create_task(load.until_deleted(load.rng.randint(1, 300)))
        await asyncio.wait([running, enough], return_when=asyncio.FIRST_COMPLETED)
        await asyncio.sleep(load.rng.uniform(0, 0.02))
        # The process that syncs has the same standard error, so this also waits for its end.
        assert server.stop(signal.SIGKILL) == (-signal.SIGKILL, "")
        await running
    server = serve(*arguments)
    await load.create_queues(server.port)
    await load.try_exhausted_limits(server.port)
    await load.drain(server.port)
    await load.check_archives(server.port)
    assert server.stop() == (0, "")
    return load


@pytest.mark.timeout(60 + 10 * KILLS)
async def test_kills_under_load_lose_nothing_and_bring_nothing_back(serve, tmp_path):
    load = await survive(serve, KILLS)
    print(f"\n{KILLS} kills, {len(load.sent)} sends and {len(load.deleted)} deletes acknowledged")
    assert load.breaches == []
    assert {name[0] for name in load.deleted} == QUEUES.keys() - {"dead", "dead.fifo"}
    with closing(sqlite3.connect(tmp_path / ".rowq" / "rowq.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def test_the_ledger_detects_a_server_that_loses_messages(serve):
    load = await survive(serve, 1, "--memory")
    for kind in ("was lost", "allowed 4 deliveries", "not in the archive"):
        assert any(kind in breach for breach in load.breaches)


@pytest.mark.skipif(sys.platform != "linux", reason="It finds the child in /proc.")
def test_a_sync_process_that_is_stuck_does_not_keep_the_folder(serve):
    server = serve()
    server.queue().send("kept")
    pid = server.process.pid
    syncer = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
    os.kill(syncer, signal.SIGSTOP)
    try:
        server.process.kill()
        server.process.wait()
        assert serve().queue().receive_one()["Body"] == "kept"
    finally:
        os.kill(syncer, signal.SIGKILL)


def test_of_servers_that_start_together_on_a_new_folder_one_serves(launch):
    processes = [launch() for _ in range(3)]
    refused = [each for each in processes if not each.stdout.readline()]
    in_use = "Error: The data folder .rowq is in use by another process.\n"
    assert [(each.wait(), each.stderr.read()) for each in refused] == [(1, in_use)] * 2
