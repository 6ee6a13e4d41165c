"""Limits for each group keep to their budget, and a group that waits costs nothing."""

import pytest

from benchmarks import groups
from benchmarks.limited_load import Load
from tests.simulation import world as worlds


def test_a_message_of_a_limited_group_costs_no_more_than_its_budget():
    for figure in groups.costs(300, 100):
        assert figure.value > 0
        assert not figure.missed, figure


@pytest.mark.parametrize("attributes", [groups.group_rate(1, 86_400), {"GroupMaxInFlight": "1"}])
@pytest.mark.parametrize(("backlog", "group_count"), [(3_000, 1), (300, 300)])
def test_a_held_back_receive_is_one_read(attributes, backlog, group_count):
    bill = worlds.run(groups.held_back_receive(attributes, backlog, group_count))
    assert (bill.write_units, bill.read_units) == (0, 1)


def test_many_consumers_of_one_group_reach_its_rate_without_racing_for_each_token():
    load = Load(32, seconds=8, backlog=200, groups=1)
    drained = groups.drain(groups.group_rate(14), load)
    assert drained.per_second >= 14 * groups.FLOOR
    assert (drained.errors, drained.cost < 30) == (0, True)
