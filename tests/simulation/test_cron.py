from dataclasses import replace
from datetime import datetime
from unittest import mock

import pytest

from rowq.engine.cron import schedule
from rowq.engine.cron.progress import Progress
from rowq.engine.cron.records import Record
from rowq.engine.cron.service import CronJobs
from rowq.store import ALWAYS
from tests.simulation import cron
from tests.simulation.script import QUEUE, cast, simulated, transaction
from tests.simulation.virtual_time import pass_ms

SEEDS = 16
SEEDS_PER_MUTANT = 80


def _forgetting_what_was_sent(cls, times, cursor_ms, sent=()):
    return cls(cursor_ms, times.after(cursor_ms))


def _restarting_at_each_put(self, queue, job_id, stored, terms, content, save=CronJobs._save):
    of_another_queue = stored and replace(stored, queue_created_ms=-1)
    return save(self, queue, job_id, of_another_queue, terms, content)


def _keeping_the_revision(self, previous, content, putting=Record.putting):
    writes = putting(self, previous, content)
    if previous:
        writes[0].assign = {**writes[0].assign, "r": previous.revision}
    return writes


def _reading_the_wall_clock(fields, zone, time_s):
    return schedule._first_on_the_wall_clock(fields, datetime.fromtimestamp(time_s, zone))


# For each safeguard, the check that must fail without it, and the patch that takes it away.
MUTANTS = {
    "the record's revision is not checked": (
        "repeated_occurrence",
        mock.patch("rowq.engine.cron.guards.job_is_unchanged", return_value=ALWAYS),
    ),
    "a clock that goes back repeats occurrences": (
        "repeated_occurrence",
        mock.patch.object(Progress, "at", classmethod(_forgetting_what_was_sent)),
    ),
    "a fixed time is sent whenever the clocks show it": (
        "wrong_at_a_clock_change",
        mock.patch.object(schedule, "_first_after", _reading_the_wall_clock),
    ),
    "an outage is not noticed": (
        "sent_though_missed",
        mock.patch("rowq.engine.cron.firing.SHARED_GRACE_MS", cron.RUN_MS),
    ),
    "an unchanged put starts the job again": (
        "lost_occurrence",
        mock.patch.object(CronJobs, "_save", _restarting_at_each_put),
    ),
    "a change keeps the record's revision": (
        "old_terms",
        mock.patch.object(Record, "putting", _keeping_the_revision),
    ),
}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_each_occurrence_enqueues_exactly_one_message(seed):
    run = cron.simulate(seed)
    assert cron.breaches(run) == []
    assert len(run.times_of("all")) >= cron.RUN_MS // cron.INTERVAL_MS


@pytest.mark.parametrize("name", MUTANTS)
def test_without_a_safeguard_its_check_fails(name):
    check, patch = MUTANTS[name]
    with patch:
        assert any(check in failed_checks(seed) for seed in range(SEEDS_PER_MUTANT))


def failed_checks(seed):
    try:
        return dict(cron.breaches(cron.simulate(seed)))
    except KeyError:
        return {}  # The mutant tripped on a record that it had broken.


@pytest.mark.parametrize("change", ["put", "delete"])
@simulated
async def test_a_change_wins_against_an_occurrence_that_is_being_committed(change):
    _, admin, tick = await cast(2)
    jobs = admin.engine.cron
    await jobs.put(QUEUE, cron.CronJob("job", "every 1m", "old"))
    await pass_ms(60_000)
    running = tick.engine.cron.scheduler.run(tick.engine.clock.now_ms() + 10_000)
    async with tick.stopped(running, transaction):
        if change == "put":
            await jobs.put(QUEUE, cron.CronJob("job", "every 1m", "new"))
        else:
            await jobs.delete(QUEUE, "job")
    assert await admin.bodies() == (["new"] if change == "put" else [])
