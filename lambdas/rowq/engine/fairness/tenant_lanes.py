"""Choosing the lane for a tenant's message, and the order in which a receive reads the lanes.

Each process samples the shared set itself, so it also finds floods that others have sent. It stores
the resulting placement in the `dedup` table, which direct clients may write too.
"""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from random import Random
from typing import NamedTuple

from cachetools import LRUCache

from rowq.engine.base.background_errors import BackgroundErrors
from rowq.engine.base.batches import split
from rowq.engine.base.clock import Clock
from rowq.engine.base.concurrency import gather_all, gather_pair
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.fairness.backlogs import BacklogReader
from rowq.engine.fairness.placement import Placement
from rowq.engine.model.queue import LIFETIME_S, MAX_LANES, REVISION, Queue
from rowq.engine.queues.lifecycle import TENANT_LANES
from rowq.engine.queues.repository import CACHED_QUEUES, REFUSED_MS
from rowq.engine.timeline.lanes import COOLDOWN_MS
from rowq.store import (
    EXPIRES,
    Absent,
    ConditionFailed,
    Conflict,
    Equals,
    Item,
    Key,
    Put,
    StoreError,
    Table,
    Throttled,
    Uncertain,
)

# How long a placement is cached. Several floods, found one by one, must be isolated in two seconds.
FRESH_MS = 250
# To notice its own flood early, a sender also inspects the shared set after sending it this many
# messages, or twice as many as between its last two inspections if that is more.
FRESH_MESSAGES = 32
# Receivers inspect the lanes this often, on behalf of the senders that may not read them.
RECEIVER_INSPECTION_MS = 1_000
INSPECTION_ATTEMPTS = 3
SAMPLED_SHARE = 1 / 8
# One receive in this many reads the shared set last, so that quiet tenants cannot starve a flood.
FLOODS_TURN = 5

_PLACEMENT = "placement"
_ACTIVITY = "look for tenants that flood the queue"

log = logging.getLogger(__name__)

Edit = Callable[[Placement], Awaitable[Placement]]


class Arrival(NamedTuple):
    """A message that is about to be stored."""

    level: int
    tenant: str
    delay_s: int


@dataclass
class _View:
    """What this process knows of one priority level of one queue."""

    key: Key
    level: int
    receives: int
    placement: Placement = field(default_factory=Placement)
    revision: str = ""
    read_ms: int = 0
    inspected_ms: int = 0
    # The messages that this process has sent to the shared set since it was inspected.
    sent: int = 0
    sent_before: int = 0
    # When the store last refused to read a lane, as it does to a role that may only send.
    refused_ms: int = 0


