"""Each copy keeps to its budget, and more queues add no round trips."""

import pytest

from benchmarks import topics
from tests.simulation import world as worlds


@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize(("batch", "budget"), topics.BUDGETS.items())
def test_a_copy_costs_no_more_than_its_budget(batch, budget, raw):
    assert 3 / batch <= worlds.run(topics.cost_of_a_copy(1, batch, raw=raw)) <= budget


@pytest.mark.parametrize("in_transaction", [False, True])
@pytest.mark.parametrize("fifo", [False, True])
def test_ten_queues_take_no_more_round_trips_than_one(fifo, in_transaction):
    one, ten = (
        worlds.run(topics.round_trips(queues, fifo=fifo, in_transaction=in_transaction))
        for queues in (1, 10)
    )
    assert ten == one
    assert fifo or ten == [3, 1]
