"""A queue's limits keep to their budgets, and waiting for one costs next to nothing."""

import pytest

from benchmarks import limits
from benchmarks.limited_load import Load, rate_limit
from tests.simulation import world as worlds
from tests.simulation.link import LOCAL


def test_a_message_under_a_limit_costs_no_more_than_its_budget():
    for figure in limits.costs(100):
        assert figure.value > 0
        assert not figure.missed, figure


@pytest.mark.parametrize("attributes", [rate_limit(1, 3_600), limits.SMALL_CAP])
def test_a_held_back_receive_writes_nothing_and_does_not_read_the_backlog(attributes):
    for backlog in (100, 10_000):
        bill = worlds.run(limits.held_back_receive(attributes, backlog))
        assert (bill.write_units, bill.read_units) == (0, 2)


@pytest.mark.parametrize(
    ("per_second", "load"),
    [
        (5, Load(8, seconds=40, backlog=300, work_ms=500)),
        (5, Load(16, seconds=40, backlog=300, work_ms=1_000, skew_ms=900)),
        (14, Load(64, seconds=5, backlog=200, traits=LOCAL)),
        (100, Load(16, seconds=2, backlog=500, sent_together=1, groups=300)),
        (1_000, Load(32, seconds=1, backlog=2_500, sent_together=1, is_throttled=False)),
        (5_000, Load(64, seconds=1, backlog=15_000)),
    ],
    ids=["no burst", "skewed clocks", "one process", "fifo", "lost races", "the highest rate"],
)
def test_consumers_of_a_backlog_reach_the_rate(per_second, load):
    figure = limits.share_of_rate("", per_second, load)
    assert not figure.missed, figure
