"""Every seeded simulation, for `make soak`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tests.pump import test_seeds as pump
from tests.simulation import checker, combinations, cron, replay_runs, runs, topics
from tests.webhooks import test_seeds as webhooks


class Simulation(NamedTuple):
    # Takes a seed. Returns the number of operations, or 0 if it keeps no count, and the breaches.
    check: Callable
    # How many seeds it gets, for each one of the queues' simulation.
    share: float


def _queues(scenarios, seed):
    scenario = scenarios[seed % len(scenarios)]
    history = runs.simulate(seed, scenario)
    return history.calls, [f"({scenario.name}) {each}" for each in checker.breaches(history)]


def _replays(kind, seed):
    found, run = replay_runs.replay_breaches(seed, kind)
    return run.world.history.calls, list(map(str, found))


def _checked(simulate, breaches, seed):
    run = simulate(seed)
    return run.world.history.calls, list(map(str, breaches(run)))


def _asserted(module, seed):
    module.test_nothing_is_lost_the_cap_holds_and_groups_keep_their_order(seed)
    return 0, []


SIMULATIONS = {
    "queues": Simulation(partial(_queues, runs.SCENARIOS), 1),
    "limited-queues": Simulation(partial(_queues, combinations.SCENARIOS), 0.1),
    "replays": Simulation(partial(_replays, replay_runs.ReplayRun), 0.1),
    "limited-replays": Simulation(partial(_replays, combinations.LimitedReplayRun), 0.1),
    "cron": Simulation(partial(_checked, cron.simulate, cron.breaches), 0.1),
    "topics": Simulation(partial(_checked, topics.simulate, topics.breaches), 0.1),
    "limited-topics": Simulation(
        partial(_checked, combinations.simulate_topic, combinations.topic_breaches), 0.1
    ),
    "pump": Simulation(partial(_asserted, pump), 0.01),
    "webhooks": Simulation(partial(_asserted, webhooks), 0.01),
}
