"""The engine with one safeguard taken away, for each safeguard. The simulation must notice."""

import inspect
from unittest import mock

from rowq.engine.timeline import guards, lanes
from rowq.engine.timeline.rows import LEASE
from rowq.engine.timeline.writes import Timeline
from rowq.store import ALWAYS, Exists, Put

ENGINE = "rowq.engine"
TIMELINE = "timeline.writes.Timeline"
LANES = "timeline.lanes"


def _returning(value):
    return lambda *_, **__: value


def _awaiting(value):
    async def function(*_, **__):
        return value

    return function


async def _add_with_retries(self, key, item):
    await self._store.write(Put(key, item))


async def _follow_once(self, key, attempt, *, missed=False, follow=Timeline._follow):
    """Takes a miss at the place that the locator gave to mean that the row is gone."""
    places = []

    async def at_most_twice(place):
        places.append(place)
        return await attempt(place) if len(places) <= 2 else None

    return await follow(self, key, at_most_twice, missed=missed)


def _retreat_is_enough(queue, now_ms, rested=lanes.senders_have_left):
    retreated = queue.lanes.sending < queue.lanes.open and not queue.lanes.growing
    return retreated or rested(queue, now_ms)


# By name: the scenario that shows it best, what is replaced, and by what.
MUTANTS = {
    "record_is_unchanged": ("settings",),
    "task_is_unchanged": ("dead letters",),
    "no_task_is_running": ("dead letters",),
    "id_is_unclaimed": ("deduplication",),
    "no_send_since": ("fifo races",),
    "group_has_pointer": ("fifo races",),
    "lanes_are_unchanged": ("fifo closing lanes",),
    "row_is_here": ("parking",),
    "row_is_unchanged": ("parking",),
    "slot_is_filled": ("mixed",),
    "slot_was_never_leased": ("races",),
    "no_lease_since": ("races",),
    "lease_has_ended": ("races",),
    "lease_ends_as_read": ("races",),
    "lease_is_held": (
        "races",
        "timeline.guards.lease_is_held",
        lambda slot, _: Exists(LEASE[slot]),
    ),
    "a put is repeated as it is": ("races", f"{TIMELINE}.add", _add_with_retries),
    "a miss follows one locator only": ("parking", f"{TIMELINE}._follow", _follow_once),
    "a shortened lease stays parked": ("parking", "timeline.writes.due_ms_of", _returning(0)),
    "no allowance for clocks": ("races", "base.clock.CLOCK_BOUND_MS", 0),
    "the floor is too high": ("settings", "timeline.scan.CLOCK_BOUND_MS", -20_000),
    "a short page ends the scan": (
        "mixed",
        "timeline.scan.MAX_PAGES",
        1,
        "timeline.scan.Scan.finished",
        True,
    ),
    "a change does not outlast caches": (
        "settings",
        "queues.repository.QueueRepository.outlast_caches",
        _awaiting(None),
    ),
    "senders do not wait out a purge": (
        "purges",
        "queues.lifecycle.Lifecycle.ready_for_sends",
        lambda self, name: self.in_use(name),
    ),
    "senders use a lane at once": (
        "closing lanes",
        f"{LANES}.is_known_everywhere",
        _returning(True),
    ),
    "a lane closes with rows in it": (
        "fifo hot lanes",
        f"{LANES}.LaneKeeper._occupied",
        _awaiting(1),
    ),
    "a lane closes on its senders": (
        "closing lanes",
        f"{LANES}.senders_have_left",
        _retreat_is_enough,
    ),
    "a slow put is trusted": ("closing lanes", f"{LANES}.LaneKeeper.confirm", _awaiting(None)),
    "rows expire by the default retention": ("weeks", "standard.send.LIFETIME_S", 4 * 86_400),
    "a scheduled body has the usual lifetime": (
        "schedules",
        "timeline.bodies.lifetimes.covering",
        _returning("15d"),
    ),
    "a gap in a log is passed over": (
        "fifo mixed",
        "fifo.log.follows_without_gap",
        _returning(True),
    ),
    "a pointer has one lifetime": (
        "fifo weeks",
        "fifo.groups.LIFETIME_S",
        -(10**9),
        "fifo.groups.POINTER_LIFETIME_S",
        14 * 86_400,
    ),
    "an acknowledgement needs no lease": (
        "ledger",
        "core.stored_message.StoredMessage.is_held_by",
        _returning(True),
        "standard.remove",
        _awaiting(None),
    ),
}

GUARDS = [
    name
    for name, function in inspect.getmembers(guards, callable)
    if function.__module__ == guards.__name__
]


def scenario_for(name):
    return MUTANTS[name][0]


def patches(name):
    changes = MUTANTS[name][1:] or (f"guards.{name}", _returning(ALWAYS))
    return [
        mock.patch(f"{ENGINE}.{target}", replacement)
        for target, replacement in zip(changes[::2], changes[1::2], strict=True)
    ]
