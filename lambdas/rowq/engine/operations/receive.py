"""ReceiveMessage: find what is due, lease it, and attach the bodies.

`Receiver.receive` polls once, or until its wait is over. A poll goes through the lanes, and
`_receive_from_lane` does the work in each.
"""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import NamedTuple

from cachetools import LRUCache

from rowq.engine.base.concurrency import doubling_chunks, gather_all
from rowq.engine.base.errors import TryAgain
from rowq.engine.core.context import EngineContext
from rowq.engine.core.long_poll import OnDisconnect, PollResult
from rowq.engine.core.queue_type import OpenQueue, QueueType
from rowq.engine.core.receive_request import (
    Attempt,
    LeasedRow,
    Outcome,
    ReceiveRequest,
    ResponseBudget,
)
from rowq.engine.limits.admission import Admission, HeldBack
from rowq.engine.limits.limiter import Limiter
from rowq.engine.model import validation
from rowq.engine.model.contents import Content
from rowq.engine.model.messages import Delivery
from rowq.engine.model.queue import MAX_LANES, Queue
from rowq.engine.operations import request_attempt_ids
from rowq.engine.operations.dead_letter import dead_letter_rule
from rowq.engine.operations.maintenance.misdated_rows import correct_first_dates
from rowq.engine.operations.receive_cleanup import ReceiveCleanup
from rowq.engine.operations.row_selection import RowSelector
from rowq.engine.queues.cleanup_requests import Need
from rowq.engine.queues.repository import CACHED_QUEUES
from rowq.engine.timeline.rows import lane_partition
from rowq.engine.timeline.scan import Scan
from rowq.store import StoreError

MAX_LOST_RACES = 24
MAX_CLEARED_ROWS = 100_000
CLEARED_BEFORE_CHECKS = 24
# With more lanes than this, a receive stops at the first lane that has a message.
FILLING_LANES = 16
# The gateway gives up on a request after 30 seconds. The time is checked after this many rows.
TIMEOUT_MS = 20_000
ROWS_BETWEEN_CHECKS = 4_096


class LaneResult(NamedTuple):
    leased: Sequence[LeasedRow]
    # When the lane will next have a message. None if it may have more now.
    next_due_ms: int | None


