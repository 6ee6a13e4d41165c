"""Receiving: read a lane, lease in place, and try again after a lost race."""

from collections.abc import Iterator, Sequence
from functools import partial

from rowq.engine.base.concurrency import doubling_chunks, gather_all
from rowq.engine.base.errors import TryAgain
from rowq.engine.core.context import EngineContext
from rowq.engine.core.long_poll import PollResult
from rowq.engine.core.queue_type import Attempt, LeasedRow, Outcome, QueueType, ReceiveRequest
from rowq.engine.model.contents import Content
from rowq.engine.model.messages import Delivery
from rowq.engine.model.queue import MAX_LANES, Queue
from rowq.engine.operations.dead_letter import dead_letter_queue_of
from rowq.engine.operations.maintenance.misdated_rows import redate_first_rows
from rowq.engine.operations.maintenance.rows import first_blocking_rows
from rowq.engine.operations.receive_cleanup import ReceiveCleanup
from rowq.engine.operations.row_selection import RowSelector
from rowq.engine.queues.cleanup_requests import Need
from rowq.engine.queues.repository import CACHED_QUEUES
from rowq.engine.timeline.rows import Row, lane_partition
from rowq.engine.timeline.scan import Scan
from rowq.store import StoreError

MAX_LOST_RACES = 24
# Past this many, a receive answers with what its first lane gave, and does not read on to fill up.
FILLING_LANES = 16
# The gateway gives up on a request after 30 seconds. The time is checked after this many rows.
TIMEOUT_MS = 20_000
ROWS_BETWEEN_CHECKS = 4_096
MAX_CLEARED = 100_000


