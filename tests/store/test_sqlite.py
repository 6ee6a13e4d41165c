"""What only the SQLite store has: a disk to wait for, a folder to hold, and expiry to do."""

import asyncio
import errno
import os
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from unittest import mock

import pytest
import uvloop

from rowq.store import (
    EXPIRES,
    Absent,
    ConditionFailed,
    Delete,
    Key,
    NewerFormat,
    Put,
    StoreError,
    Table,
    Update,
    flush,
)
from rowq.store.sqlite import SqliteStore


def key(number, table=Table.VISIBILITY):
    return Key(table, "jobs", f"{number:08}")


async def count(store, table=Table.VISIBILITY):
    return len((await store.range(table, "jobs", after="", before="~", limit=10**6)).items)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "new" / "data"


@pytest.fixture
async def store(folder):
    store = SqliteStore(folder)
    yield store
    await store.close()


class Disk:
    """Holds each sync until the test lets it end."""

    def __init__(self):
        self.syncs = 0
        self.error = None
        self._started = threading.Semaphore(0)
        self._may_end = threading.Semaphore(0)

    def sync(self, descriptor):
        self.syncs += 1
        self._started.release()
        self._may_end.acquire(timeout=30)
        if self.error:
            raise self.error

    async def syncing(self):
        assert await asyncio.to_thread(self._started.acquire, timeout=30)

    def finish(self):
        self._may_end.release()


@pytest.fixture
def disk(monkeypatch):
    """For a store that is opened later, whose syncer then runs on a thread within reach."""
    disk = Disk()

    def on_a_thread(command, *, pass_fds, **_):
        (asks, stdin), (stdout, answers) = os.pipe(), os.pipe()
        threading.Thread(target=flush.serve, args=[asks, answers, *pass_fds], daemon=True).start()
        process = mock.MagicMock()
        process.stdin.fileno.return_value, process.stdout.fileno.return_value = stdin, stdout
        return process

    monkeypatch.setattr(os, "fdatasync", disk.sync, raising=False)
    monkeypatch.setattr(subprocess, "Popen", on_a_thread)
    return disk


async def started(*calls):
    tasks = [asyncio.create_task(call) for call in calls]
    await asyncio.sleep(0)
    return tasks


async def test_a_write_is_visible_at_once_and_answered_after_its_sync(disk, store):
    writes = await started(
        store.write(Put(key(1), {"n": 1})),
        store.transact([Put(key(2), {})], token="t"),
        store.put_blob("15d/jobs/1", b"body", expires_s=0),
    )
    assert await store.get(key(1)) == {"n": 1}
    await disk.syncing()
    assert not any(write.done() for write in writes)
    disk.finish()
    await asyncio.gather(*writes)
    assert disk.syncs == 1


async def test_writes_that_arrive_during_a_sync_share_the_next(disk, store):
    (first,) = await started(store.write(Put(key(0), {})))
    await disk.syncing()
    later = [(await started(store.write(Put(key(n), {}))))[0] for n in range(1, 50)]
    disk.finish()
    await first
    await disk.syncing()
    assert not any(write.done() for write in later)
    disk.finish()
    await asyncio.gather(*later)
    assert disk.syncs == 2


async def test_a_failed_condition_waits_for_the_write_that_it_found(disk, store):
    claim = Put(key(1), {"n": 1}, Absent("n"))
    (winner,) = await started(store.write(claim))
    await disk.syncing()
    losers = await started(store.write(claim), store.transact([claim], token="t"))
    await asyncio.sleep(0)
    assert not any(loser.done() for loser in losers)
    disk.finish()
    disk.finish()
    await winner
    for loser in losers:
        with pytest.raises(ConditionFailed):
            await loser


async def test_an_idle_store_leaves_the_disk_alone(disk, store):
    await store.expire(0)
    assert disk.syncs == 0


