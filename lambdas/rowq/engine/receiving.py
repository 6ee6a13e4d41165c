"""Receiving: read a lane, lease in place, and try again after a lost race."""

from collections.abc import Iterator, Sequence
from functools import partial

from rowq.engine.concurrency import Failure, side_by_side, waves
from rowq.engine.contents import Content
from rowq.engine.errors import TryAgain
from rowq.engine.kinds import Kind, Wish, Won
from rowq.engine.messages import Delivery
from rowq.engine.parts import Parts
from rowq.engine.polling import Look
from rowq.engine.queue import MAX_LANES, Queue
from rowq.engine.records import CACHED_QUEUES
from rowq.engine.tidying import Tidying
from rowq.engine.timeline.rows import Row
from rowq.engine.timeline.scan import Scan
from rowq.engine.window import Window
from rowq.store import StoreError

RACES = 24
# Past this many, a receive answers with what its first lane gave, and does not read on to fill up.
FILLING_LANES = 16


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
            wish.dead_letter_queue = await parts.records.find(queue.redrive_policy.target)
        try:
            return await self._look(kind, wish)
        except (StoreError, TryAgain):
            if wish.deliveries:
                return Look(wish.deliveries, wish.until_ms)
            raise

    async def _look(self, kind: Kind, wish: Wish) -> Look:
        queue, window = wish.queue, self._window(wish.queue)
        lanes = self._lanes_in_order(queue)
        next_due_ms, empty_lanes, wants_more = wish.until_ms, 0, True
        # To see which level is starving, all must be read first.
        for wave in [lanes] if queue.starvation_s else waves(lanes):
            scans = await side_by_side([self._scan(kind, wish, lane, window) for lane in wave])
            for scan in self._starving_first(queue, scans) if queue.starvation_s else scans:
                due_ms = await self._take(kind, wish, scan, window)
                filling = wish.room.messages and len(lanes) <= FILLING_LANES
                if due_ms is None or (wish.deliveries and not filling):
                    wants_more = False
                    break
                next_due_ms = min(next_due_ms, due_ms)
                empty_lanes += not wish.deliveries
            if not wants_more:
                break
        if queue.lanes.open > queue.lanes.tenants and empty_lanes > len(lanes) / 2:
            await self._parts.lanes.shrink(queue)
        return Look(wish.deliveries, next_due_ms)

    def _lanes_in_order(self, queue: Queue) -> list[int]:
        """By level, and within a level at random."""
        if queue.lanes.open == queue.lanes.levels == 1:
            return [0]
        lanes = queue.lanes.numbers()
        self._parts.rng.shuffle(lanes)
        return sorted(lanes, key=lambda lane: -(lane // MAX_LANES))

    def _starving_first(self, queue: Queue, scans: Sequence[Scan]) -> list[Scan]:
        starved_ms = self._parts.clock.now_ms() - queue.starvation_s * 1000
        return sorted(scans, key=lambda scan: min(scan.waiting_since_ms, starved_ms + 1))

    async def _scan(
        self, kind: Kind, wish: Wish, lane: int, window: Window, only: set[str] | None = None
    ) -> Scan:
        scan = Scan(
            wish.queue,
            lane,
            partial(kind.parse, wish.queue),
            now_ms=self._parts.clock.now_ms(),
            until_ms=wish.until_ms,
            max_receives=wish.max_receives,
            only=only,
        )
        await scan.gather(self._parts.store, wish.room.messages, page_rows=window.page_rows(lane))
        return scan

    async def _take(self, kind: Kind, wish: Wish, scan: Scan, window: Window) -> int | None:
        """Add what the lane has to the wish. If that was all, return when it will have more."""
        for _ in range(RACES):
            plan = window.choose(scan, wish.room.copy())
            attempts = await kind.lease(self._parts, wish, plan) if plan else []
            won = _winnings(attempts, window)
            if won or not attempts:
                rows = await self._tidying.after(kind, wish, scan, [each.row for each in won])
                wish.deliveries += _deliveries(kind, wish, won, rows)
                hidden = kind.ROWS_HIDE_MESSAGES and (scan.dead or scan.spent)
                taken = sum(len(each.messages) for each in won)
                if scan.finished and not hidden and taken >= scan.offered:
                    return scan.next_due_ms
                if wish.deliveries:
                    return None
                if not hidden:
                    raise TryAgain("Many leased or dead messages are being moved out of the way.")
            # "Empty" need only be true of what was there all along. Without this limit, a
            # receiver could lose races for new messages for ever.
            only = scan.identities() if scan.finished else None
            scan = await self._scan(kind, wish, scan.lane, window, only)
        raise TryAgain("Messages kept being taken by other receivers, or moved out of the way.")

    def _window(self, queue: Queue) -> Window:
        if queue.name not in self._windows:
            if len(self._windows) >= CACHED_QUEUES:
                self._windows.clear()
            self._windows[queue.name] = Window(
                self._parts.rng, shared=self._parts.store.traits.shared
            )
        return self._windows[queue.name]


def _winnings(attempts: Sequence[Won | Failure | None], window: Window) -> list[Won]:
    won = [attempt for attempt in attempts if isinstance(attempt, Won)]
    if not won:
        for attempt in attempts:
            if isinstance(attempt, Exception):
                raise attempt
    window.learn(won=len(won), lost=attempts.count(None))
    return won


def _deliveries(
    kind: Kind, wish: Wish, won: Sequence[Won], rows: Sequence[Row]
) -> Iterator[Delivery]:
    queue = wish.queue
    for (_, messages), row in zip(won, rows, strict=True):
        handles = kind.handles(queue, row, [found for found, _ in messages])
        for (found, packed), handle in zip(messages, handles, strict=True):
            wish.room.take(len(packed))
            yield found.delivered(Content.unpack(packed), handle.encode(queue.name))
