"""GroupRateLimit and GroupMaxInFlight, and everything that must go on working beside them."""

import asyncio
import json
from collections import Counter

import pytest

from rowq.engine import InvalidAttributeValue, Order, Outgoing, Release, ReleaseOutcome, State
from rowq.store import Table
from rowq_cli.cost.billing import Bill, MeteredStore
from tests.engine.site import DAY, HOUR, MINUTE, SECOND, Site, both_kinds


def rate(limit, period_s, burst=None):
    return json.dumps({"limit": limit, "periodSeconds": period_s, "burst": burst or limit})


async def send(site, group, *numbers, **options):
    messages = [Outgoing(f"{group}{each}", group_id=group, **options) for each in numbers]
    return await site.engine.send(site.name, messages, sender_id="test")


async def counts(site, name=None):
    return tuple((await site.engine.counts(name or site.name))[:3])


async def sleeping_poll(site):
    poll = asyncio.ensure_future(site.bodies(wait_s=20))
    for _ in range(100):
        await asyncio.sleep(0)
    assert site.clock.waiting
    return poll


async def test_a_cap_holds_each_group_back_until_a_delete(store):
    site = await Site(store).create(GroupMaxInFlight=2)
    await send(site, "a", 1, 2, 3)
    await send(site, "b", 1)
    await send(site, None, 1, 2, 3)
    received = await site.receive()
    assert sorted(each.body for each in received) == ["None1", "None2", "None3", "a1", "a2", "b1"]
    assert await site.bodies() == []
    assert await counts(site) == (1, 6, 0)
    await site.delete(received)
    (last,) = await site.receive()
    assert (last.body, last.system_attributes["ApproximateReceiveCount"]) == ("a3", "1")
    await site.delete([last])
    assert (await store.scan_keys(Table.VISIBILITY, after=None, limit=10)).keys == []


async def test_a_cap_recovers_from_a_dead_consumer_and_follows_extensions(memory):
    site = await Site(memory).create(GroupMaxInFlight=1)
    await send(site, "a", 1, 2)
    first = await site.receive(visibility_s=10)
    await site.change(first, 60)
    site.clock.advance(59 * SECOND)
    assert await site.bodies() == []
    site.clock.advance(SECOND)
    assert len(await site.receive()) == 1


async def test_a_lapsed_lease_cannot_come_back_once_its_place_is_taken(memory):
    backoff = '{"initialSeconds": 60, "multiplier": 1, "maximumSeconds": 60}'
    site = await Site(memory).create(GroupMaxInFlight=1, RetryBackoff=backoff)
    await send(site, "a", 1, 2)
    (first,) = await site.receive(visibility_s=5)
    site.clock.advance(6 * SECOND)
    assert await site.bodies() == ["a2"]
    (refusal,) = await site.engine.change_visibility(site.name, [(first.receipt_handle, 30)])
    assert "not available for visibility timeout change" in str(refusal)


@both_kinds
async def test_a_rate_applies_to_each_group_and_outlasts_its_last_message(store, kind):
    site = await Site(store, kind).create(GroupRateLimit=rate(2, 60))
    await send(site, "a", 1, 2)
    assert await site.drain() == ["a1", "a2"]
    site.restart()
    await send(site, "a", 3, 4)
    await send(site, "b", 1, 2, 3)
    assert await site.drain() == ["b1", "b2"]
    assert await counts(site) == (3, 0, 0)
    due_ms = await site.engine.next_available_ms(site.name, within_ms=HOUR)
    assert due_ms == site.clock.now_ms() + 30 * SECOND
    site.clock.advance(30 * SECOND)
    assert sorted(await site.drain()) == ["a3", "b3"]


@both_kinds
async def test_a_weekly_rate_is_remembered_while_the_group_is_empty(memory, kind):
    site = await Site(memory, kind).create(
        GroupRateLimit=rate(1, 7 * 86_400), MessageRetentionPeriod=14 * 86_400
    )
    await send(site, "a", 1)
    assert await site.drain() == ["a1"]
    site.clock.advance(6 * DAY)
    await site.engine.run_maintenance()
    await send(site, "a", 2)
    assert await site.drain() == []
    site.clock.advance(DAY)
    assert await site.drain() == ["a2"]


@both_kinds
async def test_a_held_back_receive_writes_nothing_and_a_long_poll_sleeps(memory, kind):
    store = MeteredStore(memory)
    site = await Site(store, kind).create(GroupRateLimit=rate(1, 10))
    await send(site, "a", *range(10))
    await site.drain()
    store.bill = Bill()
    poll = await sleeping_poll(site)
    assert (store.bill.write_units, store.bill.requests) == (0, 1)
    site.clock.advance(10 * SECOND)
    assert await asyncio.wait_for(poll, 2) == ["a1"]


async def test_a_delete_wakes_a_long_poll_that_a_cap_holds_back(memory):
    site = await Site(memory).create(GroupMaxInFlight=1)
    await send(site, "a", 1, 2)
    first = await site.receive()
    poll = await sleeping_poll(site)
    await site.delete(first)
    assert await asyncio.wait_for(poll, 5) == ["a2"]