class Receiver:
    def __init__(self, context: EngineContext, open_queue: OpenQueue, limiter: Limiter) -> None:
        self._limiter = limiter
        self._context = context
        self._open_queue = open_queue
        self._cleanup = ReceiveCleanup(context.cleanup_requests, context.rng)
        self._selectors: LRUCache[str, RowSelector] = LRUCache(CACHED_QUEUES)

    async def receive(
        self,
        name: str,
        limit: int,
        visibility_s: int | None,
        wait_s: int | None,
        attempt_id: str | None,
        on_disconnect: OnDisconnect | None,
    ) -> list[Delivery]:
        validation.check_receive(limit, visibility_s, wait_s)
        validation.check_identifier("ReceiveRequestAttemptId", attempt_id)
        record = await self._context.lifecycle.in_use(name)
        queue = self._open_queue(record)
        lease_s = record.visibility_s if visibility_s is None else visibility_s
        wait_s = record.wait_s if wait_s is None else wait_s
        attempt_id = attempt_id if record.is_fifo and not record.is_paused else None

        admission = Admission(self._limiter, name)

        async def poll(until_ms: int) -> PollResult:
            admission.stop_waiting()
            current = self._open_queue(await self._context.lifecycle.in_use(name))
            return await self._poll(current, admission, limit, lease_s, until_ms)

        deliveries = (
            await request_attempt_ids.repeat(queue, attempt_id, lease_s) if attempt_id else []
        )
        if not deliveries and wait_s:
            try:
                deliveries = await self._context.long_polls.wait(name, wait_s, poll, on_disconnect)
            finally:
                admission.stop_waiting()
        elif not deliveries:
            deliveries = (await self._poll(queue, admission, limit, lease_s, until_ms=0)).deliveries
        if attempt_id and deliveries:
            # The messages are leased, so a failure here must not keep them from the caller.
            handles = [delivery.receipt_handle for delivery in deliveries]
            await queue.best_effort(
                "record a receive attempt", request_attempt_ids.remember(queue, attempt_id, handles)
            )
        return deliveries

    async def _poll(
        self, queue: QueueType, admission: Admission, limit: int, visibility_s: int, until_ms: int
    ) -> PollResult:
        context = self._context
        if queue.record.is_paused:
            return PollResult([], until_ms)
        rule = await dead_letter_rule(context.queues, queue.record, self._selector(queue).unmovable)
        request = ReceiveRequest(visibility_s, until_ms, rule)
        poll_lanes = partial(self._poll_lanes, queue, admission, request, limit)
        result = await admission.poll(queue, poll_lanes())
        if not result.deliveries and await correct_first_dates(
            queue, context.clock_watch, context.cleanup_requests
        ):
            result = await admission.poll(queue, poll_lanes())
        if queue.record.has_group_limits and result.next_due_ms < until_ms:
            # Otherwise the long polls of all processes would race for each token.
            late_ms = result.next_due_ms + self._selector(queue).lateness_ms()
            return result._replace(next_due_ms=min(late_ms, until_ms))
        return result

    async def _poll_lanes(
        self, queue: QueueType, admission: Admission, request: ReceiveRequest, limit: int
    ) -> PollResult:
        """The result is empty only if every lane has been read, or a limit holds it back."""
        budget, deliveries, next_due_ms = ResponseBudget(limit), list[Delivery](), request.until_ms
        lanes = await self._lanes_in_order(queue.record, request.until_ms)
        starvation_s = queue.record.starvation_s
        try:
            # To see which priority level is starving, all lanes must be read first.
            for chunk in [lanes] if starvation_s else doubling_chunks(lanes):
                scans = await gather_all(
                    [self._find_due(queue, request, budget, lane) for lane in chunk]
                )
                if starvation_s:
                    scans = _starving_first(scans, queue.clock.now_ms() - starvation_s * 1000)
                for scan in scans:
                    async for result in self._results_from_lane(
                        queue, admission, request, budget, scan, is_first=not deliveries
                    ):
                        deliveries += _attach_bodies(queue, result.leased)
                    due_ms = result.next_due_ms
                    is_filling = budget.messages and len(lanes) <= FILLING_LANES
                    if due_ms is None or (deliveries and not is_filling):
                        return PollResult(deliveries, next_due_ms)
                    next_due_ms = min(next_due_ms, due_ms)
        except HeldBack as held:
            next_due_ms = held.until_ms
        except (StoreError, TryAgain) as failure:
            if not deliveries:
                raise
            self._context.errors.report(queue.name, "fill a receive's batch", failure)
        return PollResult(deliveries, next_due_ms)

    async def _results_from_lane(
        self,
        queue: QueueType,
        admission: Admission,
        request: ReceiveRequest,
        budget: ResponseBudget,
        scan: Scan,
        *,
        is_first: bool,
    ) -> AsyncIterator[LaneResult]:
        """Receive from a lane once, and again while a rate limit's tokens are left over.

        Each result is yielded at once, so that a later failure cannot keep it from the caller.
        """
        taken: set[str] = set()
        while True:
            result = await self._receive_from_lane(
                queue, admission, request, budget, scan, is_first=is_first and not taken
            )
            for _, packed in (message for row in result.leased for message in row.messages):
                budget.take(len(packed))
            yield result
            if not (admission.has_tokens and result.leased and result.next_due_ms is None):
                return
            # Tokens that were taken for rows that others won would be lost to the queue's rate.
            taken.update(each.row.identity for each in result.leased)
            scan = await self._find_due(queue, request, budget, scan.lane)
            scan.ready = [each for each in scan.ready if each[0].identity not in taken]

    async def _receive_from_lane(
        self,
        queue: QueueType,
        admission: Admission,
        request: ReceiveRequest,
        budget: ResponseBudget,
        scan: Scan,
        *,
        is_first: bool,
    ) -> LaneResult:
        """Lease what the scan found, and scan again until there is a message or there is none.

        `is_first` says that the response has no message yet.
        """
        selector, started_ms = self._selector(queue), queue.clock.now_ms()
        lost_races = cleared = 0
        while lost_races < MAX_LOST_RACES and cleared < MAX_CLEARED_ROWS:
            chosen = selector.admit(scan, budget)
            # The queue's limits apply here.
            attempts = await admission.lease(queue, chosen, request, budget) if chosen else []
            leased = self._successes(queue, attempts)
            has_lost_every_row = bool(attempts) and not leased
            if not has_lost_every_row:
                is_empty = is_first and not leased
                check_time = partial(self._check_time, queue, queue.clock.now_ms())
                leased, may_have_more = await self._cleanup.after_lease(
                    queue, request.dead_letter_rule, scan, leased, check_time if is_empty else None
                )
                if not (is_empty and may_have_more):
                    return LaneResult(leased, None if may_have_more else scan.next_due_ms)
            # Clearing a row that had nothing to deliver is progress, so it has a limit of its own.
            if Outcome.CLEARED not in attempts:
                lost_races += 1
            elif (cleared := cleared + 1) > CLEARED_BEFORE_CHECKS:
                await self._check_time(queue, started_ms)
            # "Empty" has to be true only of the rows that were there from the start. Without this
            # restriction, a receiver could lose races for new messages for ever.
            scan = await self._find_due(queue, request, budget, scan.lane, only=scan.identities())
        raise TryAgain("Messages kept being taken by other receivers, or moved out of the way.")

    async def _find_due(
        self,
        queue: QueueType,
        request: ReceiveRequest,
        budget: ResponseBudget,
        lane: int,
        only: set[str] | None = None,
    ) -> Scan:
        """If a recent scan passed many undeliverable rows, look beyond them first."""
        selector, clock = self._selector(queue), queue.clock
        skip_to = selector.end_of_pile(lane_partition(queue.record, lane), clock.now_ms())
        while True:
            started_ms = clock.now_ms()
            scan = Scan(
                queue.record,
                lane,
                queue.parse_row,
                now_ms=started_ms,
                until_ms=request.until_ms,
                max_receives=request.dead_letter_rule.max_receives_for,
                only=only,
                skip_to=skip_to,
                clock=clock if queue.record.has_group_lanes else None,
            )
            read = partial(scan.read, queue.store, budget.messages, max_rows=ROWS_BETWEEN_CHECKS)
            while not (
                await read(page_rows=selector.page_rows(lane), choice=selector.choice_rows)
                or scan.ready
            ):
                selector.note_pile(scan, clock.now_ms())
                await self._check_time(queue, started_ms)
            selector.note_pile(scan, clock.now_ms())
            if scan.ready or not skip_to:
                return scan
            skip_to = ""

    async def _lanes_in_order(self, queue: Queue, until_ms: int) -> list[int]:
        """By priority level, and within a level at random unless there are tenants."""
        lanes = queue.lanes.numbers_due_by(max(until_ms, self._context.clock.now_ms()))
        self._context.rng.shuffle(lanes)
        lanes.sort(key=lambda lane: -(lane // MAX_LANES))
        return await self._context.tenants.in_order(queue, lanes) if queue.has_tenants else lanes

    def _successes(self, queue: QueueType, attempts: Sequence[Attempt]) -> list[LeasedRow]:
        """A failure is raised only if nothing was leased, as leased messages must be delivered."""
        leased = [attempt for attempt in attempts if isinstance(attempt, LeasedRow)]
        for failure in (attempt for attempt in attempts if isinstance(attempt, Exception)):
            if not leased:
                raise failure
            self._context.errors.report(queue.name, "lease a message", failure)
        self._selector(queue).learn(won=len(leased), lost=attempts.count(None))
        return leased

    async def _check_time(self, queue: QueueType, started_ms: int) -> None:
        """For a receive that is taking long: ask the job to clean up, and give up in time."""
        await self._context.cleanup_requests.add(queue.name, Need.CLEAN_UP)
        if queue.clock.now_ms() - started_ms > TIMEOUT_MS:
            raise TryAgain("Many undeliverable messages are being moved out of the way.")

    def _selector(self, queue: QueueType) -> RowSelector:
        if queue.name not in self._selectors:
            self._selectors[queue.name] = RowSelector(
                self._context.rng, shared=queue.store.traits.shared
            )
        return self._selectors[queue.name]


def _starving_first(scans: list[Scan], starved_ms: int) -> list[Scan]:
    """A level's lanes keep their order, or a flood's old backlog would always come first."""
    since_ms: dict[int, int] = {}
    for scan in scans:
        level = scan.lane // MAX_LANES
        since_ms[level] = min(scan.waiting_since_ms, since_ms.get(level, starved_ms + 1))
    return sorted(scans, key=lambda scan: since_ms[scan.lane // MAX_LANES])


def _attach_bodies(queue: QueueType, leased: Sequence[LeasedRow]) -> list[Delivery]:
    """The bodies have been read already, concurrently with the writes of the leases."""
    return [
        message.delivered(
            Content.unpack(packed), queue.receipt_handle(row, message).encode(queue.name)
        )
        for row, messages in leased
        for message, packed in messages
    ]
