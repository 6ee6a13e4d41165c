"""A queue whose rate limit and cap are both used up."""

from rowq.engine import Outgoing

NAME = "limited"
WEEKLY = '{"limit": 1, "periodSeconds": 604800}'


async def fill(engine):
    await engine.create_queue(NAME, {"RateLimit": WEEKLY}, {})
    await engine.set_attributes(NAME, {"MaxInFlight": "1"})
    await engine.send(NAME, [Outgoing("in flight"), Outgoing("held back")], sender_id="maker")
    assert len(await engine.receive(NAME, limit=10, visibility_s=43_200)) == 1


async def check(engine, drain):
    assert await engine.receive(NAME) == []
    found = await engine.get_attributes(NAME, ["HeldBackBy"], arn="")
    assert found == {"HeldBackBy": "RateLimit,MaxInFlight"}
    await engine.set_attributes(NAME, {"RateLimit": "", "MaxInFlight": "2"})
    assert [each.body for each in await drain(engine, NAME)] == ["held back"]
