"""Everything goes wrong at once. `make soak ONLY=pump` runs more seeds."""

from random import Random

import pytest

from tests.pump.lambdas import Platform, report
from tests.simulation.link import Faults
from tests.simulation.script import simulated
from tests.simulation.virtual_time import pass_ms, true_ms
from tests.simulation.world import World

FIFO = "jobs.fifo"
GROUPS = "abcdef"
ROUNDS = 12
TIMEOUT_S = 4


class Unreliable:
    """A function's body that throws, talks nonsense and fails single messages."""

    def __init__(self, rng):
        self.rng = rng
        self.done_ms = {}  # when each message first succeeded
        self.ends_ms = {}  # by call

    def takes_ms(self, call):
        duration_ms = self.rng.choice([10, 300, TIMEOUT_S * 1000])
        self.ends_ms[id(call)] = call.at_ms + duration_ms
        return duration_ms

    def __call__(self, call):
        chance = self.rng.random()
        if chance < 0.1:
            raise RuntimeError
        if chance < 0.15:
            return b"nonsense"
        failed = [body for body in call.bodies if self.rng.random() < 0.1]
        self.done_ms = {
            body: true_ms() for body in call.bodies if body not in failed
        } | self.done_ms
        return report(call, *failed)


@pytest.mark.parametrize("seed", range(3))
@simulated
async def test_nothing_is_lost_the_cap_holds_and_groups_keep_their_order(seed):
    rng = Random(seed)
    faults = Faults(throttle=0.02, lost_request=0.02, lost_answer=0.02, crash=0.003, stall=0.003)
    platform = Platform(World(seed, faults=faults, skew_ms=900), mishaps=0.1)
    caps, bodies = {"jobs": rng.choice([2, 40]), FIFO: rng.choice([1, 3])}, {}
    for queue, cap in caps.items():
        bodies[queue] = body = Unreliable(rng)
        await platform.consumer(
            queue,
            body,
            takes_ms=body.takes_ms,
            attributes={"VisibilityTimeout": rng.choice([0, 2, 20])},
            batch_size=rng.choice([1, 4, 10]),
            window_s=0 if queue == FIFO else rng.choice([0, 2]),
            max_concurrency=cap,
            reports_failures=True,
            timeout_s=TIMEOUT_S,
        )
    for number in range(ROUNDS):
        await platform.send(*(f"{g}{number:02}" for g in GROUPS), delay_s=rng.choice([0, 0, 20]))
        for group in GROUPS:
            await platform.send(f"{group}{number:02}", queue=FIFO, group_id=group)
        for function in platform.functions.values():
            function.reserved = rng.choice([None, None, 0, 1]) if number < ROUNDS - 1 else None
        await pass_ms(rng.choice([0, 1_000, 15_000]))
    give_up_ms = true_ms() + 3 * 3_600_000
    while await platform.left() or await platform.left(FIFO):
        assert true_ms() < give_up_ms
        await pass_ms(10_000)

    for queue, cap in caps.items():
        function, body = platform.functions[queue], bodies[queue]
        assert body.done_ms.keys() == {
            f"{g}{number:02}" for g in GROUPS for number in range(ROUNDS)
        }
        assert function.most_running <= cap
        check_one_call_at_a_time(function.calls, body.ends_ms, by_group=queue == FIFO)
    check_order(platform.functions[FIFO].calls, bodies[FIFO].done_ms)


def check_one_call_at_a_time(calls, ends_ms, *, by_group):
    free_ms = {}
    for call in calls:
        names = {body[0] if by_group else body for body in call.bodies}
        assert all(free_ms.get(name, 0) <= call.at_ms for name in names)
        free_ms |= dict.fromkeys(names, ends_ms[id(call)])


def check_order(calls, done_ms):
    """A call has a run of a group's messages, all before which have succeeded, and stay done."""
    reached = dict.fromkeys(GROUPS, 0)
    for call in calls:
        for group in {body[0] for body in call.bodies}:
            numbers = [int(body[1:]) for body in call.bodies if body[0] == group]
            first = numbers[0]
            assert numbers == list(range(first, first + len(numbers)))
            assert all(done_ms[f"{group}{number:02}"] <= call.at_ms for number in range(first))
            assert first >= reached[group]
            reached[group] = first
