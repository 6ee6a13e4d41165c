"""A run with an archive: callers work, and then go on while rival runners replay and crash.

It has checks of its own, because the usual ones take a second copy of a body for a fault.
"""

import asyncio
import json
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from math import inf
from random import Random
from unittest import mock

from rowq.engine import CLOCK_BOUND_MS, EventType, Kind, Order, Period, Status
from rowq.engine.base import background_errors
from rowq.store.payloads import Payload
from tests.simulation import world as worlds
from tests.simulation.erasures import EAGER_ERASURE
from tests.simulation.jobs import Jobs
from tests.simulation.link import DYNAMODB, LOCAL, Faults
from tests.simulation.operations import Caller
from tests.simulation.runs import FAULTS, LOCAL_FAULTS
from tests.simulation.scenarios import Scenario
from tests.simulation.virtual_time import pass_ms, true_ms

STANDARD = Scenario(
    "replay",
    weights={"send": 8, "send_again": 1, "consume": 6, "receive": 6, "delete": 4, "cancel": 2},
    second_weights={"start_move": 1, "advance_moves": 2},
    attributes={"ArchiveSeconds": "86400"},
    batches=(1, 1, 3),
    sizes=(10, 10, 5_000),
    delays_s=(0,),
    visibilities_s=(0, 0, 2),
    waits_s=(0,),
    payloads=0.1,
    transactions=0.2,
)
FIFO = STANDARD.fifo(groups=tuple("aab"))
MAX_ROUNDS = 40


def replay_breaches(seed, kind=None):
    """The name of each check that fails, with its evidence. `kind` is a subclass of the run."""
    with ExitStack() as knobs:
        knobs.enter_context(mock.patch.object(background_errors.log, "disabled", True))
        for name, value in EAGER_ERASURE.items():
            knobs.enter_context(mock.patch(f"rowq.engine.{name}", value))
        run = worlds.run((kind or ReplayRun)(seed).play())
    return [(check.__name__, each) for check in run.checks() for each in check(run)], run


class ReplayRun:
    SCENARIOS = STANDARD, FIFO

    def __init__(self, seed):
        self.rng, self.is_local = Random(seed), seed % 6 >= 4
        self.scenario = scenario = self.SCENARIOS[seed % 2]
        skew_ms = 0 if self.is_local else self.rng.choice([0, CLOCK_BOUND_MS - 2])
        self.world = worlds.World(
            seed, skew_ms=skew_ms, traits=LOCAL if self.is_local else DYNAMODB
        )
        first, second = (name + ".fifo" * (seed % 2) for name in ("jobs", "jobs-2"))
        policy = {"deadLetterTargetArn": f"arn:aws:sqs:::{second}", "maxReceiveCount": 2}
        attributes = {**scenario.attributes, "RedrivePolicy": json.dumps(policy)}
        self.source = Caller(self.world, scenario, first, attributes, {})
        self.dead = Caller(self.world, scenario, second, scenario.attributes, {})
        self._instances = {}

    async def play(self):
        world, rng, source = self.world, self.rng, self.source
        for caller in (self.dead, source):
            await caller.create(self._instance(0))
        for name, chance in FAULTS.items():
            is_possible = name in LOCAL_FAULTS or not self.is_local
            setattr(world.faults, name, rng.choice([0, chance]) * is_possible)
        world.faults.crash, world.faults.stall, world.faults.stall_ms = 0.001, 0.05, 200
        jobs = Jobs(world, lambda: self._instance("jobs"))
        async with jobs.running(1, 3_000):
            await asyncio.gather(*(self._work(number, 20) for number in range(4)))
        await self._calmly(lambda instance: self.dead.advance_moves(instance, for_ms=60_000))
        await pass_ms(40_000)
        await self._calmly(lambda _: jobs.run("erasure"))
        await self._calmly(self._start)
        self.scenario = replace(self.scenario, second_weights=None)
        await asyncio.gather(self._work(0, 10), self._advance(1), self._advance(2))
        vars(world.faults).update(vars(Faults()))
        await pass_ms(5_000)
        await self._read_results(self._instance("last"))
        return self

    def checks(self):
        return CHECKS

    def _instance(self, name):
        name = 0 if self.is_local else name
        if name not in self._instances or self._instances[name].link.crashed.done():
            self._instances[name] = self.world.instance()
        return self._instances[name]

    async def _calmly(self, act):
        usual = dict(vars(self.world.faults))
        vars(self.world.faults).update(vars(Faults()))
        await act(self._instance(0))
        vars(self.world.faults).update(usual)

    async def _work(self, number, operations):
        for _ in range(operations):
            await pass_ms(self.rng.expovariate(1 / 20))
            is_second = self.scenario.second_weights and self.rng.random() < 0.15
            weights = self.scenario.second_weights if is_second else self.scenario.weights
            (name,) = self.rng.choices(list(weights), list(weights.values()))
            await getattr(self.dead if is_second else self.source, name)(self._instance(number))

    async def _start(self, instance):
        """The last send before the start comes from the clock that is furthest ahead."""
        if not self.is_local:
            self._instances[3] = self.world.instance(skew_ms=self.world.history.skew_ms)
        await self.source.send(self._instance(3))
        order = Order(kind=Kind.REPLAY, end_ms=Period().end_ms, per_second=self.rng.choice([3, 50]))
        self.started = true_ms()
        self.task = await instance.engine.moves.start(self.source.queue, order)

    async def _advance(self, number):
        for _ in range(MAX_ROUNDS):
            instance = self._instance(number)
            call = instance.engine.moves.advance(self.source.queue, self.task.id, for_ms=2_000)
            step = await self.world.record(instance, "advance_move", self.source.queue, call)
            if step.answer and not step.answer.is_under_way:
                return

    async def _read_results(self, instance):
        engine, name = instance.engine, self.source.queue
        call = engine.moves.advance(name, self.task.id, for_ms=60_000)
        self.task = (
            await self.world.record(instance, "advance_move", name, call)
        ).answer or self.task
        for caller in (self.source, self.dead):
            await self._drain(caller, instance)
            await Jobs(self.world, lambda: instance).run("cleanup")
        self.histories = {
            sent.message_id: await self.world.record(
                instance, "history", name, engine.history(name, sent.message_id)
            )
            for _, _, sent in self.sent(by=inf)
        }

    async def _drain(self, caller, instance):
        while (await caller.consume(instance, limit=10, visibility_s=600)).answer:
            pass

    def operations(self, kind):
        return self.world.history.of(self.source.queue, kind)

    def sent(self, by):
        """Each send that was acknowledged by that time, with a message and its result."""
        return [
            (send, message, sent)
            for send in self.operations("send")
            if send.succeeded and send.end <= by
            for message, sent in zip(send.asked["messages"], send.answer, strict=True)
        ]

    def cancellations(self, message, sent):
        """Each call that may have cancelled or replaced it, and whether it certainly did."""
        for cancel in self.operations("cancel"):
            if cancel.asked["id"] == sent.message_id and not cancel.was_refused:
                yield cancel, cancel.succeeded
        is_debounced = "DeduplicationMode" in self.source.attributes
        for send in self.operations("send") if is_debounced else ():
            ids = {each.deduplication_id for each in send.asked["messages"]} - {None}
            if sent.message_id in [each.replaced_id for each in send.answer or ()]:
                yield send, True
            elif message.deduplication_id in ids and (send.faults or not send.succeeded):
                yield send, False

    def copies(self):
        """The first delivery of each copy that the task made."""
        deliveries = [each for batch in self.source.received + self.dead.received for each in batch]
        return {
            each.message_id: each
            for each in reversed(deliveries)
            if each.system_attributes.get("ReplayTaskId") == self.task.id
        }.values()


