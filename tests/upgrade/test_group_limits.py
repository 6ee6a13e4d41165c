"""The last release refuses a queue whose groups it would misread, or deliver past their limits."""

import pytest


async def refuses(old, name):
    for call in (lambda: old.engine.receive(name), lambda: old.send(name, "refused")):
        with pytest.raises(old.modules.store.NewerFormat, match="Upgrade rowq"):
            await call()


async def test_a_standard_queue_is_refused_even_once_its_limit_is_removed(versions, clock):
    old, new = versions.old, versions.new
    await old.create("jobs")
    await new.engine.set_attributes("jobs", {"GroupMaxInFlight": "1"})
    await new.send("jobs", "in its group's lane", group_id="a")
    await refuses(old, "jobs")
    await new.engine.set_attributes("jobs", {"GroupMaxInFlight": ""})
    await refuses(old, "jobs")
    assert await new.drain("jobs") == ["in its group's lane"]
    await new.engine.delete_queue("jobs")
    clock.advance(61_000)
    await old.create("jobs")


async def test_a_fifo_queue_is_refused_while_it_has_a_limit(versions):
    old, new, name = versions.old, versions.new, "jobs.fifo"
    await old.create(name)
    await old.send(name, "first", "second")
    await new.engine.set_attributes(name, {"GroupRateLimit": '{"limit": 1, "periodSeconds": 60}'})
    held = await new.engine.receive(name, limit=10)
    await refuses(old, name)
    await new.engine.set_attributes(name, {"GroupRateLimit": ""})
    await old.delete(name, held)
    assert await old.drain(name) == ["second"]
    await new.engine.set_group_limits(name, "a", paused=True)
    await refuses(old, name)
