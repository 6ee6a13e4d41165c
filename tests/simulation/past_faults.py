"""The engine with each fault of release 0.1.0 put back, and the check that must find it."""

from copy import copy
from dataclasses import replace
from math import inf

from rowq.engine import dead_letters, deduplication, settling
from rowq.engine.fifo import leasing
from rowq.engine.fifo.pointers import SEQUENCES_PER_MS
from rowq.engine.maintenance.rows import clean_lane
from rowq.engine.stored import contents_of
from rowq.engine.timeline.counters import Series
from tests.simulation.mutants import awaiting, returning


def _in_timeline_order(pointer):
    return pointer.due_ms * SEQUENCES_PER_MS


def _read_or_fail(parts, kind, queue, messages):
    return contents_of(parts, messages)


def _delete_by_any_lease(*arguments, latest_lease_only, delete=settling.delete):
    return delete(*arguments, latest_lease_only=False)


def _keeping_its_age(found, content, source_arn, now_ms, make=dead_letters._dead_letter):
    return make(found, content, source_arn, found.holder.aged_ms)


def _not_marked(claim, make=deduplication._sent):
    return replace(make(claim), is_duplicate=False)


def _even_itself(parts, queue):
    return parts.records.find(queue.redrive_policy.target)


def _trusting_range_reads(parts, *arguments, offer=leasing._offer):
    """The engine trusts them on a store that no other process writes."""
    parts = copy(parts)
    parts.store = copy(parts.store)
    parts.store.traits = parts.store.traits._replace(shared=False)
    return offer(parts, *arguments)


async def _cleaning_everything(self, kind, wish, scan, obstacles, leased):
    await clean_lane(self._parts, kind, wish, scan.lane, inf)
    return leased


# By name: the scenario that shows it best, the check, what is replaced, and by what.
PAST_FAULTS = {
    "a wrong clock's floor stays": (
        "fifo wrong clocks",
        "lost",
        "queue.Queue.has_clock_error",
        False,
    ),
    "a wrong clock's rows stay hidden": (
        "wrong clocks",
        "false_empty",
        "timeline.rows.Row.is_misdated",
        returning(False),
    ),
    "a wrong clock's groups stay blocked": (
        "fifo wrong clocks",
        "false_empty",
        "fifo.pointers.Pointer.is_misdated",
        returning(False),
    ),
    "an export follows the pointers": (
        "fifo exports",
        "missed_by_a_peek",
        "fifo.pointers.Pointer.born",
        property(_in_timeline_order),
    ),
    "an export misses a row that moves back": (
        "exports",
        "missed_by_a_peek",
        "standard.walking.MOVED_BACK",
        "never written",
    ),
    "a peek fails beside a delete": (
        "peeks at large bodies",
        "failed_peek",
        "browsing.read_contents",
        _read_or_fail,
    ),
    "a stale handle deletes": (
        "races",
        "deleted_by_a_stale_handle",
        "settling.delete",
        _delete_by_any_lease,
    ),
    "a failed move is silent": (
        "denied moves",
        "silent_failure",
        "background_errors.BackgroundErrors.report",
        returning(None),
    ),
    "an unmovable message is not delivered": (
        "denied moves",
        "false_empty",
        "maintenance.rows.StoreError",
        LookupError,
    ),
    "a dead letter keeps its age": (
        "old dead letters",
        "lost",
        "dead_letters._dead_letter",
        _keeping_its_age,
    ),
    "a cancellation keeps its id": (
        "deduplication",
        "duplicate_of_a_cancelled_message",
        "deduplication.release",
        awaiting(None),
    ),
    "a duplicate is not marked": (
        "fifo deduplication",
        "wrongly_called_a_duplicate",
        "deduplication._sent",
        _not_marked,
    ),
    "a queue dead-letters to itself": (
        "own dead-letter queue",
        "false_empty",
        "receiving.dead_letter_queue_of",
        _even_itself,
    ),
    "a half-applied cancellation is missed": (
        "fifo cancellations",
        "cancelled_in_flight",
        "fifo.leasing._offer",
        _trusting_range_reads,
    ),
    "a receive gives up in a pile": ("piles", "stalled", "receiving.TIMEOUT_MS", -1),
    "a receive gives up among groups": ("fifo piles", "stalled", "receiving.TIMEOUT_MS", -1),
    "a receive clears a whole pile": (
        "fifo piles",
        "costly_call",
        "tidying.Tidying.after",
        _cleaning_everything,
    ),
    "only receives clean up": (
        "piles",
        "left_exhausted",
        "cleanup_requests.CleanupRequests.add",
        awaiting(None),
    ),
    "counts go by where rows lie": (
        "counts",
        "counts_far_out",
        "timeline.counters.LEASED",
        Series("never read", 1, 60),
    ),
    "counts come from a sample of groups": (
        "fifo counts",
        "counts_far_out",
        "timeline.counters.read_note",
        returning({}),
        "fifo.counting.ROWS_A_GROUP",
        10**6,
    ),
    "deleted bodies stay stored": (
        "erasure",
        "not_erased",
        "erasure.blobs.erase_unneeded",
        awaiting(None),
    ),
    "payloads stay stored": ("erasure", "not_erased", "erasure.payloads.is_needed", awaiting(True)),
    "purged messages stay stored": (
        "purges",
        "purged_but_stored",
        "erasure.epochs.Epochs.has_ended",
        awaiting(False),
    ),
    "a schedule keeps its lane open": (
        "quiet after a rush",
        "costly_when_idle",
        "maintenance.lanes.MAX_SCHEDULED_ROWS",
        0,
    ),
    "tenants' lanes never close": (
        "quiet after a rush",
        "costly_when_idle",
        "maintenance.lanes.TENANTS_IDLE_MS",
        inf,
    ),
}
