"""Closing the lanes that a queue no longer needs, so that an empty receive is cheap again."""

from contextlib import aclosing
from dataclasses import replace

from rowq.engine.base.clock import is_future
from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType
from rowq.engine.model.lease import LONGEST_HIDING_MS
from rowq.engine.model.queue import MAX_LANES, Lanes, Queue
from rowq.engine.operations.next_due import next_available_in_lane
from rowq.engine.queues.lifecycle import TENANT_RENEWAL_MS
from rowq.engine.queues.repository import CACHED_QUEUES
from rowq.engine.timeline import lanes as opening
from rowq.engine.timeline.rows import Row, has_moved, lane_partition
from rowq.engine.timeline.scan import read_pages

TENANTS_IDLE_MS = 3 * TENANT_RENEWAL_MS
# How often closed lanes are read, for a row whose sender was slow and then crashed.
RECHECK_MS = 600_000
# A lane with more scheduled rows than this in the coming day is not quiet, and stays open.
MAX_SCHEDULED_ROWS = 10_000
PAGE_ROWS = 100
LANES_AT_ONCE = 16
# The time of a lane that receivers must go on reading.
NOW = 0


class LaneCloser:
    def __init__(self, context: EngineContext) -> None:
        self._context = context
        self._rechecked_ms: dict[str, int] = {}

    async def step(self, queue_type: QueueType, queue: Queue) -> None:
        """Halve the lanes that senders use, and close those that have been found idle twice.

        Twice, because a range read can miss a row in the instant in which a transaction moves it.
        """
        lanes, now_ms = queue.lanes, self._context.clock.now_ms()
        if lanes.widest == 1:
            return
        due_ms = await self._check_closed_lanes(queue)
        if lanes.open > 1 and opening.senders_have_left(queue, now_ms):
            due_ms |= await self._due_times(queue, lanes.numbers(lanes.sending))
            busy = [lane % MAX_LANES + 1 for lane in lanes.numbers() if due_ms.get(lane) == NOW]
            occupied = max(busy, default=lanes.sending)
            lanes = lanes._replace(open=max(occupied, lanes.occupied), occupied=occupied)
            lanes = await self._with_fewer_senders(queue_type, queue, lanes._replace(growing=False))
        dormant = [each for each in sorted(due_ms.items()) if each[0] % MAX_LANES >= lanes.open]
        lanes = lanes._replace(dormant=tuple(dormant))
        if lanes != queue.lanes:
            await self._context.records.change(
                queue.name,
                lambda now: replace(now, lanes=lanes) if now.revision == queue.revision else now,
            )
            self._context.polls.ring(queue.name)

    async def _with_fewer_senders(self, queue_type: QueueType, queue: Queue, lanes: Lanes) -> Lanes:
        now_ms = self._context.clock.now_ms()
        if lanes.tenants > 1 and not lanes.grown_ms:  # Release 0.1.0 opened them, without a date.
            return lanes._replace(grown_ms=now_ms)
        if lanes.tenants > 1 and abs(now_ms - lanes.grown_ms) >= TENANTS_IDLE_MS:
            lanes = lanes._replace(tenants=1)
        if lanes.sending == lanes.tenants:
            return lanes
        numbers = queue.lanes.numbers()
        available = await gather_all(
            [
                next_available_in_lane(self._context, queue_type, queue, lane, now_ms + 1)
                for lane in numbers
            ]
        )
        mostly_empty = sum(time_ms > now_ms for time_ms in available) > len(numbers) / 2
        return lanes._replace(sending=lanes.sending // 2) if mostly_empty else lanes

    async def _check_closed_lanes(self, queue: Queue) -> dict[int, int]:
        """When each closed lane that holds a row must be read again."""
        now_ms, due_ms = self._context.clock.now_ms(), dict(queue.lanes.dormant)
        awake = [lane for lane, time_ms in due_ms.items() if time_ms <= now_ms]
        # Receivers may be moving these lanes' rows, so each is read twice.
        first, second = await self._due_times(queue, awake), await self._due_times(queue, awake)
        for lane in awake:
            del due_ms[lane]
        found = [*first.items(), *second.items()]
        if abs(now_ms - self._rechecked_ms.get(queue.name, -RECHECK_MS)) >= RECHECK_MS:
            found += (await self._due_times(queue, queue.lanes.closed_numbers(), due_ms)).items()
            if len(self._rechecked_ms) >= CACHED_QUEUES:
                self._rechecked_ms.clear()
            self._rechecked_ms[queue.name] = now_ms
        for lane, time_ms in found:
            due_ms[lane] = min(time_ms, due_ms.get(lane, time_ms))
        return due_ms

    async def _due_times(
        self, queue: Queue, numbers: list[int], known: dict[int, int] | None = None
    ) -> dict[int, int]:
        due_ms: dict[int, int] = {}
        for start in range(0, len(numbers), LANES_AT_ONCE):
            some = numbers[start : start + LANES_AT_ONCE]
            times = await gather_all(
                [self._due_time(queue, lane, (known or {}).get(lane)) for lane in some]
            )
            due_ms |= {lane: ms for lane, ms in zip(some, times, strict=True) if ms is not None}
        return due_ms

    async def _due_time(self, queue: Queue, lane: int, known_ms: int | None) -> int | None:
        """None for an empty lane. A time other than `NOW` only if every row is scheduled.

        A parked row or a group's pointer can become due at any moment, so its lane stays open.
        """
        context, first_ms, rows_read = self._context, None, 0
        partition, page_rows = lane_partition(queue, lane), 1 if known_ms else PAGE_ROWS
        pages = read_pages(context.store, partition, Row, after="", before="~", rows=page_rows)
        async with aclosing(pages):
            async for rows in pages:
                now_ms = context.clock.now_ms()
                for row in rows:
                    first_ms, rows_read = first_ms or row.due_ms, rows_read + 1
                    if queue.is_fifo or has_moved(row.key) or rows_read > MAX_SCHEDULED_ROWS:
                        return NOW
                    if not is_future(row.due_ms, now_ms) or row.is_misdated(now_ms):
                        return NOW
                    if known_ms or row.due_ms > now_ms + LONGEST_HIDING_MS:
                        return first_ms
        return first_ms
