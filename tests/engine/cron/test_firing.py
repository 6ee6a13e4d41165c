"""Each occurrence is sent once, whatever happens to the job, its queue or the clock."""

from dataclasses import replace
from datetime import datetime

import pytest

from rowq.engine import (
    SCHEDULED_AT,
    Attribute,
    CronJob,
    InvalidParameterValue,
    Missed,
    topic_target,
)
from rowq.store import Table
from tests.engine.site import DAY, HOUR, MINUTE, SECOND, Site, both_kinds

START_MS = 1_800_000_000_000
TICK = CronJob("tick", "every 10s", "old")


class Cron(Site):
    async def put(self, job=TICK, **changes):
        return await self.engine.cron.put(self.name, replace(job, **changes))

    async def run(self, duration_ms):
        """Keep the scheduler running for that long."""
        end_ms = self.clock.now_ms() + duration_ms
        await self.engine.cron.scheduler.run(end_ms + 1, wait_ms=duration_ms)
        self.clock.advance(end_ms - self.clock.now_ms())

    async def sent(self):
        """The second, counted from the start, and the body of each message. It deletes them."""
        found = []
        while deliveries := await self.receive():
            for each in deliveries:
                time = datetime.fromisoformat(each.attributes[SCHEDULED_AT].value)
                found.append((int(time.timestamp()) - START_MS // 1000, each.body))
            await self.delete(deliveries)
        return sorted(found)

    async def seconds(self):
        return [second for second, _ in await self.sent()]

    async def stored(self):
        keys, _ = await self.store.scan_keys(Table.QUEUES, after=None, limit=1000)
        return [key for key in keys if key.partition.startswith(("#cron#jobs", "#cron#messages"))]


@pytest.fixture
async def site(memory):
    return await Cron(memory).create()


@both_kinds
@pytest.mark.parametrize("body", ["small", "large" * 20_000], ids=["small", "large"])
async def test_an_occurrence_is_sent_at_its_second(store, kind, body):
    site = await Cron(store, kind).create()
    await site.put(body=body)
    await site.run(10 * SECOND - 1)
    assert await site.sent() == []
    await site.run(20 * SECOND + 1)
    peeked = (await site.engine.peek(site.name)).messages
    sent_ms = sorted(int(each.system_attributes["SentTimestamp"]) - START_MS for each in peeked)
    assert sent_ms == [10_000, 20_000, 30_000]
    assert await site.sent() == [(10, body), (20, body), (30, body)]


@both_kinds
@pytest.mark.parametrize(
    "attributes",
    [
        {"DeduplicationWindowSeconds": 300},
        {"ArchiveSeconds": 3600},
        {"MaxInFlight": 1},
        {"GroupMaxInFlight": 1},
    ],
    ids=lambda attributes: next(iter(attributes)),
)
async def test_a_queues_features_drop_no_occurrence(memory, kind, attributes):
    if kind and "GroupMaxInFlight" in attributes:
        attributes = {}
    site = await Cron(memory, kind).create(**attributes)
    await site.put(group_id="tenant")
    await site.run(30 * SECOND)
    assert await site.seconds() == [10, 20, 30]


async def test_a_changed_or_deleted_job_fires_no_more_under_its_old_terms(site):
    await site.put()
    await site.run(19 * SECOND)
    await site.put(expression="every 15s", body="new")
    await site.run(25 * SECOND)
    await site.engine.cron.delete(site.name, "tick")
    await site.run(MINUTE)
    assert await site.sent() == [(10, "old"), (30, "new")]
    assert await site.stored() == []


@pytest.mark.parametrize("body", ["old", "new"])
async def test_putting_a_job_again_neither_skips_nor_repeats(site, body):
    await site.put()
    site.clock.advance(12 * SECOND)
    for _ in range(2):
        site.restart()
        await site.put(body=body)
        await site.run(0)
    assert await site.sent() == [(10, body)]


@pytest.mark.parametrize(
    ("missed", "expected"),
    [
        (Missed.ONCE, [3600, 3610]),
        (Missed.SKIP, [3610]),
        (Missed.ALL, list(range(10, 3620, 10))),
    ],
)
async def test_missed_decides_what_follows_an_outage(site, missed, expected):
    await site.put(missed=missed)
    site.clock.advance(HOUR + 5 * SECOND)
    await site.run(5 * SECOND)
    assert await site.seconds() == expected


@pytest.mark.parametrize("missed", Missed)
async def test_a_pause_is_not_an_outage(site, missed):
    assert (await site.put(missed=missed, paused=True)).next_ms == []
    await site.run(HOUR + SECOND)
    assert (await site.put(missed=missed, paused=None)).job.paused
    await site.put(missed=missed)
    await site.run(10 * SECOND)
    assert await site.seconds() == [3610]


async def test_a_years_backlog_is_sent_in_bounded_steps_beside_other_jobs(site, monkeypatch):
    await site.put(expression="every 1s", missed=Missed.ALL)
    await site.put(name="other", body="other")
    site.clock.advance(365 * DAY)
    transact = site.store.transact

    async def slow(writes, token):
        site.clock.advance(SECOND)
        await transact(writes, token=token)

    with monkeypatch.context() as patch:
        patch.setattr(site.store, "transact", slow)
        await site.engine.cron.scheduler.run(site.clock.now_ms() + 5 * SECOND)
    sent = await site.sent()
    assert sent.pop()[1] == "other"
    assert [second for second, _ in sent] == list(range(1, 46))


async def test_a_job_outlives_a_purge(site):
    await site.put()
    await site.run(19 * SECOND)
    await site.engine.purge(site.name)
    await site.run(SECOND)
    assert await site.seconds() == [20]


@pytest.mark.parametrize("paused", [False, True])
@pytest.mark.parametrize("recreated", [False, True])
async def test_a_job_is_erased_with_its_queue(site, paused, recreated):
    site.engine.skip_cooldowns()
    await site.put(paused=paused)
    await site.run(0)
    await site.engine.cron.scheduler.erase_orphans(site.clock.now_ms() + MINUTE)
    await site.engine.delete_queue(site.name)
    if recreated:
        await site.create()
        assert await site.engine.cron.page(site.name) == ([], None)
    await site.run(15 * SECOND)
    await site.engine.cron.scheduler.erase_orphans(site.clock.now_ms() + MINUTE)
    assert await site.stored() == []
    await site.create()
    assert await site.sent() == []
    assert site.engine.errors.total == 0


async def test_a_paused_job_is_erased_with_its_topic(site):
    topics, scheduler = site.engine.topics, site.engine.cron.scheduler
    await topics.create("news", {}, {}, arn="arn:aws:sns:us-east-1:000000000000:news")
    await site.engine.cron.put(topic_target("news"), replace(TICK, paused=True))
    await site.run(0)
    await scheduler.erase_orphans(site.clock.now_ms() + MINUTE)
    assert await site.stored()
    await topics.delete("news")
    await scheduler.erase_orphans(site.clock.now_ms() + MINUTE)
    assert await site.stored() == []


async def test_a_job_goes_on_once_a_clock_that_was_ahead_is_corrected(site):
    await site.put()
    site.clock.advance(DAY)
    await site.run(0)
    assert await site.seconds() == [86_400]
    site.clock.advance(-DAY)
    await site.run(20 * SECOND)
    assert await site.seconds() == [10, 20]
    site.clock.advance(DAY - 20 * SECOND)
    await site.run(10 * SECOND)
    assert await site.seconds() == [86_410]


async def test_a_clock_that_goes_back_repeats_nothing(site):
    await site.put()
    await site.run(MINUTE)
    assert len(await site.sent()) == 6
    site.clock.advance(-55 * SECOND)
    await site.run(65 * SECOND)
    assert await site.seconds() == [70]


async def test_a_job_that_cannot_send_says_so_and_holds_up_no_other(site):
    await site.put(body="x" * 2000)
    await site.put(name="other")
    await site.engine.set_attributes(site.name, {"MaximumMessageSize": "1024"})
    await site.run(10 * SECOND)
    assert "shorter than 1024 bytes" in (await site.engine.cron.get(site.name, "tick")).error
    assert site.engine.errors.total == 1
    assert await site.sent() == [(10, "old")]
    await site.engine.set_attributes(site.name, {"MaximumMessageSize": "4096"})
    await site.run(30 * SECOND)
    assert (await site.engine.cron.get(site.name, "tick")).error is None
    assert (40, "x" * 2000) in await site.sent()


async def test_the_scheduled_time_is_the_tenth_attribute(site):
    nine = {f"a{number}": Attribute("String", "x") for number in range(9)}
    for extra in ("tenth", SCHEDULED_AT):
        with pytest.raises(InvalidParameterValue, match="up to 9 other attributes"):
            await site.put(attributes=nine | {extra: Attribute("String", "x")})
    await site.put(attributes=nine)
    await site.run(10 * SECOND)
    [message] = await site.receive()
    assert message.attributes == nine | {SCHEDULED_AT: ("String", "2027-01-15T08:00:10Z")}


async def test_pages_are_bounded_by_count_and_by_size(site):
    names = [f"job{number:02}" for number in range(60)]
    for name in names:
        await site.put(name=name, body="x" * (200_000 if name < "job05" else 1))
    pages, after = [], ""
    while after is not None:
        jobs, after = await site.engine.cron.page(site.name, after=after, limit=30)
        pages.append([each.job.name for each in jobs])
    assert pages == [names[:3], names[3:33], names[33:]]


@pytest.mark.parametrize("body", ["new", "new" * 1_000, None], ids=["small", "large", "deleted"])
async def test_a_pause_does_not_undo_a_concurrent_change(site, monkeypatch, body):
    await site.put()
    cron, transact = site.engine.cron, site.store.transact

    async def change_first(*arguments, **options):
        monkeypatch.undo()
        await (site.put(body=body) if body else cron.delete(site.name, TICK.name))
        return await transact(*arguments, **options)

    monkeypatch.setattr(site.store, "transact", change_first)
    await cron.set_paused(site.name, TICK.name, paused=True)
    jobs, _ = await cron.page(site.name)
    assert [(each.job.body, each.job.paused) for each in jobs] == ([(body, True)] if body else [])
