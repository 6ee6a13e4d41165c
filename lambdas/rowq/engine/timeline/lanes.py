"""Opening lanes when a partition is throttled. `maintenance/lanes.py` closes them again."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from random import Random

from rowq.engine.base.clock import Clock
from rowq.engine.base.errors import QueueDoesNotExist
from rowq.engine.model.queue import MAX_LANES, Lanes, Queue
from rowq.engine.queues.cleanup_requests import CleanupRequests, Need
from rowq.engine.queues.repository import CACHE_MS, QueueRepository, is_known_everywhere
from rowq.store import StoreError, Uncertain

MOST_SENDING = MAX_LANES
# Time for every sender to spread out, and for the last doubling to show its effect.
COOLDOWN_MS = 2 * CACHE_MS
# Lanes close no faster than this, so a write that ends this soon after its record's read is safe.
QUIET_MS = 30_000


class LaneOpener:
    """A throttled sender tries each step once. If it fails, the next such sender tries again."""

    def __init__(
        self, queues: QueueRepository, requests: CleanupRequests, clock: Clock, rng: Random
    ) -> None:
        self._requests = requests
        self._queues = queues
        self._clock = clock
        self._rng = rng

    async def grow(self, queue: Queue) -> None:
        """Open twice the lanes that senders use, for them to `spread` to."""
        lanes = queue.lanes
        await self.spread(queue)
        cooling = abs(self._clock.now_ms() - lanes.grown_ms) < COOLDOWN_MS
        if not (lanes.growing or cooling or lanes.sending >= MOST_SENDING):
            count = max(lanes.open, 2 * lanes.sending)
            await self._set(queue, lanes._replace(open=count, occupied=count, growing=True))

    async def spread(self, queue: Queue) -> None:
        """Let senders use new lanes, once no receiver can be unaware of them."""
        lanes, now_ms = queue.lanes, self._clock.now_ms()
        if lanes.growing and is_known_everywhere(queue, now_ms):
            doubled = lanes._replace(sending=2 * lanes.sending, growing=False, grown_ms=now_ms)
            await self._set(queue, doubled)

    async def double(self, name: str, times: int) -> None:
        """Grow and spread at once, on behalf of a sender that may not change the record."""
        queue = await self._queues.fresh(name)
        sending = min(MOST_SENDING, queue.lanes.sending << times)

        def open_more(queue: Queue) -> Queue:
            count = max(queue.lanes.open, sending)
            lanes = queue.lanes._replace(
                open=count,
                sending=max(sending, queue.lanes.sending),
                occupied=count,
                growing=False,
                grown_ms=self._clock.now_ms(),
            )
            # The mark makes senders wait until every receiver knows of the new lanes.
            return replace(queue, lanes=lanes, pending_change=queue.revision)

        if sending > queue.lanes.sending:
            await self._queues.change(name, open_more)

    def pick(self, queue: Queue, *, level: int = 0) -> int:
        return level * MAX_LANES + self._rng.randrange(queue.lanes.sending)

    async def confirm(self, queue: Queue, lane: int) -> None:
        """Call this after a write to a lane. If the lane may have closed meanwhile, reopen it."""
        index = lane % MAX_LANES
        recent = self._clock.now_ms() - queue.read_ms < QUIET_MS
        if index == 0 or (recent and index < queue.lanes.occupied):
            return

        def edit(queue: Queue) -> Queue:
            lanes = queue.lanes
            reopened = lanes._replace(open=max(lanes.open, index + 1), occupied=index + 1)
            return queue if index < lanes.occupied else replace(queue, lanes=reopened)

        try:
            with suppress(QueueDoesNotExist):
                await self._queues.change(queue.name, edit)
        except StoreError as failure:
            # The row has been written, so the caller must not be told that nothing was.
            raise Uncertain(f"The write was made, but its lane may be closed: {failure}") from None
        await self._queues.outlast_caches()

    async def _set(self, seen: Queue, lanes: Lanes) -> None:
        if not await self._queues.try_change(seen.name, partial(with_lanes, lanes, seen.revision)):
            await self._requests.add(seen.name, Need.MORE_LANES)


def with_lanes(lanes: Lanes, revision: str, queue: Queue) -> Queue:
    """The lanes were worked out from one revision of the record, and apply only to that."""
    return replace(queue, lanes=lanes) if queue.revision == revision else queue


def senders_have_left(queue: Queue, now_ms: int) -> bool:
    """Whether every write made with an older record has landed, or will be `confirm`ed."""
    return now_ms - queue.known_ms >= QUIET_MS
