from contextlib import ExitStack, closing
from functools import cache
from itertools import count, islice

import pytest

from tests.simulation import mutants
from tests.simulation.checker import breaches
from tests.simulation.past_faults import PAST_FAULTS
from tests.simulation.runs import SCENARIOS, scenario_of, simulate

SEEDS_PER_SCENARIO = 5
# A mutant's runs stop at the first breach, which most seeds show.
SEEDS_PER_MUTANT = 300
# Where few seeds show it, the search starts from one that did. If a change to the engine makes one
# of these tests slow, `pytest -rP` prints the seed to put here.
FIRST_SEEDS = {
    "no_row_change_since": 4441,
    "no_release_since": 3281,
    "lease_ends_as_read": 4722,
    "lanes_are_unchanged": 3049,
    "group_has_pointer": 1177,
    "slot_is_filled": 2327,
    "head_is_unchanged": 698,
    "record_is_unchanged": 633,
    "payload_was_not_sent_again": 18,
    "a miss follows one locator only": 16,
    "a lane closes on its senders": 2411,
    "a put is repeated as it is": 1340,
    "a group's permit ends by any clock": 1144,
    "an export misses a row that moves back": 1642,
    "a wrong clock's floor stays": 654,
}
BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}

# Two tests need each scenario's first seed.
first_run = cache(simulate)


def seeds(scenario, number):
    return islice((seed for seed in count() if scenario_of(seed).name == scenario), number)


@pytest.mark.parametrize("scenario", [scenario.name for scenario in SCENARIOS])
def test_the_promises_hold(scenario):
    deliveries = 0
    for seed in seeds(scenario, SEEDS_PER_SCENARIO):
        history = first_run(seed) if seed < len(SCENARIOS) else simulate(seed)
        found = breaches(history)
        assert not found, f"replay with `make soak ONLY=queues SEEDS=1 FROM={seed}`\n{found[0]}"
        deliveries += sum(len(op.answer or ()) for op in history.operations if op.kind == "receive")
    assert deliveries > 20 * SEEDS_PER_SCENARIO


@pytest.mark.parametrize("seed", range(len(SCENARIOS)))
def test_a_seed_replays_exactly(seed):
    assert repr(simulate(seed)) == repr(first_run(seed))


def test_every_guard_has_a_mutant():
    assert set(mutants.GUARDS) <= set(mutants.MUTANTS)


@pytest.mark.parametrize("name", mutants.MUTANTS)
def test_without_a_safeguard_the_checker_finds_a_breach(name):
    failed = failed_checks(name, mutants.scenario_for(name), mutants.changes_for(name))
    # These two can also come of a mutant that merely makes a job fail.
    with closing(failed):
        assert any(check not in ("false_alarm", "not_erased") for check in failed)


@pytest.mark.parametrize("name", PAST_FAULTS)
def test_a_past_fault_is_found_by_its_check(name):
    scenario, check, *changes = PAST_FAULTS[name]
    with closing(failed_checks(name, scenario, changes)) as failed:
        assert check in failed


def failed_checks(name, scenario, changes):
    """The name of each check that fails, seed after seed, with those changes to the engine."""
    first = FIRST_SEEDS.get(name, 0)
    with ExitStack() as stack:
        for patch in mutants.patches(changes):
            stack.enter_context(patch)
        for seed in range(first, first + SEEDS_PER_MUTANT):
            print("seed", seed)
            try:
                history = simulate(seed, BY_NAME[scenario])
            except (KeyError, AssertionError):
                continue  # It tripped on data that it had broken; let the checker say so.
            yield from (breach.promise for breach in breaches(history))


@pytest.mark.parametrize(
    ("seed", "scenario"),
    [
        (20254, "fifo mixed"),
        (20344, "fifo local erasure"),
        (22090, "fifo wrong clocks"),
        (23186, "fifo counts"),
        (5866, "groups and wrong clocks"),
        (700865, "fifo group rate"),
        (701603, "local erasure of groups"),
        (701687, "deletes under a group cap"),
        (702290, "counts"),
    ],
)
def test_a_seed_that_once_found_a_fault_finds_none(seed, scenario):
    assert not breaches(simulate(seed, BY_NAME[scenario]))
