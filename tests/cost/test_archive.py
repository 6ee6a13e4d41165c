"""The archive's budgets. They are counts, so they hold on any machine."""

import pytest

from benchmarks import archive, features
from tests.simulation import world as worlds


@pytest.mark.parametrize("case", archive.CASES, ids=lambda case: case.name)
def test_an_archived_message_costs_no_more_than_its_budget(case):
    assert 0 < worlds.run(features.cost(case, 500)) <= case.budget


def test_a_longer_replay_costs_no_more_for_each_message():
    assert worlds.run(archive.replay_cost(800)) <= worlds.run(archive.replay_cost(100))


@pytest.mark.parametrize("fifo", [False, True])
async def test_a_lookup_by_id_reads_no_more_in_a_larger_archive(fifo):
    bills = []
    for size in (20, 5_000):
        full = await archive.FullArchive(size, fifo=fifo).fill()
        bills.append(await full.bill_lookup())
        await full.store.close()
    assert bills[0] == bills[1]