class Receiver:
    def __init__(self, context: EngineContext) -> None:
        self._context = context
        self._cleanup = ReceiveCleanup(context)
        self._windows: dict[str, RowSelector] = {}

    async def look(self, queue_type: QueueType, request: ReceiveRequest) -> PollResult:
        """Only a look at every lane is empty."""
        queue, context = request.queue, self._context
        if queue.is_paused:
            return PollResult([], request.until_ms)
        if queue.redrive_policy:
            request.dead_letter_queue = await dead_letter_queue_of(context, queue)
            request.unmovable = self._window(queue).unmovable
        try:
            look = await self._look(queue_type, request)
            if not look.deliveries and await redate_first_rows(context, queue_type, queue):
                look = await self._look(queue_type, request)
        except (StoreError, TryAgain) as failure:
            if not request.deliveries:
                raise
            context.errors.report(queue.name, "fill a receive's batch", failure)
            return PollResult(request.deliveries, request.until_ms)
        return look

    async def _look(self, queue_type: QueueType, request: ReceiveRequest) -> PollResult:
        queue, window = request.queue, self._window(request.queue)
        lanes, next_due_ms = self._lanes_in_order(queue, request.until_ms), request.until_ms
        # To see which level is starving, all must be read first.
        for chunk in [lanes] if queue.starvation_s else doubling_chunks(lanes):
            scans = await gather_all(
                [self._scan(queue_type, request, lane, window) for lane in chunk]
            )
            for scan in self._starving_first(queue, scans) if queue.starvation_s else scans:
                due_ms = await self._take(queue_type, request, scan, window)
                filling = request.budget.messages and len(lanes) <= FILLING_LANES
                if due_ms is None or (request.deliveries and not filling):
                    return PollResult(request.deliveries, next_due_ms)
                next_due_ms = min(next_due_ms, due_ms)
        return PollResult(request.deliveries, next_due_ms)

    def _lanes_in_order(self, queue: Queue, until_ms: int) -> list[int]:
        """By level, and within a level at random."""
        if queue.lanes.widest == queue.lanes.levels == 1:
            return [0]
        lanes = queue.lanes.numbers_due_by(max(until_ms, self._context.clock.now_ms()))
        self._context.rng.shuffle(lanes)
        return sorted(lanes, key=lambda lane: -(lane // MAX_LANES))

    def _starving_first(self, queue: Queue, scans: Sequence[Scan]) -> list[Scan]:
        starved_ms = self._context.clock.now_ms() - queue.starvation_s * 1000
        return sorted(scans, key=lambda scan: min(scan.waiting_since_ms, starved_ms + 1))

    async def _scan(
        self,
        queue_type: QueueType,
        request: ReceiveRequest,
        lane: int,
        window: RowSelector,
        only: set[str] | None = None,
    ) -> Scan:
        """Try first beyond a pile of undeliverable rows. Only a whole pass can show "empty"."""
        context, queue = self._context, request.queue
        skip_to = window.end_of_pile(lane_partition(queue, lane), context.clock.now_ms())
        while True:
            started_ms = context.clock.now_ms()
            scan = Scan(
                queue,
                lane,
                partial(queue_type.parse, queue),
                now_ms=started_ms,
                until_ms=request.until_ms,
                max_receives=request.max_receives,
                only=only,
                skip_to=skip_to,
            )
            while not await scan.gather(
                context.store,
                request.budget.messages,
                page_rows=window.page_rows(lane),
                choice=window.choice_rows,
                max_rows=ROWS_BETWEEN_CHECKS,
            ):
                if scan.ready:
                    break
                window.note_pile(scan, context.clock.now_ms())
                await self._check_time(queue, started_ms)
            window.note_pile(scan, context.clock.now_ms())
            if scan.ready or not skip_to:
                return scan
            skip_to = ""

    async def _take(
        self, queue_type: QueueType, request: ReceiveRequest, scan: Scan, window: RowSelector
    ) -> int | None:
        """Add what the lane has to the wish. If that was all, return when it will have more."""
        started_ms, races, cleared = self._context.clock.now_ms(), 0, 0
        while races < MAX_LOST_RACES and cleared < MAX_CLEARED:
            plan = window.choose(scan, request.budget.copy())
            attempts = await queue_type.lease(self._context, request, plan) if plan else []
            won = self._winnings(request.queue, attempts, window)
            if won or not attempts:
                may_have_more = await self._deliver_and_clean_up(queue_type, request, scan, won)
                if not may_have_more:
                    return scan.next_due_ms
                if request.deliveries:
                    return None
            if Outcome.CLEARED not in attempts:
                races += 1
            elif (cleared := cleared + 1) > MAX_LOST_RACES:
                await self._check_time(request.queue, started_ms)
            # "Empty" need only be true of what was there all along. Without this limit, a
            # receiver could lose races for new messages for ever.
            scan = await self._scan(queue_type, request, scan.lane, window, scan.identities())
        raise TryAgain("Messages kept being taken by other receivers, or moved out of the way.")

    async def _deliver_and_clean_up(
        self, queue_type: QueueType, request: ReceiveRequest, scan: Scan, won: Sequence[LeasedRow]
    ) -> bool:
        """Returns whether another scan of the lane may find more to deliver."""
        context, obstacles = self._context, scan.obstacles
        hidden = queue_type.ROWS_HIDE_MESSAGES and bool(obstacles.expired or obstacles.exhausted)
        if scan.overflowed:
            await context.requests.add(request.queue.name, Need.CLEAN_UP)
        if scan.overflowed and queue_type.ROWS_HIDE_MESSAGES and not (won or request.deliveries):
            # There are too many to clear now, so clear only those that have a message behind them.
            check_time = partial(self._check_time, request.queue, context.clock.now_ms())
            blocking = await first_blocking_rows(
                context, queue_type, request, scan.lane, check_time
            )
            hidden, obstacles = blocking is not None, blocking or obstacles
        leased = [each.row for each in won]
        request.unmovable.difference_update(row.identity for row in leased)
        rows = await self._cleanup.after(queue_type, request, scan, obstacles, leased)
        request.deliveries += _deliveries(queue_type, request, won, rows)
        unmoved = any(row.identity in request.unmovable for row, _ in obstacles.exhausted)
        taken = sum(len(each.messages) for each in won)
        return hidden or unmoved or taken < scan.offered or not scan.finished

    async def _check_time(self, queue: Queue, started_ms: int) -> None:
        await self._context.requests.add(queue.name, Need.CLEAN_UP)
        if self._context.clock.now_ms() - started_ms > TIMEOUT_MS:
            raise TryAgain("Many leased or dead messages are being moved out of the way.")

    def _winnings(
        self, queue: Queue, attempts: Sequence[Attempt], window: RowSelector
    ) -> list[LeasedRow]:
        won = [attempt for attempt in attempts if isinstance(attempt, LeasedRow)]
        for attempt in attempts:
            if isinstance(attempt, Exception):
                if not won:
                    raise attempt
                self._context.errors.report(queue.name, "lease a message", attempt)
        window.learn(won=len(won), lost=attempts.count(None))
        return won

    def _window(self, queue: Queue) -> RowSelector:
        if queue.name not in self._windows:
            if len(self._windows) >= CACHED_QUEUES:
                self._windows.clear()
            self._windows[queue.name] = RowSelector(
                self._context.rng, shared=self._context.store.traits.shared
            )
        return self._windows[queue.name]


def _deliveries(
    queue_type: QueueType, request: ReceiveRequest, won: Sequence[LeasedRow], rows: Sequence[Row]
) -> Iterator[Delivery]:
    queue = request.queue
    for (_, messages), row in zip(won, rows, strict=True):
        handles = queue_type.handles(queue, row, [found for found, _ in messages])
        for (found, packed), handle in zip(messages, handles, strict=True):
            request.budget.take(len(packed))
            yield found.delivered(Content.unpack(packed), handle.encode(queue.name))
