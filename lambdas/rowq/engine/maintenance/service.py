"""What the background jobs do for queues: serve clean-up requests, and inspect every queue."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

from rowq.engine import listings
from rowq.engine.cleanup_requests import Need, Request
from rowq.engine.concurrency import side_by_side
from rowq.engine.dead_letters import dead_letter_queue_of
from rowq.engine.errors import QueueDoesNotExist
from rowq.engine.kinds import Kind, Room, Wish
from rowq.engine.maintenance.lanes import LaneCloser
from rowq.engine.maintenance.redating import redate_queue
from rowq.engine.maintenance.rows import clean_lane
from rowq.engine.parts import Parts
from rowq.engine.queue import Queue
from rowq.engine.timeline.rows import lane_partition
from rowq.engine.timeline.scan import floor_bound
from rowq.engine.walking import Place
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

    def __init__(self, parts: Parts, kind_of: Callable[[str], Kind]) -> None:
        self._parts = parts
        self._kind_of = kind_of
        self._lanes = LaneCloser(parts)
        self._inspected_to = ""
        self._redated_to: dict[str, Place] = {}

    async def run_requested(self, until_ms: int) -> None:
        parts = self._parts
        parts.clock_watch.observe(parts.clock.now_ms())
        if parts.clock_watch.needs_check(_EVERY_QUEUE, _JOB):
            await self.inspect_queues(until_ms)
        requests = await parts.requests.pending()
        parts.rng.shuffle(requests)
        waiting = deque((request, request.needs, 0) for request in requests)

        async def take_turn(turn: tuple[Request, list[Need], int]) -> None:
            request, needs, turns = turn
            end_ms, errors = min(until_ms, parts.clock.now_ms() + TURN_MS), parts.errors.total
            queue = await parts.records.find(request.queue_name, fresh=True)
            left = [need for need in needs if queue and not await self._serve(queue, need, end_ms)]
            if not left:
                await parts.requests.finish(request)
            elif errors == parts.errors.total and turns < MAX_TURNS:
                # After a failure the request waits for the job's next run.
                waiting.append((request, left, turns + 1))

        await self._work_through(waiting, take_turn, lambda turn: turn[0].queue_name, until_ms)

    async def inspect_queues(self, until_ms: int) -> None:
        """A round that does not end in time goes on at the next call."""
        parts = self._parts
        parts.clock_watch.mark_checked(_EVERY_QUEUE, _JOB)
        while parts.clock.now_ms() < until_ms:
            names = await listings.names(
                parts.store,
                listings.ALL_QUEUES,
                parts.clock.now_ms(),
                after=self._inspected_to,
                limit=LISTED_QUEUES,
            )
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
            while waiting and self._parts.clock.now_ms() < until_ms:
                entry = waiting.popleft()
                try:
                    await work(entry)
                except QueueDoesNotExist:
                    pass
                except Exception as error:  # One queue's failure must not hold up the others.
                    self._parts.errors.report(name_of(entry), "clean up", error)
                await asyncio.sleep(0)

        await side_by_side([worker() for _ in range(QUEUES_AT_ONCE)])

    async def _inspect(self, name: str) -> None:
        parts = self._parts
        queue = await parts.records.get(name)
        if queue.has_clock_error:
            await parts.lifecycle.correct_times(name)
        needs = await self._needs(queue)
        if parts.clock_watch.needs_check(name, _JOB):
            needs.add(Need.REDATE)
            self._redated_to.pop(queue.prefix, None)
        for need in sorted(needs):
            if not await self._serve(queue, need, parts.clock.now_ms() + INSPECTION_MS):
                await parts.requests.add(name, need)
        parts.clock_watch.mark_checked(name, _JOB)
        await self._lanes.step(self._kind_of(name), await parts.records.get(name))

    async def _needs(self, queue: Queue) -> set[Need]:
        """What the first rows of the lanes show to be needed."""
        parts, kind, needs = self._parts, self._kind_of(queue.name), set()
        for lane in queue.lanes.numbers_due_by(parts.clock.now_ms()):
            partition = lane_partition(queue, lane)
            for sort, item in await parts.store.read(
                Table.VISIBILITY, partition, limit=INSPECTED_ROWS
            ):
                row = kind.parse(queue, Key(Table.VISIBILITY, partition, sort), item)
                now_ms = parts.clock.now_ms()
                if sort < floor_bound(queue) or row.is_dead(queue.floor_ms, now_ms):
                    needs.add(Need.REMOVE_EXPIRED)
                elif row.is_misdated(now_ms):
                    needs.add(Need.REDATE)
        return needs

    async def _serve(self, queue: Queue, need: Need, until_ms: int) -> bool:
        """Returns whether the need has been met."""
        parts, kind = self._parts, self._kind_of(queue.name)
        match need:
            case Need.CLEAN_UP | Need.REMOVE_EXPIRED:
                wish = Wish(queue, Room(0), visibility_s=0, until_ms=0)
                # As in SQS, only a receive sets off a move to the dead-letter queue.
                if need is Need.CLEAN_UP and not queue.is_paused:
                    wish.dead_letter_queue = await dead_letter_queue_of(parts, queue)
                lanes = queue.lanes.numbers_due_by(parts.clock.now_ms())
                parts.rng.shuffle(lanes)
                return all([await clean_lane(parts, kind, wish, lane, until_ms) for lane in lanes])
            case Need.REDATE:
                start = self._redated_to.pop(queue.prefix, None)
                if reached := await redate_queue(parts, kind, queue, start, until_ms):
                    self._redated_to[queue.prefix] = reached
                return reached is None
            case Need.TENANT_LANES:
                await parts.lifecycle.open_tenant_lanes(queue.name)
                await parts.lifecycle.ready_for_sends(queue.name)
            case Need.MORE_LANES:
                await parts.lanes.double(queue.name, DOUBLINGS)
                await parts.lifecycle.ready_for_sends(queue.name)
        return True
