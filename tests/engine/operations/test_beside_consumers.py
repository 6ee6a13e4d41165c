"""Peeks, redrives, cancellations and deletes while other callers use the queue."""

import json
from collections import Counter
from random import Random

import pytest

from rowq.engine import Order, Status
from rowq.engine.base.errors import LeaseLost, MessageNotFound
from tests.engine.site import SECOND, Site, both_kinds


async def peek_all(site, between_pages, limit=25):
    seen, token = Counter(), None
    while True:
        messages, token = await site.engine.peek(site.name, limit=limit, token=token)
        seen.update(each.body for each in messages)
        if token is None:
            return seen
        await between_pages()


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_peek_of_a_busy_fifo_queue_sees_what_stays_exactly_once(
    memory, monkeypatch, restarts
):
    monkeypatch.setattr("rowq.engine.core.group_listing.MAX_LISTED_GROUPS", 20)
    monkeypatch.setattr("rowq.engine.core.group_listing.MAX_PAGE_ROWS", 30)
    monkeypatch.setattr("rowq.engine.fifo.iterate.CACHED_FROM_GROUPS", 1)
    site, held, staying = await Site(memory, ".fifo").create(), [], set()
    for group in range(150):
        await site.send(f"{group}-first", group=str(group))
        held += await site.receive(visibility_s=600)
        staying |= (bodies := {f"{group}-{number}" for number in range(4)})
        await site.send(*bodies, group=str(group))
    Random(1).shuffle(held)

    async def consume():
        site.clock.advance(SECOND)
        await site.delete([held.pop() for _ in range(min(8, len(held)))])
        await site.change(await site.receive(), 0)
        if restarts:
            site.restart()

    seen = await peek_all(site, consume)
    assert {body: seen[body] for body in staying} == dict.fromkeys(staying, 1)


async def test_a_peek_misses_no_parked_message_that_is_released_meanwhile(memory):
    site, held = await Site(memory).create(), []
    for number in range(300):
        await site.send(str(number))
        held += await site.receive(visibility_s=600)

    async def release():
        await site.change([held.pop() for _ in range(min(10, len(held)))], 0)

    assert set(await peek_all(site, release)) == {str(number) for number in range(300)}


async def test_a_redrive_moves_every_group_that_consumers_have_shuffled(memory):
    site = await Site(memory, ".fifo").create()
    policy = {"deadLetterTargetArn": "arn:aws:sqs:::jobs.fifo", "maxReceiveCount": 5}
    await site.create("target.fifo", RedrivePolicy=json.dumps(policy))
    for group in range(100):
        await site.send(f"{group}-a", f"{group}-b", group=str(group))
    task = await site.engine.moves.start(site.name, Order(destination="target.fifo"))
    while task.is_under_way:
        held = await site.receive(1, visibility_s=600)
        await site.change(held, 0)
        task = await site.engine.moves.advance(site.name, task.id, for_ms=0)
    assert (task.status, task.moved, await site.drain()) == (Status.COMPLETED, 200, [])


@both_kinds
async def test_a_peek_skips_a_message_that_is_deleted_before_its_body_is_read(memory, kind):
    site = await Site(memory, kind).create()
    for reading in ("peek", "get"):
        [sent] = await site.send(reading * 20_000)
        held, read = await site.receive(), memory.get_blob

        async def delete_first(name, held=held, read=read, **span):
            memory.get_blob = read
            await site.delete(held)
            return await read(name, **span)

        memory.get_blob = delete_first
        if reading == "peek":
            assert (await site.engine.peek(site.name)).messages == []
        else:
            with pytest.raises(MessageNotFound):
                await site.engine.get_message(site.name, sent.message_id)


@both_kinds
async def test_a_cancellation_frees_its_deduplication_id(store, kind):
    site = await Site(store, kind).create(DeduplicationWindowSeconds=600)
    [first] = await site.send("at nine", deduplication_id="call")
    await site.engine.cancel_message(site.name, first.message_id)
    sent = await site.send("at ten", "at ten", deduplication_id="call")
    sent += await site.send("at eleven", deduplication_id="call")
    assert await site.drain() == ["at ten"]
    assert [each.is_duplicate for each in sent] == [False, True, True]


@both_kinds
async def test_a_delete_by_the_latest_lease_spares_a_message_that_was_received_again(store, kind):
    site = await Site(store, kind).create()
    await site.send("taken", "lapsed")
    stale = await site.receive(visibility_s=0)
    current = await site.receive(1)
    results = await site.delete(stale, latest_lease_only=True)
    assert [type(each) for each in results] == [LeaseLost, type(None)]
    await site.change(current, 0)
    assert await site.drain() == ["taken"]
    assert await site.delete(stale, latest_lease_only=True) == [None, None]


@pytest.mark.parametrize("visibility_s", [0, 5])
async def test_a_group_whose_message_came_back_goes_behind_those_that_waited(store, visibility_s):
    site = await Site(store, ".fifo").create()
    for group in "abcdefgh":
        await site.send(group, group=group)
    await site.change(await site.receive(1), visibility_s)
    site.clock.advance(7 * SECOND)
    await site.send("later", group="later")
    order = [body for _ in range(9) for body in await site.bodies(1)]
    assert order == [*"bcdefgha", "later"]
