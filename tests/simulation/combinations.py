"""Runs in which one queue uses many features at once, so that each meets the others' messages."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import wraps

from rowq.engine import Kind, Order, Period
from tests.simulation import (
    debounce,
    group_checks,
    groups,
    limit_checks,
    live_tasks,
    replay_runs,
    topics,
)
from tests.simulation import world as worlds
from tests.simulation.erasures import ERASURES
from tests.simulation.limits import rate
from tests.simulation.link import Faults
from tests.simulation.queue_history import QueueHistory
from tests.simulation.releases import RELEASES
from tests.simulation.scenarios import BACKOFF, EVERYDAY
from tests.simulation.virtual_time import true_ms

ARCHIVE_AND_LIMITS = {
    "ArchiveSeconds": "86400",
    "RateLimit": rate(20, burst=6),
    "MaxInFlight": "8",
    "GroupRateLimit": rate(4, burst=3),
}
# It is longer than any wait for a token or a place, so an empty receive means an empty queue.
DRAIN_WAIT_S = 20

_WEIGHTS = {**replay_runs.STANDARD.weights, "release": 2}
DEBOUNCED = replace(
    replay_runs.STANDARD,
    weights={**_WEIGHTS, "send": 3, "send_again": 0, "send_replacing": 7},
    attributes={
        **ARCHIVE_AND_LIMITS,
        **BACKOFF,
        "GroupMaxInFlight": "2",
        "DeduplicationMode": "replace",
    },
    groups=(None, *"aab"),
    delays_s=(0, 0, 0, 2),
)
FIFO = replace(
    replay_runs.FIFO, weights=_WEIGHTS, attributes={**ARCHIVE_AND_LIMITS, "FifoQueue": "true"}
)


def _with_limits(scenario):
    limits = {
        "RateLimit": rate(40, burst=9),
        "MaxInFlight": "8",
        "GroupRateLimit": rate(5, burst=3),
    }
    is_fifo = "FifoQueue" in scenario.attributes
    return replace(
        scenario,
        name=f"{scenario.name} under limits",
        attributes=scenario.attributes | limits | ({} if is_fifo else {"GroupMaxInFlight": "2"}),
        lifted=groups.LIFTED,
        groups=scenario.groups if is_fifo else groups.RATE.groups,
    )


# These go to the usual run and its checker. A queue with priorities cannot have group limits.
SCENARIOS = [
    _with_limits(each)
    for each in (*debounce.SCENARIOS, *live_tasks.SCENARIOS, *RELEASES, *EVERYDAY, *ERASURES)
    if "PriorityLevels" not in each.attributes
]


def _on_the_source(check):
    return wraps(check)(lambda run: check(QueueHistory(run.world.history, run.source.queue)))


class LimitedReplayRun(replay_runs.ReplayRun):
    """The queue has limits, releases and debounce too. The copies are drained under its limits."""

    SCENARIOS = DEBOUNCED, FIFO

    def checks(self):
        limits = [*limit_checks.CHECKS, *group_checks.CHECKS]
        return [*super().checks(), *map(_on_the_source, limits)]

    async def _drain(self, caller, instance):
        asked = {"limit": 10, "visibility_s": 5, "wait_s": DRAIN_WAIT_S}
        while (await caller.consume(instance, **asked)).answer:
            pass


class LimitedTopicRun(topics.Run):
    """The subscribed queues have limits and an archive, which is replayed after the drain."""

    QUEUE_ATTRIBUTES = ARCHIVE_AND_LIMITS

    def __init__(self, seed):
        super().__init__(seed)
        self.has_groups = True
        self.replayed = {}
        # The time of each delivery, by queue and group.
        self.times_ms = defaultdict(list)

    async def play(self):
        await super().play()
        engine = self.world.instance(faults=Faults(), skew_ms=0).engine
        for name in self.steady:
            task = await engine.moves.start(name, Order(kind=Kind.REPLAY, end_ms=Period().end_ms))
            await engine.moves.advance(name, task.id, for_ms=600_000)
            self.replayed[name] = await self.drain(engine, name)
        return self

    async def receive(self, engine, queue):
        deliveries = await engine.receive(queue, limit=10, wait_s=DRAIN_WAIT_S)
        for each in deliveries:
            self.times_ms[queue, each.system_attributes.get("MessageGroupId")].append(true_ms())
        return deliveries


def replay_differs(run):
    """A standard queue need not have archived the copies of a publish that failed."""
    for queue, replayed in run.replayed.items():
        received = run.received[queue]
        if queue.endswith(".fifo"):
            is_right = received == replayed
        else:
            acknowledged = {number for number in received if run.published[number].succeeded}
            is_right = Counter(acknowledged) <= Counter(replayed) <= Counter(received)
        if not is_right:
            yield f"{received} came back as {replayed} in {queue}"


def copies_too_fast(run):
    """A delivery is timed when its receive returns, so one more is allowed for that delay."""
    per_ms, burst = limit_checks.rate_and_burst(ARCHIVE_AND_LIMITS["GroupRateLimit"])
    for (queue, group), times_ms in run.times_ms.items():
        for first, start_ms in enumerate(times_ms if group else ()):
            for count, end_ms in enumerate(times_ms[first:], 1):
                if count > burst + per_ms * (end_ms - start_ms) + 1:
                    yield f"{count} of the group {group} in {end_ms - start_ms} ms in {queue}"


def simulate_topic(seed):
    async def play():
        return await LimitedTopicRun(seed).play()

    return worlds.run(play())


def topic_breaches(run):
    checks = [*topics.CHECKS, replay_differs, copies_too_fast]
    return [(check.__name__, found) for check in checks for found in check(run)]
