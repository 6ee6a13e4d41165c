"""One run: a seed picks a scenario and its faults, callers work, then the queues are drained."""

import asyncio
import json
from contextlib import ExitStack, contextmanager
from random import Random
from unittest import mock

from rowq.engine.base import background_errors
from rowq.engine.base.clock import CLOCK_BOUND_MS
from rowq.engine.operations import receive_cleanup
from rowq.store.payloads import Pointer
from tests.simulation import debounce, live_tasks
from tests.simulation import world as worlds
from tests.simulation.cloud import DAY_S, Cloud
from tests.simulation.erasures import ERASURES
from tests.simulation.floods import FLOODED
from tests.simulation.groups import GROUPS
from tests.simulation.history import ClockError
from tests.simulation.incidents import INCIDENTS
from tests.simulation.jobs import Jobs
from tests.simulation.limits import LIMITS
from tests.simulation.link import DYNAMODB, LOCAL, Faults
from tests.simulation.operations import BUCKET, LABEL, LEDGER, Caller
from tests.simulation.releases import RELEASES
from tests.simulation.scenarios import EVERYDAY
from tests.simulation.virtual_time import pass_ms, true_ms

SCENARIOS = EVERYDAY + INCIDENTS + ERASURES + RELEASES + LIMITS + FLOODED + GROUPS
SCENARIOS += debounce.SCENARIOS + live_tasks.SCENARIOS
USUAL_CALL_MS = 200
LOCAL_FAULTS = {"short_page", "crash"}
FAULTS = {
    "throttle": 0.03,
    "conflict": 0.03,
    "lost_request": 0.03,
    "lost_answer": 0.06,
    "short_page": 0.2,
    "torn_read": 0.2,
    "torn_mark": 0.5,
    "crash": 0.004,
}


def scenario_of(seed):
    return SCENARIOS[seed % len(SCENARIOS)]


def simulate(seed, scenario=None):
    """Return the run's history. Unless a scenario is given, the seed picks it."""
    scenario = scenario or scenario_of(seed)
    with ExitStack() as knobs:
        for name, value in scenario.knobs.items():
            knobs.enter_context(mock.patch(f"rowq.engine.{name}", value))
        # The history counts the failures that are reported, and a soak would log millions.
        knobs.enter_context(mock.patch.object(background_errors.log, "disabled", True))
        return worlds.run(Run(seed, scenario).play())