async def test_groups_take_turns(memory):
    site = await Site(memory).create(GroupMaxInFlight=100)
    for group in "abc":
        await send(site, group, *range(5))
        site.clock.advance(1)
    assert "".join([(await site.bodies(1))[0][0] for _ in range(9)]) == "abcabcabc"


@pytest.mark.parametrize(
    ("tight", "expected"),
    [
        ({"GroupMaxInFlight": 1}, 3),
        ({"GroupRateLimit": rate(2, 60)}, 6),
        ({"MaxInFlight": 4}, 4),
        ({"RateLimit": rate(5, 60)}, 5),
    ],
)
async def test_all_four_limits_combine(memory, tight, expected):
    loose = {"GroupMaxInFlight": 3, "GroupRateLimit": rate(3, 60), "MaxInFlight": 8}
    site = await Site(memory).create(**loose | {"RateLimit": rate(8, 60)} | tight)
    for group in "abc":
        await send(site, group, *range(5))
    bodies = await site.bodies() + await site.bodies()
    assert len(bodies) == expected
    assert max(Counter(body[0] for body in bodies).values()) <= 3


async def test_a_cap_on_the_queue_counts_the_groups_earlier_leases(memory):
    site = await Site(memory).create(GroupMaxInFlight=2)
    await send(site, "a", 1, 2)
    earlier = await site.receive()
    await site.engine.set_attributes(site.name, {"MaxInFlight": "2"})
    await send(site, "b", 1)
    assert await site.bodies() == []
    await site.delete(earlier)
    assert await site.bodies() == ["b1"]


async def test_a_delayed_or_scheduled_message_does_not_block_its_group(memory):
    site = await Site(memory).create(GroupMaxInFlight=1, MaximumDelaySeconds=365 * 86_400)
    await send(site, "a", 1, delay_s=100 * 86_400)
    await send(site, "a", 2, delay_s=60)
    await send(site, "a", 3)
    assert await counts(site) == (1, 0, 2)
    assert await site.drain() == ["a3"]
    site.clock.advance(MINUTE)
    assert await site.drain() == ["a2"]
    site.clock.advance(100 * DAY - MINUTE)
    await site.engine.run_maintenance()
    assert await site.drain() == ["a1"]


async def test_failing_messages_back_off_out_of_the_way_and_are_dead_lettered(memory):
    store = MeteredStore(memory)
    site = await Site(store).create(GroupMaxInFlight=1, max_receives=1)
    for number in range(300):
        await send(site, "a", number)
    for number in range(300):
        store.bill = Bill()
        (delivery,) = await site.receive()
        assert delivery.body == f"a{number}"
        assert store.bill.read_units <= 6
        retry = Release(delivery.receipt_handle, error="boom", delay_s=600)
        assert await site.engine.release(site.name, [retry]) == [None]
    assert await site.bodies() == []
    site.clock.advance(10 * MINUTE)
    assert await site.bodies() == []
    assert (await counts(site), await counts(site, "dead")) == ((0, 0, 0), (300, 0, 0))


async def test_a_rejection_and_a_transaction_free_their_places(memory):
    site = await Site(memory).create(GroupMaxInFlight=1, max_receives=5)
    await send(site, "a", 1, 2)
    (first,) = await site.receive()
    await site.engine.release(site.name, [Release(first.receipt_handle, ReleaseOutcome.REJECT)])
    (second,) = await site.receive()
    await site.engine.transact(
        sends={site.name: [Outgoing("a3", group_id="a"), Outgoing("b1", group_id="b")]},
        deletes={site.name: [second.receipt_handle]},
        writes=[],
        sender_id="test",
    )
    assert sorted(await site.drain()) == ["a3", "b1"]


async def test_redriven_messages_come_under_their_groups_limits(memory):
    site = await Site(memory).create(GroupMaxInFlight=2, max_receives=1)
    await site.engine.set_attributes("dead", {"GroupMaxInFlight": "1"})
    await send(site, "a", 1, 2, 3)
    while await site.receive(visibility_s=0):
        pass
    assert await counts(site, "dead") == (3, 0, 0)
    task = await site.engine.moves.start("dead", Order())
    await site.engine.moves.advance("dead", task.id, for_ms=MINUTE)
    assert await counts(site, "dead") == (0, 0, 0)
    assert (len(await site.receive()), await counts(site)) == (2, (1, 2, 0))


