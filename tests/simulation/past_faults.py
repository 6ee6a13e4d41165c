"""The engine with each fault of release 0.1.0 put back, and the check that must find it."""

from copy import copy
from dataclasses import replace
from math import inf

from rowq.engine.core.receive_request import DeadLetterRule
from rowq.engine.fifo.group import Group
from rowq.engine.fifo.pointer import SEQUENCES_PER_MS
from rowq.engine.model.contents import Content
from rowq.engine.operations import dead_letter, deduplicate, delete
from rowq.engine.operations.maintenance.obstacles import clean_lane
from rowq.engine.timeline.counters import Series
from tests.simulation.mutants import awaiting, returning


def _in_timeline_order(pointer):
    return pointer.due_ms * SEQUENCES_PER_MS


async def _read_or_fail(queue, messages):
    packed = await queue._context.bodies.fetch_all(
        [(each.content_row, each.slot) for each in messages]
    )
    return [Content.unpack(each) for each in packed]


def _delete_by_any_lease(*arguments, latest_lease_only, delete=delete.delete):
    return delete(*arguments, latest_lease_only=False)


def _keeping_its_age(message, content, source_arn, now_ms, make=dead_letter._dead_letter):
    return make(message, content, source_arn, message.content_row.retention_start_ms)


def _not_marked(claim, make=deduplicate.original_of):
    return replace(make(claim), is_duplicate=False)


async def _even_itself(queues, queue, unmovable):
    return DeadLetterRule(queue.redrive_policy and queue.redrive_policy.max_receives, unmovable)


def _trusting_range_reads(group, *arguments, read=Group.deliverable):
    """The engine trusts them on a store that no other process writes."""
    context = group._context = copy(group._context)
    context.store = copy(context.store)
    context.store.traits = context.store.traits._replace(shared=False)
    return read(group, *arguments)


async def _cleaning_everything(self, queue, rule, scan, obstacles, leased):
    await clean_lane(queue, rule, scan.lane, inf)
    return leased


# By name: the scenario that shows it best, the check, what is replaced, and by what.
PAST_FAULTS = {
    "a wrong clock's floor stays": (
        "fifo wrong clocks",
        "lost",
        "model.queue.Queue.has_clock_error",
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
        "fifo.pointer.Pointer.is_misdated",
        returning(False),
    ),
    "an export follows the pointers": (
        "fifo exports",
        "missed_by_a_peek",
        "fifo.pointer.Pointer.start_sequence",
        property(_in_timeline_order),
    ),
    "an export misses a row that moves back": (
        "exports",
        "missed_by_a_peek",
        "standard.iterate.MOVED_BACK",
        "never written",
    ),
    "a peek fails beside a delete": (
        "peeks at large bodies",
        "failed_peek",
        "core.queue_type.QueueType.read_contents",
        _read_or_fail,
    ),
    "a stale handle deletes": (
        "races",
        "deleted_by_a_stale_handle",
        "engine.delete",
        _delete_by_any_lease,
    ),
    "a failed move is silent": (
        "denied moves",
        "silent_failure",
        "base.background_errors.BackgroundErrors.report",
        returning(None),
    ),
    "an unmovable message is not delivered": (
        "denied moves",
        "false_empty",
        "operations.maintenance.obstacles.StoreError",
        LookupError,
    ),
    "a dead letter keeps its age": (
        "old dead letters",
        "lost",
        "operations.dead_letter._dead_letter",
        _keeping_its_age,
    ),
    "a cancellation keeps its id": (
        "deduplication",
        "duplicate_of_a_cancelled_message",
        "operations.cancel.release_id",
        awaiting(None),
    ),
    "a duplicate is not marked": (
        "fifo deduplication",
        "wrongly_called_a_duplicate",
        "operations.deduplicate.original_of",
        _not_marked,
    ),
    "a queue dead-letters to itself": (
        "own dead-letter queue",
        "false_empty",
        "operations.receive.dead_letter_rule",
        _even_itself,
    ),
    "a half-applied cancellation is missed": (
        "fifo cancellations",
        "cancelled_in_flight",
        "fifo.group.Group.deliverable",
        _trusting_range_reads,
    ),
    "a receive gives up in a pile": ("piles", "stalled", "operations.receive.TIMEOUT_MS", -1),
    "a receive gives up among groups": (
        "fifo piles",
        "stalled",
        "operations.receive.TIMEOUT_MS",
        -1,
    ),
    "a receive clears a whole pile": (
        "fifo piles",
        "costly_call",
        "operations.receive_cleanup.ReceiveCleanup._take_step",
        _cleaning_everything,
    ),
    "only receives clean up": (
        "piles",
        "left_exhausted",
        "queues.cleanup_requests.CleanupRequests.add",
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
        "fifo.count.ROWS_A_GROUP",
        10**6,
    ),
    "deleted bodies stay stored": (
        "erasure",
        "not_erased",
        "erasure.blobs.BlobEraser.erase_unneeded",
        awaiting(None),
    ),
    "payloads stay stored": (
        "erasure",
        "not_erased",
        "erasure.payloads.PayloadEraser.is_needed",
        awaiting(True),
    ),
    "purged messages stay stored": (
        "purges",
        "purged_but_stored",
        "erasure.epochs.Epochs.has_ended",
        awaiting(False),
    ),
    "a schedule keeps its lane open": (
        "quiet after a rush",
        "costly_when_idle",
        "operations.maintenance.lanes.MAX_SCHEDULED_ROWS",
        0,
    ),
    "tenants' lanes never close": (
        "quiet after a rush",
        "costly_when_idle",
        "operations.maintenance.lanes.TENANTS_IDLE_MS",
        inf,
    ),
}
