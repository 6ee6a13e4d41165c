"""What the background jobs do for queues: serve clean-up requests, and inspect every queue."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import QueueDoesNotExist
from rowq.engine.core.context import EngineContext
from rowq.engine.core.iteration import Cursor
from rowq.engine.core.queue_type import OpenQueue, QueueType
from rowq.engine.core.receive_request import DeadLetterRule
from rowq.engine.model.queue import Queue
from rowq.engine.operations.dead_letter import dead_letter_rule
from rowq.engine.operations.maintenance.lanes import LaneCloser
from rowq.engine.operations.maintenance.misdated_rows import correct_queue_dates
from rowq.engine.operations.maintenance.obstacles import clean_lane
from rowq.engine.queues.cleanup_requests import Need, Request
from rowq.engine.timeline.rows import lane_partition
from rowq.engine.timeline.scan import retention_bound
from rowq.store import Key, Table

T = TypeVar("T")

QUEUES_AT_ONCE = 4
LISTED_QUEUES = 1_000
# An inspection reads this many rows of each lane. DynamoDB bills a dozen small rows as one.
INSPECTED_ROWS = 4
# An inspection spends this long on one queue's rows, and leaves the rest to a request.
INSPECTION_MS = 1_000
# A request gets this long before the other requests have their turn.
TURN_MS = 5_000
MAX_TURNS = 10_000
# A throttled direct client waits up to a minute for the job, so its lanes double several times.
DOUBLINGS = 3
_JOB = "job"
_EVERY_QUEUE = ""


class Maintenance:
    """Every step is safe to repeat, to interrupt, and to run in several processes at once."""

    def __init__(self, context: EngineContext, open_queue: OpenQueue) -> None:
        self._context = context
        self._open_queue = open_queue
        self._lanes = LaneCloser(context.queues)
        self._inspected_to = ""
        self._corrected_to: dict[str, Cursor] = {}

    async def run_requested(self, until_ms: int) -> None:
        context = self._context
        context.clock_watch.observe(context.clock.now_ms())
        if context.clock_watch.needs_check(_EVERY_QUEUE, _JOB):
            await self.inspect_queues(until_ms)
        requests = await context.cleanup_requests.pending()
        context.rng.shuffle(requests)
        waiting = deque((request, request.needs, 0) for request in requests)

        async def take_turn(turn: tuple[Request, list[Need], int]) -> None:
            request, needs, turns = turn
            end_ms, errors = min(until_ms, context.clock.now_ms() + TURN_MS), context.errors.total
            queue = await context.queues.find(request.queue_name, fresh=True)
            left = [need for need in needs if queue and not await self._serve(queue, need, end_ms)]
            if not left:
                await context.cleanup_requests.finish(request)
            elif errors == context.errors.total and turns < MAX_TURNS:
                # After a failure the request waits for the job's next run.
                waiting.append((request, left, turns + 1))

        await self._work_through(waiting, take_turn, lambda turn: turn[0].queue_name, until_ms)

    async def inspect_queues(self, until_ms: int) -> None:
        """A round that does not end in time goes on at the next call."""
        context = self._context
        context.clock_watch.mark_checked(_EVERY_QUEUE, _JOB)
        while context.clock.now_ms() < until_ms:
            names = await context.index.names(after=self._inspected_to, limit=LISTED_QUEUES)
            waiting = deque(names)
            await self._work_through(waiting, self._inspect, str, until_ms)
            if not waiting and len(names) < LISTED_QUEUES:
                self._inspected_to = ""
                return
            if len(waiting) < len(names):
                self._inspected_to = names[-len(waiting) - 1]

    async def _work_through(
        self,
        waiting: deque[T],
        work: Callable[[T], Awaitable[None]],
        name_of: Callable[[T], str],
        until_ms: int,
    ) -> None:
        async def worker() -> None:
            while waiting and self._context.clock.now_ms() < until_ms:
                entry = waiting.popleft()
                try:
                    await work(entry)
                except QueueDoesNotExist:
                    pass
                except Exception as error:  # One queue's failure must not hold up the others.
                    self._context.errors.report(name_of(entry), "clean up", error)
                await asyncio.sleep(0)

        await gather_all([worker() for _ in range(QUEUES_AT_ONCE)])

    async def _inspect(self, name: str) -> None:
        context = self._context
        queue = await context.queues.get(name)
        if queue.has_clock_error:
            await context.lifecycle.correct_times(name)
        needs = await _needs_of(self._open_queue(queue))
        if context.clock_watch.needs_check(name, _JOB):
            needs.add(Need.CORRECT_DATES)
            self._corrected_to.pop(queue.prefix, None)
        for need in sorted(needs):
            if not await self._serve(queue, need, context.clock.now_ms() + INSPECTION_MS):
                await context.cleanup_requests.add(name, need)
        context.clock_watch.mark_checked(name, _JOB)
        await self._lanes.step(self._open_queue(await context.queues.get(name)))

    async def _serve(self, record: Queue, need: Need, until_ms: int) -> bool:
        """Returns whether the need has been met."""
        context, queue = self._context, self._open_queue(record)
        match need:
            case Need.CLEAN_UP | Need.REMOVE_EXPIRED:
                rule = DeadLetterRule(None, set())
                # As in SQS, only a receive sets off a move to the dead-letter queue.
                if need is Need.CLEAN_UP and not record.is_paused:
                    rule = await dead_letter_rule(context.queues, record, set())
                lanes = record.lanes.numbers_due_by(context.clock.now_ms())
                context.rng.shuffle(lanes)
                return all([await clean_lane(queue, rule, lane, until_ms) for lane in lanes])
            case Need.CORRECT_DATES:
                start = self._corrected_to.pop(record.prefix, None)
                if reached := await correct_queue_dates(queue, start, until_ms):
                    self._corrected_to[record.prefix] = reached
                return reached is None
            case Need.TENANT_LANES:
                await context.lifecycle.open_tenant_lanes(queue.name)
                await context.lifecycle.ready_for_sends(queue.name)
            case Need.MORE_LANES:
                await context.lanes.double(queue.name, DOUBLINGS)
                await context.lifecycle.ready_for_sends(queue.name)
        return True


async def _needs_of(queue: QueueType) -> set[Need]:
    """What the first rows of the lanes show to be needed."""
    record, needs = queue.record, set()
    for lane in record.lanes.numbers_due_by(queue.clock.now_ms()):
        partition = lane_partition(record, lane)
        for sort, item in await queue.store.read(Table.VISIBILITY, partition, limit=INSPECTED_ROWS):
            row, now_ms = (
                queue.parse_row(Key(Table.VISIBILITY, partition, sort), item),
                queue.clock.now_ms(),
            )
            if sort < retention_bound(record) or row.is_expired(record.retention_cutoff_ms, now_ms):
                needs.add(Need.REMOVE_EXPIRED)
            elif row.is_misdated(now_ms):
                needs.add(Need.CORRECT_DATES)
    return needs
