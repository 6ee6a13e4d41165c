"""Closing the lanes that a queue no longer needs, so that an empty receive is cheap again."""

from collections.abc import Container
from contextlib import aclosing
from functools import partial

from cachetools import LRUCache

from rowq.engine.base.clock import is_future
from rowq.engine.base.concurrency import gather_all, gather_in_chunks
from rowq.engine.core.queue_type import QueueType
from rowq.engine.model.lease import MAX_HIDDEN_MS
from rowq.engine.model.queue import MAX_LANES, Lanes
from rowq.engine.operations.next_due import next_available_in_lane
from rowq.engine.queues.lifecycle import TENANT_RENEWAL_MS
from rowq.engine.queues.repository import CACHED_QUEUES, QueueRepository
from rowq.engine.timeline import lanes as opening
from rowq.engine.timeline.rows import has_moved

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
    def __init__(self, queues: QueueRepository) -> None:
        self._queues = queues
        self._rechecked_ms: LRUCache[str, int] = LRUCache(CACHED_QUEUES)

    async def step(self, queue: QueueType) -> None:
        """Halve the lanes that senders use, and close those that have been found idle twice.

        It takes two because a range read can miss a row while a transaction is moving it.
        """
        record = queue.record
        lanes, now_ms = record.lanes, queue.clock.now_ms()
        if lanes.widest == 1:
            return
        due_ms = await self._check_closed_lanes(queue)
        if lanes.open > 1 and opening.senders_have_left(record, now_ms):
            due_ms |= await _due_times(queue, lanes.numbers(lanes.sending))
            busy = [lane % MAX_LANES + 1 for lane in lanes.numbers() if due_ms.get(lane) == NOW]
            occupied = max(busy, default=lanes.sending)
            lanes = lanes._replace(open=max(occupied, lanes.occupied), occupied=occupied)
            lanes = await _with_fewer_senders(queue, lanes._replace(growing=False))
        dormant = [each for each in sorted(due_ms.items()) if each[0] % MAX_LANES >= lanes.open]
        lanes = lanes._replace(dormant=tuple(dormant))
        if lanes != record.lanes:
            await self._queues.change(
                queue.name, partial(opening.with_lanes, lanes, record.revision)
            )
            queue.notify_long_polls()

    async def _check_closed_lanes(self, queue: QueueType) -> dict[int, int]:
        """When each closed lane that holds a row must be read again."""
        now_ms, lanes = queue.clock.now_ms(), queue.record.lanes
        awake = [lane for lane, time_ms in lanes.dormant if time_ms <= now_ms]
        due_ms = {lane: time_ms for lane, time_ms in lanes.dormant if time_ms > now_ms}
        # Receivers may be moving these lanes' rows, so each is read twice.
        found = [each for _ in range(2) for each in (await _due_times(queue, awake)).items()]
        if abs(now_ms - self._rechecked_ms.get(queue.name, -RECHECK_MS)) >= RECHECK_MS:
            found += (await _due_times(queue, lanes.closed_numbers(), due_ms)).items()
            self._rechecked_ms[queue.name] = now_ms
        for lane, time_ms in found:
            due_ms[lane] = min(time_ms, due_ms.get(lane, time_ms))
        return due_ms


async def _with_fewer_senders(queue: QueueType, lanes: Lanes) -> Lanes:
    now_ms = queue.clock.now_ms()
    if lanes.tenants > 1 and not lanes.grown_ms:  # Release 0.1.0 opened them, without a date.
        return lanes._replace(grown_ms=now_ms)
    if lanes.tenants > 1 and abs(now_ms - lanes.grown_ms) >= TENANTS_IDLE_MS:
        lanes = lanes._replace(tenants=1)
    if lanes.sending == lanes.tenants:
        return lanes
    numbers = queue.record.lanes.numbers()
    available = await gather_all(
        [next_available_in_lane(queue, lane, now_ms + 1) for lane in numbers]
    )
    # Most sets of tenants' lanes are vacant however busy the queue is, so they are taken together.
    times = zip(numbers, available, strict=True)
    busy = {lane // lanes.tenants for lane, time_ms in times if time_ms <= now_ms}
    mostly_empty = len(busy) < len(numbers) / lanes.tenants / 2
    return lanes._replace(sending=lanes.sending // 2) if mostly_empty else lanes


async def _due_times(
    queue: QueueType, lanes: list[int], dormant: Container[int] = ()
) -> dict[int, int]:
    reads = [partial(_due_time, queue, lane, is_dormant=lane in dormant) for lane in lanes]
    times = await gather_in_chunks(reads, LANES_AT_ONCE)
    return {
        lane: time_ms for lane, time_ms in zip(lanes, times, strict=True) if time_ms is not None
    }


async def _due_time(queue: QueueType, lane: int, *, is_dormant: bool) -> int | None:
    """None for an empty lane, and a time other than `NOW` only if every row is scheduled.

    A parked row or a group's pointer can become due at any moment, so its lane stays open.
    """
    first_ms, rows_read = None, 0
    async with aclosing(queue.pages(lane, rows=1 if is_dormant else PAGE_ROWS)) as pages:
        async for rows in pages:
            now_ms = queue.clock.now_ms()
            for row in rows:
                first_ms, rows_read = first_ms or row.due_ms, rows_read + 1
                if queue.record.is_fifo or has_moved(row.key) or rows_read > MAX_SCHEDULED_ROWS:
                    return NOW
                if not is_future(row.due_ms, now_ms) or row.is_misdated(now_ms):
                    return NOW
                if is_dormant or row.due_ms > now_ms + MAX_HIDDEN_MS:
                    return first_ms
    return first_ms
