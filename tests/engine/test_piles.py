"""Rows that cannot be delivered stand in nobody's way, and the background job removes them."""

import asyncio
import tracemalloc

import pytest

from tests.engine.site import HOUR, MINUTE, SECOND, Site, both_kinds

# A receive reads past rows in rounds. With shorter rounds, a small pile is as good as a large one.
PILE = 600


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    monkeypatch.setattr("rowq.engine.receiving.ROWS_BETWEEN_CHECKS", 100)
    monkeypatch.setattr("rowq.engine.window.PILE_ROWS", 100)


async def lease_pile(site, count, *, size=1, visibility_s=30):
    held = []
    for number in range(count):
        await site.send(f"{number}".ljust(size), group=str(number))
    while len(held) < count:
        held += await site.receive(visibility_s=visibility_s)
    return held


async def extended(site, count=PILE, size=1):
    await site.create()
    for delivery in await lease_pile(site, count, size=size):
        await site.change([delivery], 7_200)
    site.clock.advance(MINUTE)


async def exhausted(site, count=PILE):
    await site.create(max_receives=1)
    await lease_pile(site, count)
    site.clock.advance(MINUTE)


async def expired(site, count=PILE):
    await site.create(MessageRetentionPeriod=60)
    await lease_pile(site, count, visibility_s=100)
    site.clock.advance(101 * SECOND)


async def cancelled(site, count=PILE):
    await site.create()
    sent = [(await site.send(f"{n}", group=str(n // 2)))[0] for n in range(2 * count)]
    for each in reversed(sent):
        await site.engine.cancel_message(site.name, each.message_id)


async def cancelled_in_one_group(site, count=2 * PILE):
    await site.create()
    await site.send("first", group="7")
    sent = [(await site.send(f"{number}", group="7"))[0] for number in range(count)]
    for each in sent:
        await site.engine.cancel_message(site.name, each.message_id)
    await site.delete(await site.receive(1))


PILES = [extended, exhausted, expired, cancelled, cancelled_in_one_group]


@both_kinds
@pytest.mark.parametrize("make_pile", PILES)
async def test_the_first_receive_returns_the_message_behind_a_pile(memory, kind, make_pile):
    site = Site(memory, kind)
    await make_pile(site)
    # In a FIFO queue it may also wait behind a dead message of its own group.
    await site.send("waiting", group="fresh" if make_pile is extended else "7")
    assert await site.bodies(visibility_s=3_600) == ["waiting"]
    assert await site.bodies() == []
    await site.run_jobs()
    assert await rows_read_by_a_receive(site) <= 72
    assert site.engine.errors.total == 0


async def rows_read_by_a_receive(site):
    rows, read = [], site.store.range

    async def counting(*arguments, **options):
        page = await read(*arguments, **options)
        rows.extend(page.items)
        return page

    site.store.range = counting
    assert await site.bodies() == []
    return len(rows)


@both_kinds
async def test_one_receive_sets_off_the_move_of_every_exhausted_message(memory, kind):
    site = Site(memory, kind)
    await exhausted(site)
    await site.run_jobs()
    assert (await site.engine.counts(f"dead{kind}")).visible == 0
    assert await site.bodies() == []
    await site.run_jobs()
    assert sorted(map(int, await site.drain(f"dead{kind}"))) == list(range(PILE))


@both_kinds
async def test_the_job_removes_expired_messages_that_nobody_asks_for(memory, kind):
    site = await Site(memory, kind).create(MessageRetentionPeriod=60)
    for number in range(100):
        await site.send(
            "old", group=str(number), **{"deduplication_id": f"{number}"} if kind else {}
        )
    site.clock.advance(HOUR)
    await site.run_jobs()
    partition = f"{(await site.engine.queue(site.name)).prefix}0"
    assert await site.engine.store.read("visibility", partition, limit=1) == []


async def test_receives_past_a_pile_hold_little_memory_and_let_others_in(memory):
    site = Site(memory)
    await extended(site, 2_000, size=15_000)
    await site.create("other")
    tracemalloc.start()
    receives = asyncio.gather(*(site.receive() for _ in range(10)))
    turns = 0
    while not receives.done():
        await site.receive(name="other")
        await asyncio.sleep(0)
        turns += 1
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The pile has 30 MB, and there are ten receives.
    assert peak_bytes < 30_000_000
    # Each receive reads several long pages, and no two of them are read at one turn.
    assert turns >= 40