class Run:
    def __init__(self, seed, scenario):
        self.scenario = scenario
        self.rng = rng = Random(seed)
        self.world = worlds.World(
            seed,
            cloud=Cloud(write_units_per_s=scenario.write_units_per_s),
            skew_ms=0 if scenario.is_local else rng.choice([0, 50, CLOCK_BOUND_MS - 2]),
            traits=LOCAL
            if scenario.is_local
            else DYNAMODB._replace(
                deletes_are_cheap=rng.random() < scenario.deletes_are_cheap_share
            ),
        )
        suffix = ".fifo" * ("FifoQueue" in scenario.attributes)
        # The second name begins with the first, to show that they share nothing.
        first, second = (f"{name}{suffix}" for name in ("jobs", "jobs-2"))
        policy = {
            "deadLetterTargetArn": f"arn:aws:sqs:::{second}",
            "maxReceiveCount": scenario.max_receives,
        }
        wiring = {"RedrivePolicy": json.dumps(policy)} if scenario.max_receives else {}
        second_settings = scenario.second_settings or scenario.settings
        self.callers = [
            Caller(
                self.world, scenario, first, {**scenario.attributes, **wiring}, scenario.settings
            ),
            Caller(self.world, scenario, second, scenario.attributes, second_settings),
        ]
        self.ttl_lateness_s = rng.choice([0, 3 * DAY_S])
        self.clock_error_ms = 0
        self._server = None
        self.world.history.is_local = scenario.is_local
        self.world.history.step_rows = receive_cleanup.STEP_ROWS

    async def play(self):
        world, rng, scenario = self.world, self.rng, self.scenario
        self.instances = [self._instance() for _ in range(rng.choice(scenario.instances))]
        self.jobs = Jobs(world, self._instance)
        for caller in reversed(self.callers):
            await caller.create(self.instances[0])
        if scenario.prelude:
            await scenario.prelude(self.callers[0], self.instances[0], self.jobs)
        self._unleash_faults()
        for number in range(scenario.bursts):
            if scenario.clock_errors_s and number % 2:
                await self._bursts_around_a_clock_error()
            else:
                await self._burst()
            await self._rest(rng.choice(scenario.gaps_s))
            if scenario.audits_counts:
                await self._audit_counts(self.callers[0])
        if scenario.moves_are_denied:
            world.history.moves_denied_until = true_ms()
        vars(world.faults).update(vars(Faults()))
        world.cloud.lift_limits()
        world.history.cost = world.cloud.bill.total
        if scenario.goes_quiet:
            await self._go_quiet(self.callers[0])
        await self._rest(max(*scenario.visibilities_s, *scenario.delays_s) + 3)
        await self._settle(self._instance())
        world.history.calm_from = true_ms()
        for caller in self.callers:
            await self._drain(caller)
            # The drain may have left exhausted messages for the job to move to the next queue.
            await self.jobs.run("cleanup")
        world.history.drained_at = true_ms()
        items = world.cloud.items.items()
        world.history.ledger = {key.sort: item for key, item in items if key.partition == LEDGER}
        await self._note_what_erasure_leaves()
        return world.history

    async def _note_what_erasure_leaves(self):
        cloud, history = self.world.cloud, self.world.history
        for _ in range(2):
            await pass_ms(60_000 if self.scenario.is_local else DAY_S * 1000 / 2 + 2_000)
            await self.jobs.run("erasure")
        history.blobs_left = list(cloud.blobs)
        history.payloads_erased = {
            Pointer(BUCKET, key).body(): erased_ms for key, erased_ms in cloud.payloads.items()
        }
        values = [value for item in cloud.items.values() for value in item.values()]
        stored = b" ".join(
            each if isinstance(each, bytes) else str(each).encode() for each in values
        )
        history.labels_left = set(LABEL.findall(stored.decode(errors="replace")))

    async def _burst(self):
        rng, scenario = self.rng, self.scenario
        # The counts are promised to be close only if no record of the stream is repeated.
        repeats = 0 if scenario.audits_counts else 0.2
        workers, pause_ms = scenario.workers or rng.randint(3, 10), rng.choice(scenario.pauses_ms)
        share = scenario.operations_per_burst // workers
        async with (
            self.world.streaming(repeats=repeats, late=0.3),
            self.jobs.running(scenario.job_runs_per_burst, share * (pause_ms + USUAL_CALL_MS)),
        ):
            await asyncio.gather(*(self._work(share, pause_ms) for _ in range(workers)))

    async def _bursts_around_a_clock_error(self):
        """One burst while every clock is wrong, or only one is, and a second after correction."""
        error_ms, start = self.rng.choice(self.scenario.clock_errors_s) * 1000, true_ms()
        job_instance, is_everywhere = (
            self.jobs.instance,
            self.scenario.is_local or self.rng.random() < 0.7,
        )
        if is_everywhere:
            self._set_all_clocks(error_ms)
        else:
            self.instances[0].engine.clock.error_ms = error_ms
        await self._burst()
        self._set_all_clocks(0)
        corrected = true_ms()
        await self._burst()
        with self._without_faults():
            await self.jobs.run_all()
            if not is_everywhere or self.jobs.instance is not job_instance:
                await self._bring_misdated_rows_to_the_front()
        self.world.history.clock_errors.append(ClockError(error_ms, start, corrected, true_ms()))

    async def _bring_misdated_rows_to_the_front(self):
        """Unless it learns that a clock went back, the job looks only at the first rows."""
        await self._rest(max(*self.scenario.visibilities_s, *self.scenario.delays_s) + 3)
        for caller in self.callers:
            await self._consume_all(caller, self._instance())
        await self.jobs.run_all()

    def _set_all_clocks(self, error_ms):
        self.clock_error_ms = error_ms
        for instance in [*self.instances, self.jobs.instance]:
            instance.engine.clock.error_ms = error_ms

    def _instance(self):
        if self._server and not self._server.link.crashed.done():
            return self._server
        instance = self.world.instance()
        instance.engine.clock.error_ms = self.clock_error_ms
        self._server = instance if self.scenario.is_local else None
        return instance

    async def _audit_counts(self, caller):
        instance = self._instance()
        with self._without_faults():
            await self.world.catch_up_stream()
            before = await caller.export(instance, page_size=1_000)
            count = await caller.count(instance)
            after = await caller.export(instance, page_size=1_000)
        self.world.history.audits.append((before, count, after))

    async def _go_quiet(self, caller):
        instance = self._instance()
        await self._rest(max(self.scenario.visibilities_s) + 3)
        await self.jobs.run_all()
        await self._consume_all(caller, instance)
        for _ in range(60):
            await pass_ms(60_000)
            await self.jobs.run_all()
        await self._consume_all(caller, instance)
        self.world.history.idle_receives.append(await caller.receive(instance, wait_s=0))
        await self._audit_counts(caller)

    @contextmanager
    def _without_faults(self):
        faults = vars(self.world.faults)
        usual = dict(faults)
        faults.update(vars(Faults()))
        yield
        faults.update(usual)

    def _unleash_faults(self):
        """Some kinds are left out of each run, as one fault can hide the harm of another."""
        rng, faults = self.rng, self.world.faults
        for name, chance in FAULTS.items():
            setattr(faults, name, rng.choice([0, 0, chance]))
        faults.throttle = max(faults.throttle, self.scenario.least_throttle)
        faults.torn_mark = max(faults.torn_mark, self.scenario.least_torn_mark)
        if self.scenario.is_local:
            for name in FAULTS.keys() - LOCAL_FAULTS:
                setattr(faults, name, 0)
        if self.scenario.moves_are_denied:
            faults.is_denied = self._writes_to_second_queue
        faults.crash_after_stall = self.scenario.crash_after_stall
        faults.may_stall = self.scenario.may_stall
        faults.stall = rng.choice(self.scenario.stalls)
        faults.stall_ms = rng.choice(self.scenario.stalls_ms)

    def _writes_to_second_queue(self, call):
        name = self.callers[1].queue
        if call.kind == "put_blob":
            return f"/{name}/" in call.subject
        writes = {"write": [call.subject], "transact": call.subject}.get(call.kind, ())
        return any(write.key.partition.startswith(f"{name}#") for write in writes)

    async def _work(self, operations, pause_ms):
        rng, scenario = self.rng, self.scenario
        for _ in range(operations):
            await pass_ms(rng.expovariate(1 / pause_ms))
            index = rng.randrange(len(self.instances))
            if self.instances[index].link.crashed.done():
                self.instances[index] = self._instance()
            second = rng.random() < scenario.second_share
            weights = (second and scenario.second_weights) or scenario.weights
            (name,) = rng.choices(list(weights), list(weights.values()))
            await getattr(self.callers[second], name)(self.instances[index])

    async def _settle(self, instance):
        """End whatever would keep a message from the drain."""
        for caller in self.callers if "Paused" in self.scenario.settings else ():
            await caller.configure(instance, {"Paused": "false"})
        for caller in self.callers if self.scenario.lifted else ():
            await caller.reset_groups(instance)
            await caller.configure(instance, dict.fromkeys(self.scenario.lifted, ""))
        for _ in range(2 if self.scenario.max_receives else 0):
            await self.callers[1].advance_moves(instance, for_ms=3_600_000)
        for _ in range(2 if "advance_moves" in self.scenario.weights else 0):
            await self.callers[0].advance_moves(instance, for_ms=3_600_000)
        await self._rest(5)
        # A new process looks at once for rows that a crashed sender has left in a closed lane.
        await Jobs(self.world, self._instance).run_all()
        await self._rest(2)

    async def _rest(self, seconds):
        await pass_ms(seconds * 1000)
        self.world.cloud.expire(lambda: self.rng.uniform(0, self.ttl_lateness_s))

    async def _drain(self, caller):
        instance = self._instance()
        await caller.count(instance)
        await caller.peek(instance)
        await self._consume_all(caller, instance)
        await caller.count(instance)

    async def _consume_all(self, caller, instance):
        for _ in range(2_000):
            receive = await caller.consume(instance, limit=10, visibility_s=600, wait_s=0)
            if not receive.answer:
                break
