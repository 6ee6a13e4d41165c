"""The largest items, keys, expressions and transactions. `Strict` holds each to its limit."""

import json

import pytest

from rowq.engine import Change, Order, Status
from rowq.engine.model.attribute_types import MAX_POLICY_CHARACTERS
from rowq.engine.model.patterns import MAX_PATTERN_CHARACTERS
from rowq.engine.model.validation import MAX_TAGS
from rowq.engine.tasks.task import MAX_IDS, Task
from rowq.engine.timeline.rows import row_key, time_bound
from rowq.store import Key, Put, Table
from tests.aws_limits.strict import TRANSACTION_ITEMS

# Four bytes, and twelve if JSON escapes it.
WIDE = "\U0001f4a1"
SENDER = "s" * 128


async def test_a_queues_record_fits_at_its_largest(engine):
    policy = json.dumps({"Id": WIDE * (MAX_POLICY_CHARACTERS - 10)}, ensure_ascii=False)
    tags = {chr(ord(WIDE) + number) * 128: WIDE * 256 for number in range(MAX_TAGS)}
    await engine.create_queue("q" * 80, {"Policy": policy}, tags)
    assert await engine.tags("q" * 80) == tags


async def test_a_move_tasks_record_fits_at_its_largest(engine):
    uuid = "01a00000-0000-7000-8000-000000000000"
    order = Order("q" * 80, 500, [uuid] * MAX_IDS, WIDE * MAX_PATTERN_CHARACTERS)
    task, key = Task("d" * 80, uuid, order, 0, 0), Key(Table.QUEUES, "jobs#moves", "task")
    await engine.store.write(Put(key, task.to_item(0)))
    assert Task.from_item(await engine.store.get(key)) == task


@pytest.mark.parametrize("suffix", ["", ".fifo"])
async def test_the_widest_batch_is_sent_dead_lettered_and_redriven(
    aws, engine, create, send, clock, suffix
):
    """Each message has a group of its own, and the longest ids and names."""
    name, dead = (letter * (80 - len(suffix)) + suffix for letter in "qd")
    bodies = [str(number) * 7_000 for number in range(10)]
    await create(name, dead=dead)
    await send(name, *bodies, sender=SENDER)
    assert len(await engine.receive(name, limit=10, attempt_id="a" * 128)) == 10
    clock.advance(60_000)
    assert await engine.receive(name) == []
    clock.advance(1_000)
    task = await engine.moves.start(dead, Order())
    task = await engine.moves.advance(dead, task.id, for_ms=60_000)
    assert (task.status, task.moved) == (Status.COMPLETED, 10)
    assert sorted(each.body for each in await engine.receive(name, limit=10)) == bodies
    # In a FIFO queue a group has five writes here, and at most seven. The task has two.
    assert aws.largest_transaction >= (50 if suffix else 3)
    assert aws.largest_transaction + 2 * 10 <= TRANSACTION_ITEMS


async def test_a_counter_takes_all_its_periods_in_one_update(aws, engine, create, clock):
    await create("jobs")
    queue, hour_ms = await engine.queue("jobs"), clock.now_ms() // 3_600_000 * 3_600_000 - 3_600_000
    rows = [time_bound(hour_ms + minute * 60_000) + "0" * 19 for minute in range(60)]
    item = {"m0": b"", "v": 0, "t": clock.now_ms()}
    await engine.count_changes([Change(row_key(queue, row), None, item) for row in rows])
    ((_, counter),) = await engine.store.read(Table.QUEUES, f"{queue.prefix}minutes", limit=9)
    # Each minute also has an item of its own, which holds its seconds.
    assert (aws.calls["UpdateItem"], len(counter)) == (1 + 60, 61)