async def test_held_back_messages_can_be_peeked_at_looked_up_and_cancelled(store):
    site = await Site(store).create(GroupMaxInFlight=1)
    _, waiting, _ = await send(site, "a", 1, 2, 3)
    await send(site, "b", 1, delay_s=60)
    await send(site, None, 1, delay_s=60)
    first = await site.receive()
    peeked, token = await site.engine.peek(site.name, limit=1)
    while token:
        page, token = await site.engine.peek(site.name, limit=1, token=token)
        peeked += page
    assert {each.body: each.state for each in peeked} == {
        "a1": State.IN_FLIGHT,
        "a2": State.AVAILABLE,
        "a3": State.AVAILABLE,
        "b1": State.DELAYED,
        "None1": State.DELAYED,
    }
    assert (await site.engine.get_message(site.name, waiting.message_id)).body == "a2"
    await site.engine.cancel_message(site.name, waiting.message_id)
    await site.delete(first)
    assert await site.drain() == ["a3"]


async def test_many_groups_are_counted_and_peeked_at(memory):
    site = await Site(memory).create(GroupMaxInFlight=1)
    for number in range(450):
        await send(site, f"g{number}-", 1, 2)
    site.clock.advance(SECOND)
    await site.receive()
    assert await counts(site) == (890, 10, 0)
    peeked, token = await site.engine.peek(site.name, limit=200)
    while token:
        page, token = await site.engine.peek(site.name, limit=200, token=token)
        peeked += page
    assert len({each.body for each in peeked}) == len(peeked) == 900


@both_kinds
async def test_held_back_messages_expire_and_are_erased(memory, kind):
    site = await Site(memory, kind).create(GroupRateLimit=rate(1, 3_600), MessageRetentionPeriod=60)
    await send(site, "a", "-kept")
    await site.drain()
    await send(site, "a", "-secret")
    site.clock.advance(2 * MINUTE)
    for _ in range(2):
        await site.engine.erasure.run(site.clock.now_ms() + MINUTE)
    assert await counts(site) == (0, 0, 0)
    for table in Table.VISIBILITY, Table.MESSAGES:
        for key in (await memory.scan_keys(table, after=None, limit=100)).keys:
            assert "secret" not in str(await memory.get(key))


async def test_a_message_is_found_behind_many_expired_ones_of_its_group(memory):
    site = await Site(memory).create(GroupMaxInFlight=1, MessageRetentionPeriod=60)
    for number in range(400):
        await send(site, "a", number)
    site.clock.advance(2 * MINUTE)
    await send(site, "a", "-new")
    assert await site.bodies() == ["a-new"]


@both_kinds
async def test_a_raised_or_removed_limit_frees_the_groups_that_wait(memory, kind):
    site = await Site(memory, kind).create(GroupRateLimit=rate(1, 86_400))
    await send(site, "a", *range(5))
    assert await site.drain() == ["a0"]
    for limit, expected in (rate(1, 1), ["a1"]), ("", ["a2", "a3", "a4"]):
        await site.engine.set_attributes(site.name, {"GroupRateLimit": limit})
        await site.engine.maintenance.run_requested(site.clock.now_ms() + MINUTE)
        site.clock.advance(10 * SECOND)
        assert await site.drain() == expected


async def test_the_first_limit_needs_an_empty_queue(memory):
    site = await Site(memory).create()
    await send(site, "a", 1)
    with pytest.raises(InvalidAttributeValue, match="while the queue is empty"):
        await site.engine.set_attributes(site.name, {"GroupMaxInFlight": "1"})
    await site.drain()
    await site.engine.set_attributes(site.name, {"GroupMaxInFlight": "1"})
    await send(site, "a", 2, 3)
    await site.engine.set_attributes(site.name, {"GroupRateLimit": rate(5, 1)})
    assert await site.bodies() == ["a2"]


@pytest.mark.parametrize(
    ("kind", "attributes", "reason"),
    [
        (".fifo", {"GroupMaxInFlight": 2}, "one consumer at a time"),
        ("", {"GroupMaxInFlight": 2, "PriorityLevels": 2}, "groups take turns"),
        ("", {"GroupMaxInFlight": 101}, "1 to 100"),
        ("", {"GroupRateLimit": "{}"}, "limit"),
    ],
)
async def test_what_cannot_work_is_refused_with_the_reason(memory, kind, attributes, reason):
    with pytest.raises(InvalidAttributeValue, match=reason):
        await Site(memory, kind).create(**attributes)


@both_kinds
async def test_overrides_are_erased_with_their_queue_and_not_by_a_purge(memory, kind):
    async def overrides_after_erasure():
        for _ in range(2):
            await site.engine.erasure.run(site.clock.now_ms() + MINUTE)
        keys = (await memory.scan_keys(Table.MESSAGES, after=None, limit=100)).keys
        return sum("#overrides#" in key.partition for key in keys)

    site = await Site(memory, kind).create(GroupRateLimit=rate(9, 1))
    await site.engine.set_group_limits(site.name, "a", paused=True)
    await site.engine.purge(site.name)
    assert await overrides_after_erasure() == 1
    await site.engine.delete_queue(site.name)
    site.clock.advance(2 * MINUTE)
    await site.create(GroupRateLimit=rate(9, 1))
    await send(site, "a", 1)
    assert await site.drain() == ["a1"]
    assert await overrides_after_erasure() == 0
