"""A failure that no caller sees is logged with its queue and counted."""

import pytest

from rowq.engine import Engine
from rowq.store import StoreError
from tests.engine.site import MINUTE, Site, both_kinds


def deny(store, method, matches):
    allowed = getattr(store, method)

    async def denying(subject, *arguments, **options):
        if matches(subject):
            raise StoreError("Access denied.")
        return await allowed(subject, *arguments, **options)

    setattr(store, method, denying)
    return lambda: setattr(store, method, allowed)


@both_kinds
@pytest.mark.parametrize("others", [0, 3])
async def test_a_message_that_cannot_be_dead_lettered_is_delivered(memory, kind, others, caplog):
    site, body, counted = await Site(memory, kind).create(max_receives=1), "x" * 100_000, []
    site.engine = Engine(memory, clock=site.clock, on_background_error=lambda: counted.append(1))
    await site.send(body)
    await site.receive(visibility_s=0)
    for number in range(others):
        await site.send(f"other {number}", group=str(number))
    allow = deny(memory, "put_blob", lambda name: "dead" in name)
    assert body in [each for _ in range(1 + others) for each in await site.bodies(1)]
    assert f"dead-letter queue (queue {site.name}): StoreError('Access denied.')" in caplog.text
    assert counted == [1]
    allow()
    site.clock.advance(MINUTE)
    assert await site.bodies() == []
    assert body in await site.drain(f"dead{kind}")


async def test_a_failure_to_delete_a_body_is_reported_and_fails_no_delete(memory, caplog):
    site = await Site(memory).create()
    await site.send("x" * 100_000)
    deny(memory, "delete_blob", lambda _: True)
    assert await site.delete(await site.receive()) == [None]
    assert "Could not delete a message's body (queue jobs)" in caplog.text


async def test_one_queues_failure_does_not_keep_the_job_from_the_others(memory, caplog):
    site = await Site(memory).create(MessageRetentionPeriod=60)
    await site.create("broken")
    await site.send("expires")
    site.clock.advance(2 * MINUTE)
    deny(memory, "get", lambda key: key.partition == "broken#")
    await site.run_jobs()
    assert "Could not clean up (queue broken)" in caplog.text
    partition = f"{(await site.engine.queue(site.name)).prefix}0"
    assert await site.engine.store.read("visibility", partition, limit=1) == []
