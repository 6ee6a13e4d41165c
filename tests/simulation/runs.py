"""One run: a seed picks a scenario and its faults, callers work, then the queues are drained."""

import asyncio
import json
from contextlib import ExitStack
from random import Random
from unittest import mock

from rowq.engine.base.clock import CLOCK_BOUND_MS
from tests.simulation import world as worlds
from tests.simulation.cloud import DAY_S, Cloud
from tests.simulation.link import DYNAMODB, Faults
from tests.simulation.operations import LEDGER, Caller
from tests.simulation.scenarios import SCENARIOS
from tests.simulation.virtual_time import pass_ms, true_ms

FAULTS = {
    "throttle": 0.03,
    "conflict": 0.03,
    "lost_request": 0.03,
    "lost_answer": 0.06,
    "short_page": 0.2,
    "torn_read": 0.2,
    "crash": 0.004,
}


def scenario_of(seed):
    return SCENARIOS[seed % len(SCENARIOS)]


def simulate(seed):
    """Return the run's history."""
    with ExitStack() as knobs:
        for name, value in scenario_of(seed).knobs.items():
            knobs.enter_context(mock.patch(f"rowq.engine.{name}", value))
        return worlds.run(Run(seed).play())


class Run:
    def __init__(self, seed):
        self.scenario = scenario = scenario_of(seed)
        self.rng = rng = Random(seed)
        self.world = worlds.World(
            seed,
            cloud=Cloud(write_units_per_s=scenario.write_units_per_s),
            skew_ms=rng.choice([0, 50, CLOCK_BOUND_MS - 2]),
            traits=DYNAMODB._replace(deletes_are_cheap=rng.random() < 0.3),
        )
        suffix = ".fifo" * ("FifoQueue" in scenario.attributes)
        # The second name begins with the first, to show that they share nothing.
        first, second = (f"{name}{suffix}" for name in ("jobs", "jobs-2"))
        policy = {
            "deadLetterTargetArn": f"arn:aws:sqs:::{second}",
            "maxReceiveCount": scenario.max_receives,
        }
        wiring = {"RedrivePolicy": json.dumps(policy)} if scenario.max_receives else {}
        self.callers = [
            Caller(self.world, scenario, first, {**scenario.attributes, **wiring}),
            Caller(self.world, scenario, second, scenario.attributes),
        ]
        self.ttl_lateness_s = rng.choice([0, 3 * DAY_S])

    async def play(self):
        world, rng, scenario = self.world, self.rng, self.scenario
        self.instances = [world.instance() for _ in range(rng.choice(scenario.instances))]
        for caller in reversed(self.callers):
            await caller.create(self.instances[0])
        self._unleash_faults()
        for _ in range(scenario.bursts):
            stream = asyncio.create_task(world.feed_counters(repeats=0.2, late=0.3))
            workers, pause_ms = rng.randint(3, 10), rng.choice(scenario.pauses_ms)
            share = scenario.operations_per_burst // workers
            await asyncio.gather(*(self._work(share, pause_ms) for _ in range(workers)))
            stream.cancel()
            await self._rest(rng.choice(scenario.gaps_s))
        vars(world.faults).update(vars(Faults()))
        world.cloud.lift_limits()
        world.history.cost = world.cloud.bill.total
        await self._rest(max(*scenario.visibilities_s, *scenario.delays_s) + 3)
        await self._settle(world.instance())
        world.history.calm_from = true_ms()
        for caller in self.callers:
            await self._drain(caller)
        items = world.cloud.items.items()
        world.history.ledger = {key.sort: item for key, item in items if key.partition == LEDGER}
        return world.history

    def _unleash_faults(self):
        """Some kinds are left out of each run, as one fault can hide the harm of another."""
        rng, faults = self.rng, self.world.faults
        for name, chance in FAULTS.items():
            setattr(faults, name, rng.choice([0, 0, chance]))
        faults.throttle = max(faults.throttle, self.scenario.least_throttle)
        faults.crash_after_stall = self.scenario.crash_after_stall
        faults.may_stall = self.scenario.may_stall
        faults.stall = rng.choice(self.scenario.stalls)
        faults.stall_ms = rng.choice(self.scenario.stalls_ms)

    async def _work(self, operations, pause_ms):
        rng, scenario = self.rng, self.scenario
        for _ in range(operations):
            await pass_ms(rng.expovariate(1 / pause_ms))
            index = rng.randrange(len(self.instances))
            if self.instances[index].link.crashed.done():
                self.instances[index] = self.world.instance()
            second = rng.random() < scenario.second_share
            weights = (second and scenario.second_weights) or scenario.weights
            (name,) = rng.choices(list(weights), list(weights.values()))
            await getattr(self.callers[second], name)(self.instances[index])

    async def _settle(self, instance):
        """End whatever would keep a message from the drain."""
        for caller in self.callers if "Paused" in self.scenario.settings else ():
            await caller.configure(instance, {"Paused": "false"})
        for _ in range(2 if self.scenario.max_receives else 0):
            await self.callers[1].advance_moves(instance, for_ms=3_600_000)
        await self._rest(5)

    async def _rest(self, seconds):
        await pass_ms(seconds * 1000)
        self.world.cloud.expire(lambda: self.rng.uniform(0, self.ttl_lateness_s))

    async def _drain(self, caller):
        instance = self.world.instance()
        await caller.count(instance)
        await caller.peek(instance)
        for _ in range(2_000):
            receive = await caller.consume(instance, limit=10, visibility_s=600, wait_s=0)
            if not receive.answer:
                break
        await caller.count(instance)
