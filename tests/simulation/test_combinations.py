"""Features keep their promises when one queue uses them together."""

from contextlib import ExitStack

import pytest

from tests.simulation.catalog import SIMULATIONS
from tests.simulation.checker import breaches
from tests.simulation.combinations import SCENARIOS
from tests.simulation.mutants import awaiting, patches
from tests.simulation.runs import simulate

SEEDS_PER_MUTANT = 20
NO_GROUP_TOKENS = ("model.group_limits.GroupLimits.take", lambda _, bucket, *__: bucket)
# For each safeguard, the simulation and the check that must fail without it, and the change.
MUTANTS = {
    "a replaced message is replayed": (
        "limited-replays",
        "not_replayed_once",
        ("operations.replace.record_endings", awaiting(None)),
    ),
    "a replacement is not archived": (
        "limited-replays",
        "not_replayed_once",
        ("operations.replace.archive_arrivals", awaiting(None)),
    ),
    "a replay's copies take no tokens": ("limited-replays", "over_a_groups_rate", NO_GROUP_TOKENS),
    "a topic's copies take no tokens": ("limited-topics", "copies_too_fast", NO_GROUP_TOKENS),
    "a topic's copies are not archived": (
        "limited-topics",
        "replay_differs",
        ("operations.deduplicate.archive_arrivals", awaiting(None)),
    ),
}


@pytest.mark.parametrize("name", ["limited-queues", "limited-replays", "limited-topics"])
@pytest.mark.parametrize("seed", [0, 1, 4])
def test_the_promises_hold(name, seed):
    operations, found = SIMULATIONS[name].check(seed)
    assert not found, found[0]
    assert operations > 20


def test_a_group_with_tokens_may_still_be_held_back_by_its_cap():
    """In this run a receive is rightly empty, days after any other has taken a token."""
    [scenario] = [each for each in SCENARIOS if each.name == "schedules under limits"]
    assert not breaches(simulate(11_000_320, scenario))


@pytest.mark.parametrize("name", MUTANTS)
def test_without_a_safeguard_its_check_fails(name):
    simulation, check, change = MUTANTS[name]
    with ExitStack() as stack:
        for patch in patches(change):
            stack.enter_context(patch)
        runs = map(SIMULATIONS[simulation].check, range(SEEDS_PER_MUTANT))
        assert any(check in breach for _, found in runs for breach in found)
