"""Receiving: read a lane, lease in place, and try again after a lost race."""

from collections.abc import Iterator, Sequence
from functools import partial

from rowq.engine.cleanup_requests import Need
from rowq.engine.concurrency import side_by_side, waves
from rowq.engine.contents import Content
from rowq.engine.dead_letters import dead_letter_queue_of
from rowq.engine.errors import TryAgain
from rowq.engine.kinds import Attempt, Kind, Outcome, Wish, Won
from rowq.engine.maintenance.redating import redate_first_rows
from rowq.engine.maintenance.rows import first_blocking_rows
from rowq.engine.messages import Delivery
from rowq.engine.parts import Parts
from rowq.engine.polling import Look
from rowq.engine.queue import MAX_LANES, Queue
from rowq.engine.records import CACHED_QUEUES
from rowq.engine.tidying import Tidying
from rowq.engine.timeline.rows import Row, lane_partition
from rowq.engine.timeline.scan import Scan
from rowq.engine.window import Window
from rowq.store import StoreError

RACES = 24
# Past this many, a receive answers with what its first lane gave, and does not read on to fill up.
FILLING_LANES = 16
# The gateway gives up on a request after 30 seconds. The time is checked after this many rows.
TIMEOUT_MS = 20_000
ROWS_BETWEEN_CHECKS = 4_096
MAX_CLEARED = 100_000


