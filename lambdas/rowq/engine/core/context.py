"""The components of one engine, wired together. Operations are given the ones that they use."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any

from cachetools import LRUCache

from rowq.engine.base.background_errors import BackgroundErrors
from rowq.engine.base.clock import Clock
from rowq.engine.base.clock_watch import ClockWatch
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.core.long_poll import LongPolls
from rowq.engine.fairness.tenant_lanes import TenantLanes
from rowq.engine.model.ids import RowIds
from rowq.engine.model.queue import Queue
from rowq.engine.queues.cleanup_requests import CleanupRequests
from rowq.engine.queues.index import QueueIndex
from rowq.engine.queues.lifecycle import Lifecycle
from rowq.engine.queues.repository import QueueRepository
from rowq.engine.timeline.bodies import Bodies
from rowq.engine.timeline.counters import Change, Counters
from rowq.engine.timeline.counts import CountReader
from rowq.engine.timeline.erasure_candidates import ErasureCandidates
from rowq.engine.timeline.lanes import LaneOpener
from rowq.engine.timeline.writes import Timeline
from rowq.store import Store


class EngineContext:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        rng: Random,
        errors: BackgroundErrors,
        *,
        stream_counts: bool,
        cooldowns: bool,
        drops_erased: bool,
        open_queue: Callable[[Queue], Any],
    ) -> None:
        # It returns a `QueueType`, which is defined in terms of this class.
        self.open_queue = open_queue
        self.drops_erased = drops_erased
        self.errors = errors
        self.clock = clock
        self.rng = rng
        self.ids = RowIds(rng)
        self.store = RetryingStore(store, clock, rng)
        self.clock_watch = ClockWatch(shared=store.traits.shared)
        self.cleanup_requests = CleanupRequests(self.store, clock, errors)
        self.queues = QueueRepository(self.store, clock, rng, errors, self.clock_watch)
        self.index = QueueIndex(self.store, clock)
        self.lifecycle = Lifecycle(
            self.queues, self.cleanup_requests, clock, self.clock_watch, cooldowns=cooldowns
        )
        self.long_polls = LongPolls(clock, shared=store.traits.shared)
        self.lanes = LaneOpener(self.queues, self.cleanup_requests, clock, rng)
        self.tenants = TenantLanes(self.store, clock, rng, errors)
        self.counters = Counters(self.store, clock)
        self.counts = CountReader(self.store, self.counters)
        self.erasure_candidates = ErasureCandidates(shared=store.traits.shared)
        self.bodies = Bodies(self.store, self.erasure_candidates, clock)

        def tally(changes: Sequence[Change]) -> None:
            if not stream_counts:
                self.counters.tally_changes(changes)
            self.erasure_candidates.note_changes(changes)

        self.timeline = Timeline(self.store, self.bodies, clock, errors, tally)
        # The lists of groups that the latest peeks are working through.
        self.group_listings: LRUCache[str, Any] = LRUCache(8)

    async def open_more_lanes(self, queue: Queue, throttled_lane: int) -> None:
        await self.lanes.grow(queue)
        await self.tenants.widen(queue, throttled_lane)
