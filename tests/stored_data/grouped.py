"""A standard and a FIFO queue whose groups are held back by each kind of limit."""

from rowq.engine import Outgoing

QUEUES = ["grouped", "grouped.fifo"]
WEEKLY = '{"limit": 1, "periodSeconds": 604800}'


async def _send(engine, name, group, body, **options):
    await engine.send(name, [Outgoing(body, group_id=group, **options)], sender_id="maker")


async def fill(engine):
    fifo = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
    for name, attributes in zip(QUEUES, ({"GroupMaxInFlight": "1"}, fifo), strict=True):
        await engine.create_queue(name, {"GroupRateLimit": WEEKLY, **attributes}, {})
        await engine.set_group_limits(name, "paused", paused=True)
        await _send(engine, name, "paused", "waits to be resumed")
        for group in "emptied", "slow":
            await _send(engine, name, group, f"used the token of {group}")
            (delivery,) = await engine.receive(name)
            await engine.delete(name, [delivery.receipt_handle])
        await _send(engine, name, "slow", "waits for a token")
    await _send(engine, QUEUES[0], "busy", "delayed", delay_s=900)
    await _send(engine, QUEUES[0], "busy", "in flight")
    assert len(await engine.receive(QUEUES[0], visibility_s=43_200)) == 1


async def check(engine, drain):
    for name in QUEUES:
        await _send(engine, name, "emptied", "still has no token")
        assert await engine.receive(name) == []
        reasons = {each.group_id: each.held_back_by for each in (await engine.list_groups(name))[0]}
        assert (reasons["paused"], reasons["slow"]) == (("GroupPaused",), ("GroupRateLimit",))
        await engine.set_group_limits(name, "paused", reset=True)
        assert [each.body for each in await drain(engine, name)] == ["waits to be resumed"]
    assert (await engine.counts(QUEUES[0])).in_flight == 1
