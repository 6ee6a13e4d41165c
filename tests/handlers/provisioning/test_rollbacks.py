"""Updates that fail, are rolled back, or would expire messages."""

import asyncio

import pytest

from rowq.engine import Outgoing
from rowq.store import Key, Put, Table
from tests.handlers.cloudformation import queue

DAY_S = 86_400
FORTNIGHT_S = 14 * DAY_S
FAILING = {
    "to FIFO": queue("jobs.fifo", FifoQueue=True, PriorityLevels=2),
    "unknown attribute": queue(Colour="red"),
    "retention": queue(MessageRetentionPeriod=FORTNIGHT_S, DelaySeconds=-1),
    "second step": queue(MessageRetentionPeriod=600, Paused=True, tags={"a": 300 * "x"}),
}


def state(site):
    return site.queue().attributes, site.queue().tags


@pytest.fixture
def jobs(site):
    """A declared queue that has also been changed by hand."""
    jobs = site.create("Queue", queue(VisibilityTimeout=90, tags={"a": "1"}))
    site.run(site.engine.set_attributes("jobs", {"MessageRetentionPeriod": str(FORTNIGHT_S)}))
    site.run(site.engine.tag("jobs", {"b": "by hand"}))
    return jobs


def hold_for(site, clock, days, name="jobs"):
    message = Outgoing("old", group_id="g", deduplication_id="d" if "." in name else None)
    site.run(site.engine.send(name, [message], sender_id="test"))
    clock.advance(days * DAY_S * 1000)


def waiting(site, name="jobs"):
    return site.run(site.engine.counts(name)).visible


@pytest.mark.parametrize("made_by", ["this release", "0.1.0"])
@pytest.mark.parametrize("settings", FAILING.values(), ids=FAILING)
def test_the_rollback_of_a_failed_update_leaves_the_queue_as_it_was(site, jobs, settings, made_by):
    if made_by == "0.1.0":
        record = Key(Table.QUEUES, "#declared#Queue#jobs", "shop/Thing")
        site.run(site.engine.store.write(Put(record, {"since_ms": 1})))
    before = state(site)
    jobs.update(settings)
    assert jobs.failure
    jobs.roll_back()
    assert (jobs.failure, state(site), site.queues()) == (None, before, ["jobs"])

    jobs.update(queue())
    assert (site.queue().visibility_s, site.queue().retention_s) == (30, FORTNIGHT_S)


def test_the_rollback_of_an_update_that_succeeded_restores_what_was_set_by_hand(site, jobs):
    site.run(site.engine.set_attributes("jobs", {"VisibilityTimeout": "7"}))
    before = state(site)
    jobs.update(queue(MessageRetentionPeriod=FORTNIGHT_S, DelaySeconds=5, tags={"b": "2"}))
    assert not jobs.failure
    jobs.roll_back()
    assert (jobs.failure, state(site)) == (None, before)


def test_a_reverted_template_sets_what_it_names(site, jobs):
    site.run(site.engine.set_attributes("jobs", {"VisibilityTimeout": "7"}))
    jobs.update(queue(VisibilityTimeout=100, DelaySeconds=5))
    jobs.update(queue(VisibilityTimeout=90, tags={"a": "1"}))
    assert (site.queue().visibility_s, site.queue().delay_s) == (90, 0)


def test_the_rollback_of_an_adoption_restores_the_queue_and_never_destroys_it(site):
    site.run(site.engine.create_queue("jobs", {"DelaySeconds": "3"}, {}))
    before = state(site)
    adopted = site.create("Queue", queue(retain=False, DelaySeconds=9, tags={"a": "1"}))
    created = site.create("Queue", queue("new", retain=False), "New")
    site.stack["StackStatus"] = "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS"
    adopted.delete()
    created.delete()
    assert (site.queues(), state(site)) == (["jobs"], before)


@pytest.mark.parametrize(("name", "kind"), [("jobs", {}), ("jobs.fifo", {"FifoQueue": True})])
@pytest.mark.parametrize("how", ["shortened", "taken out", "adopted"])
def test_a_retention_that_would_expire_a_message_needs_force(site, clock, how, name, kind):
    declared = site.create("Queue", queue(name, MessageRetentionPeriod=FORTNIGHT_S, **kind))
    hold_for(site, clock, 5, name)
    shorter = queue(name, **kind, **({} if how == "taken out" else {"MessageRetentionPeriod": 60}))
    if how == "adopted":
        refused = site.create("Queue", shorter, "Again")
        assert "force_retention=True" in refused.failure
        refused.delete()
    else:
        declared.update(shorter)
        assert "force_retention=True" in declared.failure
        declared.roll_back()
    assert (declared.failure, waiting(site, name)) == (None, 1)

    declared.update(shorter | {"force_retention": True})
    assert (declared.failure, waiting(site, name)) == (None, 0)


@pytest.mark.parametrize("less", [{}, {"ArchiveSeconds": 0}, {"ArchiveSeconds": 60}], ids=str)
def test_a_shorter_archive_needs_force(site, less):
    declared = site.create("Queue", queue(ArchiveSeconds=DAY_S))
    before = site.queue().archive.epoch
    declared.update(queue(ArchiveSeconds=DAY_S, DelaySeconds=1))
    assert not declared.failure
    declared.update(queue(**less))
    assert "erase messages from the archive" in declared.failure
    declared.roll_back()
    assert (declared.failure, site.queue().archive_s) == (None, DAY_S)
    assert site.queue().archive.epoch == before

    declared.update(queue(**less) | {"force_retention": True})
    assert (declared.failure, site.queue().archive_s) == (None, less.get("ArchiveSeconds", 0))


def test_a_rollback_turns_off_the_archive_that_its_deployment_turned_on(site, jobs):
    jobs.update(queue(ArchiveSeconds=DAY_S))
    jobs.roll_back()
    assert (jobs.failure, site.queue().archive_s) == (None, 0)


def test_a_shorter_retention_that_expires_nothing_is_set(site, clock, jobs):
    hold_for(site, clock, 1)
    jobs.update(queue(MessageRetentionPeriod=2 * DAY_S))
    assert (site.queue().retention_s, waiting(site)) == (2 * DAY_S, 1)


def test_going_back_to_a_shorter_retention_expires_nothing(site, clock):
    short, long = queue(MessageRetentionPeriod=60), queue(MessageRetentionPeriod=FORTNIGHT_S)
    jobs = site.create("Queue", short)
    jobs.update(long)
    hold_for(site, clock, 1)
    jobs.roll_back()
    assert (jobs.failure, waiting(site)) == (None, 1)

    jobs.update(long)
    jobs.update(short)
    assert "would expire" in jobs.failure
    jobs.roll_back()
    assert (jobs.failure, waiting(site)) == (None, 1)


def test_a_queue_that_is_too_long_to_check_keeps_its_retention(site, jobs, monkeypatch):
    async def endless(*_, **__):
        await asyncio.Event().wait()

    monkeypatch.setattr("rowq.handlers.provisioning.queues.EXPIRY_CHECK_S", 0)
    monkeypatch.setattr(site.engine, "peek", endless)
    jobs.update(queue(MessageRetentionPeriod=60))
    assert "too many to check" in jobs.failure
    assert site.queue().retention_s == FORTNIGHT_S