class TenantLanes:
    def __init__(
        self, store: RetryingStore, clock: Clock, rng: Random, errors: BackgroundErrors
    ) -> None:
        self._store = store
        self._clock = clock
        self._rng = rng
        self._errors = errors
        self._views: LRUCache[tuple[str, int], _View] = LRUCache(CACHED_QUEUES)

    async def sets_for(self, queue: Queue, arrivals: Sequence[Arrival]) -> list[int]:
        """The set of lanes for each message. Call this before `pick`."""
        by_level = split(arrivals, lambda each: each.level)
        await gather_all([self._prepare(queue, [arrivals[n] for n in each]) for each in by_level])
        return [self._view(queue, each.level).placement.set_of(each.tenant) for each in arrivals]

    def pick(self, queue: Queue, level: int, tenants: Sequence[str]) -> int:
        """The lane for a row. If its tenants are now in different sets, it uses the shared one."""
        placement = self._view(queue, level).placement
        sets = {placement.set_of(tenant) for tenant in tenants}
        return self._lane(
            queue, level, placement, sets.pop() if len(sets) == 1 else placement.shared
        )

    async def widen(self, queue: Queue, lane: int) -> None:
        """Call this when a lane is throttled. If it is in the shared set, that set doubles."""
        if not queue.has_tenants:
            return
        view = self._view(queue, lane // MAX_LANES)

        def may_widen(placement: Placement) -> bool:
            return (
                lane % TENANT_LANES == placement.shared
                and placement.width <= _lanes_per_set(queue)
                and not self._is_within(COOLDOWN_MS, placement.widened_ms)
            )

        async def widened(placement: Placement) -> Placement:
            wider = replace(placement, width=2 * placement.width, widened_ms=self._clock.now_ms())
            return wider if may_widen(placement) else placement

        if may_widen(view.placement):
            await self._update(queue, view, widened)

    async def in_order(self, queue: Queue, lanes: list[int]) -> list[int]:
        """Put each level's lanes in the order for reading. The levels keep their order."""
        levels = [[lanes[n] for n in each] for each in split(lanes, lambda n: n // MAX_LANES)]
        ordered = await gather_all([self._level_in_order(queue, each) for each in levels])
        return [lane for each in ordered for lane in each]

    async def _level_in_order(self, queue: Queue, lanes: list[int]) -> list[int]:
        view = self._view(queue, lanes[0] // MAX_LANES)
        if not self._is_within(FRESH_MS, view.read_ms):
            await self._update(queue, view, partial(self._inspected_by_receiver, queue, view))
        placement = view.placement
        numbers = range(placement.shared, placement.width * TENANT_LANES, TENANT_LANES)
        shared = [lane for lane in lanes if lane % MAX_LANES in numbers]
        others = [lane for lane in lanes if lane % MAX_LANES not in numbers]
        view.receives += 1
        # The other lanes take turns to come first, because a random order could starve one.
        leader = sorted(others)[view.receives % len(others)]
        others.sort(key=lambda lane: lane != leader)
        return shared + others if view.receives % FLOODS_TURN else others + shared

    async def _prepare(self, queue: Queue, arrivals: list[Arrival]) -> None:
        view = self._view(queue, arrivals[0].level)
        has_surged = view.sent >= max(FRESH_MESSAGES, 2 * view.sent_before)
        if has_surged or not self._is_within(FRESH_MS, view.inspected_ms):
            view.sent_before, view.sent = view.sent, 0
            if self._is_within(2 * FRESH_MS, view.inspected_ms):
                # Concurrent sends can use the cached placement while this one inspects.
                view.inspected_ms = self._clock.now_ms()
            delay_s = max(each.delay_s for each in arrivals)
            inspected = partial(self._inspected, queue, view, delay_s)
            await self._update(queue, view, inspected, INSPECTION_ATTEMPTS)
        placement = view.placement
        quiet = [each for each in arrivals if placement.set_of(each.tenant) == placement.shared]
        view.sent += len(quiet)
        cannot_read_lanes = self._is_within(REFUSED_MS, view.refused_ms)
        if cannot_read_lanes and self._rng.random() < SAMPLED_SHARE * len(quiet):
            await self._update(queue, view, partial(self._sampled, self._rng.choice(quiet).tenant))

    async def _sampled(self, tenant: str, placement: Placement) -> Placement:
        return placement.sampling(tenant, self._clock.now_ms())

    async def _inspected_by_receiver(
        self, queue: Queue, view: _View, placement: Placement
    ) -> Placement:
        is_needed = placement.samples or placement.backlogs
        if not is_needed or self._is_within(RECEIVER_INSPECTION_MS, view.inspected_ms):
            return placement
        return await self._inspected(queue, view, 0, placement)

    async def _inspected(
        self, queue: Queue, view: _View, delay_s: int, placement: Placement
    ) -> Placement:
        now_ms = self._clock.now_ms()
        if not self._is_within(REFUSED_MS, view.refused_ms):
            try:
                placement = await self._from_lanes(queue, view.level, delay_s, placement)
            except (Throttled, Conflict, Uncertain):
                raise
            except StoreError as refusal:
                log.info("Sampling the sends to queue %s instead: %s", queue.name, refusal)
                view.refused_ms = now_ms
        view.inspected_ms = now_ms
        return placement

    async def _from_lanes(
        self, queue: Queue, level: int, delay_s: int, placement: Placement
    ) -> Placement:
        """Release the sets that have drained, and isolate the floods in the shared set."""
        now_ms = self._clock.now_ms()
        reader, held = BacklogReader(self._store, queue, now_ms), placement.releasable(now_ms)

        # Senders spread evenly over a set, so one random lane is a fair sample of it.
        def floods_in_shared(placement: Placement) -> Awaitable[list[str]]:
            return reader.floods_in(self._lane(queue, level, placement, placement.shared), delay_s)

        async def has_drained(number: int) -> bool:
            # The set's first lane has been open the longest, and so is the last to drain.
            any_lane, first = (
                self._lane(queue, level, placement, number),
                level * MAX_LANES + number,
            )
            return await reader.is_idle(any_lane) and (
                any_lane == first or await reader.is_idle(first)
            )

        floods, drained = await gather_pair(
            floods_in_shared(placement), gather_all([*map(has_drained, held)])
        )
        placement = placement.releasing([*compress(held, drained)])
        # Each move uses up a vacant set, which may turn out to have a backlog of its own.
        while (moved := placement.isolating(floods, now_ms)).shared != placement.shared:
            placement, floods = moved, await floods_in_shared(moved)
        # The shared set shrinks when the queue closes lanes.
        width = moved.width if moved.width <= 2 * _lanes_per_set(queue) else _lanes_per_set(queue)
        return replace(moved, width=width, samples=())

    async def _update(self, queue: Queue, view: _View, edit: Edit, attempts: int = 1) -> None:
        """After a failure, which is reported, the cached placement is used for another period."""
        updating = self._read_and_edit(view, edit, attempts)
        if await self._errors.attempt(queue.name, _ACTIVITY, updating) is not None:
            view.read_ms = view.inspected_ms = self._clock.now_ms()

    async def _read_and_edit(self, view: _View, edit: Edit, attempts: int) -> None:
        read_ms = self._clock.now_ms()
        _cache(view, await self._store.get(view.key), read_ms)
        for _ in range(attempts):
            current, revision = view.placement, view.revision
            if (wanted := await edit(current)) == current:
                return
            item: Item = {
                _PLACEMENT: wanted.to_json(),
                REVISION: f"{self._rng.getrandbits(64):x}",
                EXPIRES: read_ms // 1000 + LIFETIME_S,
            }
            # Without this, a slow process could send the quiet tenants back to a flood's set.
            unchanged = Equals(REVISION, revision) if revision else Absent(REVISION)
            try:
                await self._store.write(Put(view.key, item, unchanged))
            except ConditionFailed as lost:
                _cache(view, lost.item, read_ms)
            else:
                _cache(view, item, read_ms)
                return

    def _lane(self, queue: Queue, level: int, placement: Placement, number: int) -> int:
        """One of the lanes that senders use in that set, at random."""
        lanes = min(
            _lanes_per_set(queue), placement.width if number == placement.shared else MAX_LANES
        )
        return level * MAX_LANES + self._rng.randrange(lanes) * TENANT_LANES + number

    def _view(self, queue: Queue, level: int) -> _View:
        if (view := self._views.get((queue.prefix, level))) is None:
            # With a random start, processes do not all give the floods their turn at once.
            view = _View(_key(queue, level), level, receives=self._rng.getrandbits(16))
            self._views[queue.prefix, level] = view
        return view

    def _is_within(self, duration_ms: int, since_ms: int) -> bool:
        return 0 <= self._clock.now_ms() - since_ms < duration_ms


def _cache(view: _View, item: Item | None, read_ms: int) -> None:
    view.read_ms, view.revision = read_ms, item[REVISION] if item else ""
    view.placement = Placement.parse(item[_PLACEMENT]) if item else Placement()


def _lanes_per_set(queue: Queue) -> int:
    """How many lanes of each set senders may use."""
    return queue.lanes.sending // TENANT_LANES


def _key(queue: Queue, level: int) -> Key:
    return Key(Table.DEDUP, f"{queue.prefix}tenants", f"level{level}")