def miscounted(run):
    if (run.task.status, run.task.moved) != (Status.COMPLETED, len(run.copies())):
        yield run.task, len(run.copies())


def not_replayed_once(run):
    """A message may have been stored twice only if it was sent twice, or its send met a fault."""
    copies, sends = defaultdict(list), defaultdict(list)
    for copy in run.copies():
        copies[copy.body].append(copy.system_attributes["ReplayOf"])
    for send in run.operations("send"):
        for message in send.asked["messages"]:
            sends[message.body].append(send)
    for send, message, sent in run.sent(by=run.started):
        if send.end + message.delay_s * 1000 > run.started:
            continue  # A message belongs to the time when it is due, which may be after the period.
        cancels = list(run.cancellations(message, sent))
        originals, is_single = copies[message.body], len(sends[message.body]) == 1
        if any(is_certain and each.end < run.started for each, is_certain in cancels):
            if sent.message_id in originals:
                yield "replayed although cancelled", send
        elif originals.count(sent.message_id) != 1 and not cancels:
            yield originals, send
        elif len(originals) > 1 and is_single and not send.faults:
            yield "its copies were replayed too", originals, send


def replayed_out_of_order(run):
    order = {sent.message_id: int(sent.sequence_number or 0) for _, _, sent in run.sent(by=inf)}
    groups = defaultdict(list)
    for each in (copy.system_attributes for copy in run.copies()):
        if order.get(each["ReplayOf"]) and "DeadLetterQueueSourceArn" not in each:
            groups[each["MessageGroupId"]].append((int(each["SequenceNumber"]), each["ReplayOf"]))
    for copies in groups.values():
        if (originals := [order[each] for _, each in sorted(copies)]) != sorted(originals):
            yield originals


def payload_erased(run):
    for send, message, sent in run.sent(by=inf):
        payload = Payload.in_body(message.body)
        if payload and not sent.is_duplicate and run.world.cloud.payloads[payload.key] != inf:
            yield send


def wrong_history(run):
    """Every message has left by now. A history has one end, which no later delete has changed."""
    ids = {each.receipt_handle: each.message_id for batch in run.source.received for each in batch}
    deleted_by, is_in_doubt = defaultdict(lambda: inf), set()
    for delete in run.operations("delete"):
        for index, handle in enumerate(delete.asked["handles"]):
            if not delete.succeeded:
                is_in_doubt.add(ids[handle])
            elif delete.answer[index] is None:
                deleted_by[ids[handle]] = min(deleted_by[ids[handle]], delete.end)
    cancelled = {
        sent.message_id
        for _, message, sent in run.sent(by=inf)
        if any(is_certain for _, is_certain in run.cancellations(message, sent))
    }
    dead = {each.message_id for batch in run.dead.received for each in batch}
    for message_id, history in run.histories.items():
        events = history.answer.events if history.answer else []
        story = [each for each in events if each.type not in ("SENT", "FAILED", "REPLAYED")]
        first = story[0] if story else None
        if first is None:
            is_right = history.succeeded and message_id in is_in_doubt
        elif first.type is EventType.DELETED:
            is_late = first.time_ms > deleted_by[message_id] + run.world.history.skew_ms
            is_right = not (is_late or message_id in cancelled | dead)
        else:
            is_right = message_id not in cancelled or first.type is EventType.CANCELLED
        if not is_right:
            yield history


CHECKS = [miscounted, not_replayed_once, replayed_out_of_order, payload_erased, wrong_history]
