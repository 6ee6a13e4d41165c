"""The last release meets what only today's code writes: it works, or it refuses clearly."""

from dataclasses import replace
from unittest import mock

import pytest

from rowq.engine import queue_format
from rowq.engine.records import record_key
from rowq.store import Put

DAY_MS = 86_400_000
FEATURE = "a-later-feature"


async def require_feature(new, name):
    queue = replace(await new.engine.queue(name), requires=(FEATURE,))
    await new.store.write(Put(record_key(name), queue_format.to_item(queue, revision="later")))


async def test_the_release_refuses_a_queue_that_needs_a_later_feature(versions, name, clock):
    old, new = versions.old, versions.new
    await old.create(name)
    await old.create("other")
    await old.send(name, "held", "waiting")
    (held,) = await old.engine.receive(name, visibility_s=5)
    await require_feature(new, name)
    clock.advance(6_000)

    for call in [
        lambda: old.send(name, "refused"),
        lambda: old.engine.receive(name),
        lambda: old.engine.delete(name, [held.receipt_handle]),
        lambda: old.engine.peek(name),
        lambda: old.engine.set_attributes(name, {"VisibilityTimeout": "1"}),
        lambda: old.engine.purge(name),
        lambda: old.engine.delete_queue(name),
        lambda: old.create(name),
    ]:
        with pytest.raises(old.modules.store.NewerFormat, match="Upgrade rowq"):
            await call()
    await old.send("other", "unaffected")
    assert await old.drain("other") == ["unaffected"]
    with mock.patch.object(queue_format, "FEATURES", {FEATURE}):
        assert await new.drain(name) == ["held", "waiting"]


@pytest.mark.parametrize("rewrites_record", [False, True])
async def test_a_schedule_in_a_lane_that_has_closed_is_delivered_by_either(
    versions, pair, clock, rewrites_record
):
    old, new = versions.old, versions.new
    await old.create("jobs", MaximumDelaySeconds=30 * 86_400)
    tenants = [f"tenant-{number}" for number in range(4)]
    for tenant in tenants:
        await old.send("jobs", tenant, group_id=tenant, delay_s=2 * 86_400)
    for _ in range(12):
        clock.advance(600_000)
        await new.run_jobs()
    clock.advance(2_000)
    lanes = (await new.engine.queue("jobs")).lanes
    assert lanes.open == 1
    assert lanes.dormant

    if rewrites_record:
        await old.engine.tag("jobs", {"written": "by the release"})
    await old.send("jobs", "late", group_id=tenants[0])
    clock.advance(2_000)
    assert await new.drain("jobs") == ["late"]
    clock.advance(2 * DAY_MS)
    assert sorted(await pair[0].drain("jobs")) == tenants


async def test_the_release_delivers_what_todays_code_has_saved_from_a_wrong_clock(
    versions, name, clock
):
    old, new = versions.old, versions.new
    await old.create(name)
    clock.advance(30 * DAY_MS)
    await old.engine.set_attributes(name, {"VisibilityTimeout": "60"})
    await old.send(name, "ahead")
    clock.advance(-30 * DAY_MS)
    await old.send(name, "corrected")
    await new.run_jobs()
    clock.advance(2_000)
    await new.send(name, "later")
    assert sorted(await old.drain(name)) == ["ahead", "corrected", "later"]


async def test_an_export_misses_nothing_while_the_release_consumes(versions, clock):
    old, new, name = versions.old, versions.new, "jobs.fifo"
    await new.create(name)
    for group in "abcd":
        await new.send(name, f"{group} 1", f"{group} 2", group_id=group)
        clock.advance(1_000)
    exported, token = await new.engine.peek(name, limit=3)
    for _ in "abcd":
        await old.delete(name, await old.engine.receive(name))
    while token:
        page, token = await new.engine.peek(name, limit=3, token=token)
        exported += page
    stayed = [each.body for each in exported if each.body.endswith("2")]
    assert sorted(stayed) == ["a 2", "b 2", "c 2", "d 2"]


async def test_a_peek_token_of_the_other_version_is_followed_or_refused(pair, name):
    first, second = pair
    await first.create(name)
    for body in "abc":
        await first.send(name, body)
    seen, token = await first.engine.peek(name, limit=1)
    try:
        seen += (await second.engine.peek(name, token=token)).messages
    except second.modules.errors.InvalidParameterValue:
        seen = (await second.engine.peek(name)).messages
    assert {each.body for each in seen} == set("abc")