async def test_a_cancelled_write_does_not_disturb_those_that_share_its_sync(disk, store):
    cancelled, kept = await started(*(store.write(Put(key(n), {})) for n in range(2)))
    await disk.syncing()
    cancelled.cancel()
    disk.finish()
    assert await kept is None
    assert cancelled.cancelled()


async def test_a_failed_sync_fails_its_writes_and_every_later_one(disk, store):
    writes = await started(*(store.write(Put(key(n), {})) for n in range(2)))
    await disk.syncing()
    writes += await started(store.write(Put(key(2), {})))
    disk.error = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    disk.finish()
    for write in [*writes, store.write(Put(key(3), {}))]:
        with pytest.raises(StoreError, match=r"No space left on device.*restart"):
            await write
    assert await store.get(key(3)) is None


@pytest.fixture
def processes(monkeypatch):
    """Those that are started from now on."""
    processes, start = [], subprocess.Popen

    def start_and_note(*args, **kwargs):
        processes.append(start(*args, **kwargs))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", start_and_note)
    return processes


async def test_syncs_go_on_through_the_signals_that_stop_a_server(processes, store):
    await store.write(Put(key(0), {}))
    for stop in (signal.SIGINT, signal.SIGTERM):
        processes[0].send_signal(stop)
        await store.write(Put(key(stop), {}))
    await store.close()
    assert processes[0].poll() is not None


@contextmanager
def files_limited_to(size_bytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


# SQLite holds the smaller until the commit, and starts to write the larger before it.
@pytest.mark.parametrize("blob_bytes", [1_200_000, 20_000_000])
async def test_a_full_disk_fails_the_whole_group_and_writing_resumes_with_room(store, blob_bytes):
    await store.write(Put(key(0), {}))
    with files_limited_to(1_000_000):
        outcomes = await asyncio.gather(
            store.write(Put(key(1), {})),
            store.write(Put(key(1), {}, Absent("none"))),
            store.put_blob("15d/jobs/1", bytes(blob_bytes), expires_s=0),
            return_exceptions=True,
        )
    assert [type(outcome) for outcome in outcomes] == [StoreError] * 3
    assert "disk" in str(outcomes[0])
    await store.write(Put(key(2), {}))
    assert [await store.get(key(n)) for n in range(3)] == [{}, None, {}]


async def test_what_was_rolled_back_is_not_read_from_memory(store):
    await store.write(Put(key(0), {"n": 0}))
    with files_limited_to(1_000_000):
        await asyncio.gather(
            store.write(Update(key(0), add={"n": 1})),
            store.write(Put(key(1), {"n": 1})),
            store.put_blob("15d/jobs/1", bytes(1_200_000), expires_s=0),
            return_exceptions=True,
        )
    assert [await store.get(key(n)) for n in range(2)] == [{"n": 0}, None]


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_closing_settles_the_writes_under_way(folder, run):
    async def close_while_writing():
        store = SqliteStore(folder)
        writes = [(await started(store.write(Update(key(1), add={"n": 1}))))[0] for _ in range(5)]
        await store.close()
        await asyncio.gather(*writes)
        with pytest.raises(StoreError, match="closed"):
            await store.write(Put(key(2), {}))

    run(close_while_writing())
    reopened = SqliteStore(folder)
    assert run(reopened.get(key(1))) == {"n": 5}
    run(reopened.close())


def in_another_process(folder, statement):
    program = (
        "import asyncio, os, pathlib, sys\n"
        "from rowq.store import *\n"
        "from rowq.store.sqlite import SqliteStore\n"
        f"store = SqliteStore(pathlib.Path(sys.argv[1]))\n{statement}"
    )
    return subprocess.run([sys.executable, "-c", program, folder], capture_output=True, text=True)


async def test_an_answered_write_survives_its_process_being_killed(folder):
    write = "store.write(Put(Key(Table.VISIBILITY, 'jobs', '00000001'), {'n': 1}))"
    killed = in_another_process(folder, f"asyncio.run({write}); os.kill(os.getpid(), 9)")
    assert killed.returncode == -9
    store = SqliteStore(folder)
    assert await store.get(key(1)) == {"n": 1}
    await store.close()


async def test_a_folder_is_for_one_process_at_a_time(store, folder):
    assert f"{folder} is in use by another process" in in_another_process(folder, "").stderr
    await store.close()
    assert in_another_process(folder, "").returncode == 0


async def test_the_data_is_private_to_its_user(store, folder):
    await store.write(Put(key(1), {}))
    assert folder.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}


