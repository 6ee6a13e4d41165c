"""Archives with a message that failed, was dead-lettered, redriven, deleted and replayed."""

import json

from rowq.engine import Kind, Order, Outgoing, Period, Release, ReleaseOutcome, State

SOURCES = ["archived", "archived.fifo"]
DEAD = {name: name.replace("archived", "archived-dead") for name in SOURCES}
QUEUES = [*SOURCES, *DEAD.values()]
STORY = ["SENT", "FAILED", "DEAD_LETTERED", "REDRIVEN", "DELETED", "REPLAYED"]
REPLAY = Order(kind=Kind.REPLAY, end_ms=Period().end_ms)


async def fill(engine):
    for name, dead in DEAD.items():
        is_fifo = name.endswith(".fifo")
        settings = {"ArchiveSeconds": "86400", **({"FifoQueue": "true"} if is_fifo else {})}
        policy = {"deadLetterTargetArn": f"arn:aws:sqs:us-east-1:1:{dead}", "maxReceiveCount": 9}
        await engine.create_queue(dead, settings, {})
        await engine.create_queue(name, settings | {"RedrivePolicy": json.dumps(policy)}, {})
        ids = {"group_id": "a", "deduplication_id": "1"} if is_fifo else {}
        await engine.send(name, [Outgoing("archived", **ids)], sender_id="maker")
        (held,) = await engine.receive(name)
        await engine.release(name, [Release(held.receipt_handle, ReleaseOutcome.REJECT, "No.")])
        for source, order in ((dead, Order()), (name, REPLAY)):
            await _run(engine, source, order)
            (held,) = await engine.receive(name)
            await engine.delete(name, [held.receipt_handle])


async def check(engine, drain):
    for name, dead in DEAD.items():
        original, _, _ = (await engine.peek(name, state=State.ARCHIVED)).messages
        events, _ = await engine.history(name, original.message_id)
        assert ([each.type for each in events], events[1].failure.error) == (STORY, "No.")
        letter = await engine.get_message(dead, original.message_id, or_archived=True)
        assert letter.system_attributes["Outcome"] == "REDRIVEN"
        await _run(engine, name, REPLAY)
        assert [each.body for each in await drain(engine, name)] == ["archived"]


async def _run(engine, source, order):
    engine.clock.advance(1_001)
    task = await engine.moves.start(source, order)
    await engine.moves.advance(source, task.id, for_ms=10_000)
