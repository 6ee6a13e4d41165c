"""The leases that began before `MaxInFlight` was turned on or lowered, and have no permit.

Each of them lowers the cap by one until it ends. A process searches the timeline for them once. No
more can start after that, so it then only checks which of them remain.
"""

import asyncio
from contextlib import aclosing
from functools import partial

from rowq.engine.base.clock import CLOCK_BOUND_MS
from rowq.engine.base.concurrency import gather_in_chunks
from rowq.engine.core.queue_type import QueueType
from rowq.engine.limits.permits import Permit, series_of
from rowq.engine.model.lease import MAX_HIDDEN_MS, Lease, LeaseState
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.timeline.rows import time_bound
from rowq.engine.timeline.scan import retention_bound

# Leased rows are at the front of a lane, or parked among its delayed rows. The search of either
# part ends after this many consecutive rows with no lease. The lanes share that number.
WAITING_ROWS = 1_000
PAGE_ROWS = 250
# Under group limits each group has a lane of its own. The search reads no more of them than this.
GROUP_LANES = 1_000
CHECKS_AT_ONCE = 32
# Other processes do not say when they end a lease, so it is checked this often.
RECHECK_MS = 1_000


class EarlierLeases:
    def __init__(self) -> None:
        # By row and position. It is None until the timeline has been searched.
        self._handles: dict[tuple[str, int], ReceiptHandle] | None = None
        # Whether the search was cut short, because the cap was full anyway.
        self._is_partial = False
        self._checked_ms = 0
        self._updating = asyncio.Lock()

    @property
    def count(self) -> int | None:
        """An upper bound on the number of earlier leases, or None if there is none yet."""
        return None if self._handles is None or self._is_partial else len(self._handles)

    def note_all_ended(self) -> None:
        self._handles, self._is_partial = {}, False

    async def update(self, queue: QueueType) -> None:
        async with self._updating:
            await self._update(queue)

    async def _update(self, queue: QueueType) -> None:
        now_ms = queue.clock.now_ms()
        is_recent = queue.store.traits.shared and abs(now_ms - self._checked_ms) < RECHECK_MS
        if self._handles is None or (self._is_partial and not is_recent):
            found = await _search(queue)
            self._handles, self._is_partial = found, len(found) >= queue.record.max_in_flight
        elif self._handles and not is_recent:
            self._handles = await _remaining(queue, self._handles)
        else:
            return
        self._checked_ms = now_ms


async def _search(queue: QueueType) -> dict[tuple[str, int], ReceiptHandle]:
    record, found = queue.record, dict[tuple[str, int], ReceiptHandle]()
    lanes, now_ms = await _lanes_to_search(queue), queue.clock.now_ms()
    most_waiting = max(PAGE_ROWS, WAITING_ROWS // len(lanes))

    async def search(lane: int, after: str, before: str) -> None:
        waiting = 0
        async with aclosing(queue.pages(lane, after=after, before=before, rows=PAGE_ROWS)) as pages:
            async for row in (row async for page in pages for row in page):
                leases = row.leases()
                waiting = 0 if leases else waiting + 1
                for position, state in leases.items():
                    if _is_earlier(queue, state):
                        found[row.identity, position] = ReceiptHandle(
                            record.epoch, row.key.sort, position, row.identity, state.lease, lane
                        )
                if len(found) >= record.max_in_flight or waiting >= most_waiting:
                    return

    bounds = retention_bound(record), time_bound(now_ms), time_bound(now_ms + MAX_HIDDEN_MS)
    # The second pass finds a row that moved backward during the first.
    for after, before in 2 * [bounds[:2], bounds[1:]]:
        if len(found) < record.max_in_flight:
            searches = [partial(search, lane, after, before) for lane in lanes]
            await gather_in_chunks(searches, CHECKS_AT_ONCE)
    return found


async def _lanes_to_search(queue: QueueType) -> list[int]:
    lanes, most = list[int](), len(queue.record.lanes.all_numbers()) + GROUP_LANES
    async with aclosing(queue.lanes_with_rows()) as all_lanes:
        async for lane in all_lanes:
            lanes.append(lane)
            if len(lanes) == most:
                break
    return lanes


async def _remaining(
    queue: QueueType, handles: dict[tuple[str, int], ReceiptHandle]
) -> dict[tuple[str, int], ReceiptHandle]:
    messages = await gather_in_chunks(
        [partial(queue.find_by_handle, handle) for handle in handles.values()], CHECKS_AT_ONCE
    )
    return {
        place: handle
        for (place, handle), message in zip(handles.items(), messages, strict=True)
        if message
        and message.lease
        and _is_earlier(queue, LeaseState(message.lease.encode(), message.due_ms))
    }


def _is_earlier(queue: QueueType, state: LeaseState) -> bool:
    has_permit = Permit.of(Lease.decode(state.lease)).series == series_of(queue.record)
    margin_ms = CLOCK_BOUND_MS * queue.store.traits.shared
    return not has_permit and state.end_ms + margin_ms > queue.clock.now_ms()