class Receiver:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._tidying = Tidying(parts)
        self._windows: dict[str, Window] = {}

    async def look(self, kind: Kind, wish: Wish) -> Look:
        """Only a look at every lane is empty."""
        queue, parts = wish.queue, self._parts
        if queue.is_paused:
            return Look([], wish.until_ms)
        if queue.redrive_policy:
            wish.dead_letter_queue = await dead_letter_queue_of(parts, queue)
            wish.unmovable = self._window(queue).unmovable
        try:
            look = await self._look(kind, wish)
            if not look.deliveries and await redate_first_rows(parts, kind, queue):
                look = await self._look(kind, wish)
        except (StoreError, TryAgain) as failure:
            if not wish.deliveries:
                raise
            parts.errors.report(queue.name, "fill a receive's batch", failure)
            return Look(wish.deliveries, wish.until_ms)
        return look

    async def _look(self, kind: Kind, wish: Wish) -> Look:
        queue, window = wish.queue, self._window(wish.queue)
        lanes, next_due_ms = self._lanes_in_order(queue, wish.until_ms), wish.until_ms
        # To see which level is starving, all must be read first.
        for wave in [lanes] if queue.starvation_s else waves(lanes):
            scans = await side_by_side([self._scan(kind, wish, lane, window) for lane in wave])
            for scan in self._starving_first(queue, scans) if queue.starvation_s else scans:
                due_ms = await self._take(kind, wish, scan, window)
                filling = wish.room.messages and len(lanes) <= FILLING_LANES
                if due_ms is None or (wish.deliveries and not filling):
                    return Look(wish.deliveries, next_due_ms)
                next_due_ms = min(next_due_ms, due_ms)
        return Look(wish.deliveries, next_due_ms)

    def _lanes_in_order(self, queue: Queue, until_ms: int) -> list[int]:
        """By level, and within a level at random."""
        if queue.lanes.widest == queue.lanes.levels == 1:
            return [0]
        lanes = queue.lanes.numbers_due_by(max(until_ms, self._parts.clock.now_ms()))
        self._parts.rng.shuffle(lanes)
        return sorted(lanes, key=lambda lane: -(lane // MAX_LANES))

    def _starving_first(self, queue: Queue, scans: Sequence[Scan]) -> list[Scan]:
        starved_ms = self._parts.clock.now_ms() - queue.starvation_s * 1000
        return sorted(scans, key=lambda scan: min(scan.waiting_since_ms, starved_ms + 1))

    async def _scan(
        self, kind: Kind, wish: Wish, lane: int, window: Window, only: set[str] | None = None
    ) -> Scan:
        """Try first beyond a pile of undeliverable rows. Only a whole pass can show "empty"."""
        parts, queue = self._parts, wish.queue
        skip_to = window.end_of_pile(lane_partition(queue, lane), parts.clock.now_ms())
        while True:
            started_ms = parts.clock.now_ms()
            scan = Scan(
                queue,
                lane,
                partial(kind.parse, queue),
                now_ms=started_ms,
                until_ms=wish.until_ms,
                max_receives=wish.max_receives,
                only=only,
                skip_to=skip_to,
            )
            while not await scan.gather(
                parts.store,
                wish.room.messages,
                page_rows=window.page_rows(lane),
                choice=window.choice_rows,
                max_rows=ROWS_BETWEEN_CHECKS,
            ):
                if scan.ready:
                    break
                window.note_pile(scan, parts.clock.now_ms())
                await self._check_time(queue, started_ms)
            window.note_pile(scan, parts.clock.now_ms())
            if scan.ready or not skip_to:
                return scan
            skip_to = ""

    async def _take(self, kind: Kind, wish: Wish, scan: Scan, window: Window) -> int | None:
        """Add what the lane has to the wish. If that was all, return when it will have more."""
        started_ms, races, cleared = self._parts.clock.now_ms(), 0, 0
        while races < RACES and cleared < MAX_CLEARED:
            plan = window.choose(scan, wish.room.copy())
            attempts = await kind.lease(self._parts, wish, plan) if plan else []
            won = self._winnings(wish.queue, attempts, window)
            if won or not attempts:
                may_have_more = await self._deliver_and_clean_up(kind, wish, scan, won)
                if not may_have_more:
                    return scan.next_due_ms
                if wish.deliveries:
                    return None
            if Outcome.CLEARED not in attempts:
                races += 1
            elif (cleared := cleared + 1) > RACES:
                await self._check_time(wish.queue, started_ms)
            # "Empty" need only be true of what was there all along. Without this limit, a
            # receiver could lose races for new messages for ever.
            scan = await self._scan(kind, wish, scan.lane, window, scan.identities())
        raise TryAgain("Messages kept being taken by other receivers, or moved out of the way.")

    async def _deliver_and_clean_up(
        self, kind: Kind, wish: Wish, scan: Scan, won: Sequence[Won]
    ) -> bool:
        """Returns whether another scan of the lane may find more to deliver."""
        parts, obstacles = self._parts, scan.obstacles
        hidden = kind.ROWS_HIDE_MESSAGES and bool(obstacles.dead or obstacles.spent)
        if scan.overflowed:
            await parts.requests.add(wish.queue.name, Need.CLEAN_UP)
        if scan.overflowed and kind.ROWS_HIDE_MESSAGES and not (won or wish.deliveries):
            # There are too many to clear now, so clear only those that have a message behind them.
            check_time = partial(self._check_time, wish.queue, parts.clock.now_ms())
            blocking = await first_blocking_rows(parts, kind, wish, scan.lane, check_time)
            hidden, obstacles = blocking is not None, blocking or obstacles
        leased = [each.row for each in won]
        wish.unmovable.difference_update(row.identity for row in leased)
        rows = await self._tidying.after(kind, wish, scan, obstacles, leased)
        wish.deliveries += _deliveries(kind, wish, won, rows)
        unmoved = any(row.identity in wish.unmovable for row, _ in obstacles.spent)
        taken = sum(len(each.messages) for each in won)
        return hidden or unmoved or taken < scan.offered or not scan.finished

    async def _check_time(self, queue: Queue, started_ms: int) -> None:
        await self._parts.requests.add(queue.name, Need.CLEAN_UP)
        if self._parts.clock.now_ms() - started_ms > TIMEOUT_MS:
            raise TryAgain("Many leased or dead messages are being moved out of the way.")

    def _winnings(self, queue: Queue, attempts: Sequence[Attempt], window: Window) -> list[Won]:
        won = [attempt for attempt in attempts if isinstance(attempt, Won)]
        for attempt in attempts:
            if isinstance(attempt, Exception):
                if not won:
                    raise attempt
                self._parts.errors.report(queue.name, "lease a message", attempt)
        window.learn(won=len(won), lost=attempts.count(None))
        return won

    def _window(self, queue: Queue) -> Window:
        if queue.name not in self._windows:
            if len(self._windows) >= CACHED_QUEUES:
                self._windows.clear()
            self._windows[queue.name] = Window(
                self._parts.rng, shared=self._parts.store.traits.shared
            )
        return self._windows[queue.name]


def _deliveries(
    kind: Kind, wish: Wish, won: Sequence[Won], rows: Sequence[Row]
) -> Iterator[Delivery]:
    queue = wish.queue
    for (_, messages), row in zip(won, rows, strict=True):
        handles = kind.handles(queue, row, [found for found, _ in messages])
        for (found, packed), handle in zip(messages, handles, strict=True):
            wish.room.take(len(packed))
            yield found.delivered(Content.unpack(packed), handle.encode(queue.name))