async def test_a_newer_format_is_refused_and_left_as_it_is(store, folder):
    await store.close()
    with closing(sqlite3.connect(folder / "rowq.db")) as database:
        database.execute("PRAGMA user_version = 99")
    stored = (folder / "rowq.db").read_bytes()
    for _ in range(2):  # a refusal keeps no lock
        with pytest.raises(NewerFormat, match="format 99"):
            SqliteStore(folder)
    assert (folder / "rowq.db").read_bytes() == stored


def test_a_folder_that_cannot_be_used_is_named_with_the_cause(tmp_path):
    (tmp_path / "rowq.db").write_text("These are somebody's notes. " * 100)
    with pytest.raises(StoreError, match=f"{tmp_path}: file is not a database"):
        SqliteStore(tmp_path)
    with pytest.raises(StoreError, match="Not a directory"):
        SqliteStore(tmp_path / "rowq.db" / "data")


async def test_a_copy_taken_while_the_store_is_open_is_a_data_folder(store, folder, tmp_path):
    await store.write(Put(key(1), {"n": 1}))
    with closing(sqlite3.connect(folder / "rowq.db")) as database:
        database.execute("VACUUM INTO ?", [str(tmp_path / "rowq.db")])
    restored = SqliteStore(tmp_path)
    await restored.write(Update(key(1), add={"n": 1}))
    assert await restored.get(key(1)) == {"n": 2}
    assert (tmp_path / "rowq.db").stat().st_mode & 0o777 == 0o600
    await restored.close()


async def test_without_a_folder_nothing_is_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = SqliteStore(None)
    await store.write(Put(key(1), {"n": 1}))
    assert await store.get(key(1)) == {"n": 1}
    await store.close()
    assert not list(tmp_path.iterdir())


async def test_only_what_is_past_its_time_expires(store):
    for table in Table:
        for number, item in enumerate([{EXPIRES: 99}, {EXPIRES: 100}, {}, {EXPIRES: 99}]):
            await store.write(Put(key(number, table), item))
        await store.write(Update(key(3, table), {EXPIRES: 101}))
    for expires_s in (99, 100):
        await store.put_blob(f"15d/jobs/{expires_s}", b"body", expires_s=expires_s)
    await store.expire(100)
    for table in Table:
        found = [await store.get(key(number, table)) for number in range(4)]
        assert found == [None, {EXPIRES: 100}, {}, {EXPIRES: 101}]
    assert await store.get_blob("15d/jobs/99", start=0, end=4) is None
    assert await store.get_blob("15d/jobs/100", start=0, end=4) == b"body"


async def test_expiry_works_past_live_items_in_bounded_steps(store):
    live, dead = 3_000, 40_000
    items = [Put(key(n), {EXPIRES: 200 if n < live else 1}) for n in range(live + dead)]
    await store.transact(items, token="t")
    left = []
    for _ in range(5):
        await store.expire(100)
        left.append(await count(store))
    assert left[-1] == live
    assert any(live < each < live + dead for each in left)


async def test_freed_space_is_used_again(folder):
    sizes = []
    for turn in range(3):
        store = SqliteStore(folder)
        keys = [key(turn * 1000 + n) for n in range(1000)]
        await store.transact([Put(each, {"body": bytes(2000)}) for each in keys], token="t")
        await store.transact([Delete(each) for each in keys], token="t")
        await store.close()
        sizes.append(sum(path.stat().st_size for path in folder.iterdir()))
    assert sizes[0] > 2_000_000
    assert sizes[-1] < sizes[0] * 1.1
