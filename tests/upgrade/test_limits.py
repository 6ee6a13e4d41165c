"""The last release cannot keep to a limit, so it refuses a queue for as long as that has one."""

import pytest

LIMITS = {"RateLimit": '{"limit": 1, "periodSeconds": 60}', "MaxInFlight": "1"}


@pytest.mark.parametrize("attribute", LIMITS)
async def test_the_release_refuses_a_limited_queue_until_the_limit_is_removed(
    versions, name, clock, attribute
):
    old, new = versions.old, versions.new
    await old.create(name)
    await old.send(name, "first", "second")
    await new.engine.set_attributes(name, {attribute: LIMITS[attribute]})
    held = await new.engine.receive(name, limit=10)
    with pytest.raises(old.modules.store.NewerFormat, match="Upgrade rowq"):
        await old.engine.receive(name)

    await new.engine.set_attributes(name, {attribute: ""})
    await old.delete(name, held)
    assert await old.drain(name) == ["second"]
