"""What the operations of one engine share."""

from random import Random

from rowq.engine.background_errors import BackgroundErrors
from rowq.engine.cleanup_requests import CleanupRequests
from rowq.engine.clock import Clock
from rowq.engine.clock_watch import ClockWatch
from rowq.engine.ids import RowIds
from rowq.engine.leftovers import Leftovers
from rowq.engine.lifecycle import Lifecycle
from rowq.engine.listing_cache import ListingCache
from rowq.engine.polling import Polls
from rowq.engine.records import Records
from rowq.engine.retries import RetryingStore
from rowq.engine.timeline.bodies import Bodies
from rowq.engine.timeline.census import Census
from rowq.engine.timeline.counters import Counters
from rowq.engine.timeline.lanes import LaneKeeper
from rowq.engine.timeline.writes import Timeline
from rowq.store import Store


class Parts:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        rng: Random,
        errors: BackgroundErrors,
        *,
        stream_counts: bool,
        cooldowns: bool,
    ) -> None:
        self.drops_erased = False
        self.errors = errors
        self.clock = clock
        self.rng = rng
        self.ids = RowIds(rng)
        self.store = RetryingStore(store, clock, rng)
        self.clock_watch = ClockWatch(shared=store.traits.shared)
        self.requests = CleanupRequests(self.store, clock, errors)
        self.records = Records(self.store, clock, rng, errors, self.clock_watch)
        self.lifecycle = Lifecycle(
            self.records, self.requests, clock, self.clock_watch, cooldowns=cooldowns
        )
        self.polls = Polls(clock, shared=store.traits.shared)
        self.lanes = LaneKeeper(self.records, self.requests, clock, rng)
        self.counters = Counters(self.store, clock)
        self.census = Census(self.store, self.counters, clock)
        self.leftovers = Leftovers(shared=store.traits.shared)
        self.bodies = Bodies(self.store, self.leftovers, clock)
        tally = (lambda _: None) if stream_counts else self.counters.tally_changes
        self.timeline = Timeline(self.store, self.bodies, clock, errors, tally)
        self.group_listings = ListingCache()
