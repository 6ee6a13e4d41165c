"""The engine with one safeguard taken away, for each safeguard. The simulation must notice."""

import inspect
from unittest import mock
from weakref import WeakKeyDictionary

from rowq.engine.erasure import payloads
from rowq.engine.fairness.tenant_lanes import TenantLanes
from rowq.engine.limits import guards as limit_guards
from rowq.engine.queues import guards as queue_guards
from rowq.engine.timeline import guards, lanes
from rowq.engine.timeline.rows import LEASE
from rowq.engine.timeline.scan import Scan
from rowq.engine.timeline.writes import Timeline
from rowq.store import ALWAYS, Exists, Put
from tests.simulation import debounce, groups, limits, live_tasks, releases
from tests.simulation.link import current_operation

ENGINE = "rowq.engine"
TIMELINE = "timeline.writes.Timeline"
LANES = "timeline.lanes"
_REFERENCES = WeakKeyDictionary()


def returning(value):
    return lambda *_, **__: value


def awaiting(value):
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


async def _read_one_page(self, *arguments, read=Scan._read_page):
    await read(self, *arguments)
    self._resume = None


async def _read_references_once(eraser, payload, read=payloads.PayloadEraser._read_references):
    """Within one run of the job, a second read gives what the first did."""
    earlier = _REFERENCES.setdefault(current_operation.get(), {})
    if payload not in earlier:
        earlier[payload] = await read(eraser, payload)
    return earlier[payload]


async def _trust_the_placement(self, queue, lanes, in_order=TenantLanes._level_in_order):
    lanes = await in_order(self, queue, lanes)
    placement = self._view(queue, 0).placement
    return [lane for lane in lanes if lane % 8 in (placement.shared, *placement.backlogs)]


def _retreat_is_enough(queue, now_ms, rested=lanes.senders_have_left):
    retreated = queue.lanes.sending < queue.lanes.open and not queue.lanes.growing
    return retreated or rested(queue, now_ms)


# By name: the scenario that shows it best, what is replaced, and by what.
MUTANTS = {
    **debounce.MUTANTS,
    **live_tasks.MUTANTS,
    **groups.MUTANTS,
    **limits.MUTANTS,
    **releases.MUTANTS,
    "record_is_unchanged": ("settings",),
    "task_is_unchanged": ("dead letters",),
    "no_task_is_running": ("dead letters",),
    "id_is_unclaimed": ("deduplication",),
    "claim_is_unchanged": ("cancelled repeats",),
    "payload_is_not_erased": ("payloads sent again",),
    "payload_was_not_sent_again": ("payloads sent again",),
    "no_send_since": ("fifo races",),
    "group_has_pointer": ("fifo races",),
    "lanes_are_unchanged": ("fifo closing lanes",),
    "row_is_here": ("parking",),
    "row_is_unchanged": ("parking",),
    "slot_is_filled": ("deduplication",),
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
    "a shortened lease stays parked": ("parking", "timeline.writes.due_ms_of", returning(0)),
    "no allowance for clocks": ("races", "base.clock.CLOCK_BOUND_MS", 0),
    "the floor is too high": ("settings", "timeline.scan.CLOCK_BOUND_MS", -20_000),
    "a short page ends the scan": (
        "mixed",
        "timeline.scan.Scan._read_page",
        _read_one_page,
    ),
    "a change does not outlast caches": (
        "settings",
        "queues.repository.QueueRepository.outlast_caches",
        awaiting(None),
    ),
    "senders do not wait out a purge": (
        "purges",
        "queues.lifecycle.Lifecycle.ready_for_sends",
        lambda self, name: self.in_use(name),
    ),
    "senders use a lane at once": (
        "opening lanes",
        f"{LANES}.is_known_everywhere",
        returning(True),
    ),
    "a lane closes with rows in it": (
        "quiet after a rush",
        "operations.maintenance.lanes._due_time",
        awaiting(None),
    ),
    "a lane closes on its senders": (
        "closing lanes",
        f"{LANES}.senders_have_left",
        _retreat_is_enough,
    ),
    "a slow put is trusted": ("closing lanes", f"{LANES}.LaneOpener.confirm", awaiting(None)),
    "rows expire by the default retention": ("weeks", "standard.new_rows.LIFETIME_S", 4 * 86_400),
    "a scheduled body has the usual lifetime": (
        "schedules",
        "timeline.bodies.lifetimes.covering",
        returning("15d"),
    ),
    "a gap in a log is passed over": (
        "fifo mixed",
        "fifo.log.follows_without_gap",
        returning(True),
    ),
    "a pointer has one lifetime": (
        "fifo weeks",
        "fifo.group_writes.LIFETIME_S",
        -(10**9),
        "fifo.group_writes.POINTER_LIFETIME_S",
        14 * 86_400,
    ),
    "a body is erased before its row is written": (
        "slow rows",
        "erasure.blobs.BlobEraser._may_await_its_row",
        returning(False),
    ),
    "a local body is erased before its row is written": (
        "local slow rows",
        "timeline.erasure_candidates.ErasureCandidates.is_being_written",
        returning(False),
    ),
    "a body is erased from under its row": (
        "erasure",
        "standard.queue.StandardQueue.needs_body",
        awaiting(False),
    ),
    "a body is erased from under its group": (
        "fifo erasure",
        "fifo.queue.FifoQueue.needs_body",
        awaiting(False),
    ),
    "a live epoch is erased": ("erasure", "erasure.epochs.Epochs.has_ended", awaiting(True)),
    "a payload is erased from under its message": (
        "erasure",
        "erasure.payloads.PayloadEraser.is_needed",
        awaiting(False),
    ),
    "a payload's references are read once": (
        "payloads on the move",
        "erasure.payloads.PayloadEraser._read_references",
        _read_references_once,
    ),
    "no flood is noticed": ("floods", "fairness.backlogs._floods_among", lambda _: []),
    "quiet tenants are not served first": ("floods", "fairness.tenant_lanes.FLOODS_TURN", 1),
    "only the shared lanes and the floods' are read": (
        "tenants changing lanes",
        "fairness.tenant_lanes.TenantLanes._level_in_order",
        _trust_the_placement,
    ),
    "an acknowledgement needs no lease": (
        "ledger",
        "core.stored_message.StoredMessage.is_held_by",
        returning(True),
    ),
}

# The module of each.
GUARDS = {
    name: module.__name__
    for module in (guards, limit_guards, queue_guards)
    for name, function in inspect.getmembers(module, callable)
    if function.__module__ == module.__name__ and not name.startswith("_")
}


def scenario_for(name):
    return MUTANTS[name][0]


def changes_for(name):
    return MUTANTS[name][1:] or (
        f"{GUARDS[name].removeprefix(ENGINE + '.')}.{name}",
        returning(ALWAYS),
    )


def patches(changes):
    return [
        mock.patch(f"{ENGINE}.{target}", replacement)
        for target, replacement in zip(changes[::2], changes[1::2], strict=True)
    ]
