"""A fair queue in which one tenant has been moved to lanes of its own."""

from rowq.engine import Outgoing

NAME = "flooded"
NOISE = 60


async def fill(engine):
    await engine.create_queue(NAME, {}, {})
    for _ in range(NOISE // 10):
        await engine.send(NAME, [Outgoing("noise", group_id="noisy")] * 10, sender_id="maker")
    mixed = [Outgoing("quiet", group_id=tenant) for tenant in ("acme", "globex")]
    await engine.send(NAME, mixed, sender_id="maker")


async def check(engine, drain):
    first = [each.body for _ in range(3) for each in await engine.receive(NAME, visibility_s=600)]
    assert first.count("quiet") == 2
    assert [each.body for each in await drain(engine, NAME)] == ["noise"] * (NOISE - 1)
