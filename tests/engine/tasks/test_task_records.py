"""Older and newer releases run the same move tasks."""

import json

import pytest

from rowq.engine import Engine, Order, Outgoing, Status
from rowq.store import Key, Put, Table

# Release 0.1.0 fails on a record that has any other field.
FIRST_FIELDS = {"source", "id", "order", "started_ms", "to_move", "status", "moved", "failure"}
FIRST_FIELDS |= {"reached", "next_ms", "revision"}


@pytest.fixture
async def started(open_store, clock):
    """A task on a dead-letter queue that holds two stray messages."""
    engine = Engine(store := open_store(), clock=clock)
    await engine.create_queue("dead", {}, {})
    policy = {"deadLetterTargetArn": "arn:aws:sqs:::dead", "maxReceiveCount": 1}
    await engine.create_queue("jobs", {"RedrivePolicy": json.dumps(policy)}, {})
    await engine.send("dead", [Outgoing("a"), Outgoing("b")], sender_id="test")
    task = await engine.moves.start("dead", Order())
    [(sort, _)] = (await store.range(Table.QUEUES, "dead#moves", after="", before="~", limit=9))[0]
    return engine, store, task, Key(Table.QUEUES, "dead#moves", sort)


async def test_what_was_left_is_stored_where_the_first_release_ignores_it(started):
    engine, store, task, key = started
    await engine.moves.advance("dead", task.id, for_ms=1_000)
    ended = await engine.moves.get("dead", task.id)
    assert ended.left == (("CouldNotDetermineMessageSource", None, 2),)
    record = json.loads((await store.get(key))["record"])
    assert (record.keys(), len(record["order"])) == (FIRST_FIELDS, 5)


async def test_what_a_newer_release_added_is_written_back(started):
    engine, store, task, key = started
    item = await store.get(key)
    record = json.loads(item["record"])
    record |= {"newer": [1], "order": [*record["order"], "newer"]}
    await store.write(Put(key, {**item, "record": json.dumps(record), "newer": 7}))
    assert (await engine.moves.advance("dead", task.id, for_ms=1_000)).status is Status.FAILED
    item = await store.get(key)
    record = json.loads(item["record"])
    assert (item["newer"], record["newer"], record["order"][5:]) == (7, [1], ["newer"])
