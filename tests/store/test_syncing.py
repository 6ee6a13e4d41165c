"""Writes reach the drive whatever becomes of the process that syncs them, and on macOS too."""

import asyncio
import errno
import fcntl
import os
import signal
import subprocess
from unittest import mock

import psutil
import pytest
import uvloop

from rowq.store import Key, Put, StoreError, Table
from rowq.store.sqlite import SqliteStore, commits
from rowq.store.sqlite.folder import connect
from rowq_server import key_roots

FULL_SYNC = 51
both_loops = pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])


def put(number):
    return Put(Key(Table.VISIBILITY, "jobs", str(number)), {"n": number})


def syncer_of(folder):
    log = str(folder.resolve() / "rowq.db-wal")
    running = (each for each in psutil.Process().children() if each.status() != "zombie")
    [process] = (each for each in running if log in (file.path for file in each.open_files()))
    return process


def fail_with(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


@both_loops
def test_a_killed_syncer_is_replaced_and_no_write_fails(tmp_path, run, caplog):
    async def write_through_kills():
        store = SqliteStore(tmp_path)
        await store.write(put(0))
        for number in (1, 3):
            # Stopped first, so that it dies with a sync under way.
            (process := syncer_of(tmp_path)).send_signal(signal.SIGSTOP)
            write = asyncio.ensure_future(store.write(put(number)))
            for _ in range(5):
                await asyncio.sleep(0)
            assert not write.done()
            process.kill()
            await write
            await store.write(put(number + 1))
        syncer_of(tmp_path).kill()
        await store.write(put(5))
        assert [(await store.get(put(n).key))["n"] for n in range(6)] == list(range(6))
        await store.close()

    run(write_through_kills())
    assert "will be replaced" in caplog.text


async def test_writes_are_synced_while_no_process_can_be_started(tmp_path, monkeypatch):
    store, syncs = SqliteStore(tmp_path), []
    syncer_of(tmp_path).kill()
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", fail_with(errno.ENOMEM))
        patch.setattr(os, "fdatasync", syncs.append, raising=False)
        patch.delattr(fcntl, "F_FULLFSYNC", raising=False)
        for number in range(3):
            await store.write(put(number))
    assert len(syncs) == 3
    await store.write(put(3))
    assert syncer_of(tmp_path).is_running()
    await store.close()


async def test_a_disk_error_is_not_lost_with_the_syncer(tmp_path, monkeypatch):
    store = SqliteStore(tmp_path)
    syncer_of(tmp_path).kill()
    monkeypatch.setattr(os, "fdatasync", fail_with(errno.EIO), raising=False)
    monkeypatch.delattr(fcntl, "F_FULLFSYNC", raising=False)
    for number in range(2):
        with pytest.raises(StoreError, match="Input/output error"):
            await store.write(put(number))
    await store.close()


async def test_a_lone_caller_on_a_quick_disk_is_synced_without_the_child(tmp_path, monkeypatch):
    disk = mock.Mock(now_s=0.0, takes_s=0.0, syncs=0)

    def sync(descriptor):
        disk.syncs += 1
        disk.now_s += disk.takes_s

    store = SqliteStore(tmp_path)
    monkeypatch.setattr(commits, "time", mock.Mock(monotonic=lambda: disk.now_s))
    # This does not reach the child, so it counts only the syncs that the event loop does itself.
    monkeypatch.setattr(os, "fdatasync", sync, raising=False)
    monkeypatch.delattr(fcntl, "F_FULLFSYNC", raising=False)

    async def own_syncs(writes):
        disk.syncs = 0
        for number in range(writes):
            await store.write(put(number))
        return disk.syncs

    assert await own_syncs(commits.LONE_SYNCS + 3) == 3
    # Either a second caller or a slow sync hands the work back to the child.
    await asyncio.gather(store.write(put(0)), store.write(put(1)))
    assert await own_syncs(commits.LONE_SYNCS) == 0
    disk.takes_s = 0.01
    assert await own_syncs(commits.LONE_SYNCS + 1) == 1

    monkeypatch.setattr(os, "fdatasync", fail_with(errno.EIO), raising=False)
    with pytest.raises(StoreError, match="Input/output error"):
        await store.write(put(0))
    await store.close()


@pytest.fixture
def fully_synced(monkeypatch):
    """The inodes that are flushed in macOS's way, on any system."""
    inodes = []

    def control(descriptor, command):
        assert command == FULL_SYNC
        inodes.append(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", FULL_SYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    return inodes


async def test_the_drives_cache_is_flushed_where_fsync_does_not(tmp_path, fully_synced):
    store = SqliteStore(tmp_path)
    key_roots.in_folder(tmp_path)
    files = [tmp_path / name for name in ("rowq.db-wal", ".", "key-root")]
    assert set(fully_synced) == {file.stat().st_ino for file in files}
    fully_synced.clear()
    syncer_of(tmp_path).kill()  # so that the sync is made within reach of the test
    await store.write(put(0))
    assert fully_synced == [files[0].stat().st_ino]
    await store.close()
    assert connect(":memory:").execute("PRAGMA fullfsync").fetchall() == [(1,)]


async def test_only_a_file_system_without_full_syncs_falls_back_on_fsync(
    tmp_path, monkeypatch, fully_synced
):
    monkeypatch.setattr(fcntl, "fcntl", fail_with(errno.EIO))
    with pytest.raises(StoreError, match="Input/output error"):
        SqliteStore(tmp_path)
    monkeypatch.setattr(fcntl, "fcntl", fail_with(errno.ENOTSUP))
    await SqliteStore(tmp_path).close()
