"""A queue in replace mode, with a message that can be replaced and a cancel task that has ended."""

from rowq.engine import Kind, Order, Outgoing

NAME = "debounced"


async def _send(engine, body):
    (sent,) = await engine.send(NAME, [Outgoing(body, deduplication_id="one")], sender_id="maker")
    return sent


async def fill(engine):
    await engine.create_queue(NAME, {"DeduplicationMode": "replace"}, {})
    await _send(engine, "cancelled")
    task = await engine.moves.start(
        NAME, Order(pattern='{"body": ["cancelled"]}', kind=Kind.CANCEL)
    )
    await engine.moves.advance(NAME, task.id, for_ms=10_000)
    await _send(engine, "waiting")


async def check(engine, drain):
    (task,) = await engine.moves.latest(NAME, 10)
    assert (task.order.kind, task.moved) == (Kind.CANCEL, 1)
    assert (await _send(engine, "latest")).replaced_id
    assert [each.body for each in await drain(engine, NAME)] == ["latest"]
