"""What a data folder keeps once its messages are gone."""

import sqlite3
from contextlib import closing

import pytest

from rowq.engine import Engine, Outgoing
from rowq.store.sqlite import SqliteStore


async def drain(engine, name):
    while received := await engine.receive(name, limit=10):
        await engine.delete(name, [each.receipt_handle for each in received])


@pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
@pytest.mark.parametrize("remove", [drain, Engine.purge, Engine.delete_queue])
async def test_messages_that_are_gone_leave_nothing_on_disk(tmp_path, clock, name, remove):
    store = SqliteStore(tmp_path)
    engine = Engine(store, clock=clock)
    fifo = {"FifoQueue": "true", "ContentBasedDeduplication": "true"} if "." in name else {}
    group = "g" if fifo else None
    for queue in (name, f"other-{name}"):
        await engine.create_queue(queue, fifo, {})
    for number in range(40):
        message = Outgoing(str(number).ljust(30_000 * (number % 2)), group_id=group)
        await engine.send(name, [message], sender_id="sender")
    await engine.send(f"other-{name}", [Outgoing("x" * 30_000, group_id="g")], sender_id="sender")
    await remove(engine, name)
    clock.advance(2 * 3_600_000)
    await engine.erasure.run(clock.now_ms() + 60_000)
    await engine.run_maintenance()
    assert len((await engine.receive(f"other-{name}"))[0].body) == 30_000
    await store.close()

    with closing(sqlite3.connect(tmp_path / "rowq.db")) as database:
        tables = ("p FROM visibility", "p FROM messages", "p FROM dedup", "name FROM blobs")
        left = [key for table in tables for (key,) in database.execute(f"SELECT {table}")]
    assert [key for key in left if "other-" not in key] == []
