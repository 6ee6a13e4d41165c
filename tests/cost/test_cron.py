"""An occurrence keeps to its budget, and jobs cost nothing while they are not due."""

import pytest

from benchmarks import cron
from tests.simulation import world as worlds


def test_an_occurrence_costs_no_more_than_its_budget():
    assert 6 <= worlds.run(cron.cost_of_an_occurrence()) <= cron.BUDGET


def test_ten_thousand_jobs_are_free_until_they_are_all_sent_in_one_minute():
    one, many = (worlds.run(cron.many_jobs(count)) for count in (1, cron.JOBS))
    assert many["idle"] == pytest.approx(one["idle"])
    assert many["sent"] == cron.JOBS
    assert many["taken_s"] < 60
    assert many["hot"] / cron.JOBS < cron.BUDGET


def test_deleting_a_queue_does_not_make_the_tick_read_every_queue_that_has_a_job():
    few, many = (worlds.run(cron.many_queues(count)) for count in (1, 50))
    assert many == pytest.approx(few)
