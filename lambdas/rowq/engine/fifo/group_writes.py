"""From a group's state and an intended change, the writes to its head and pointer. It does no I/O.

The head says where the pointer is. Whatever creates, moves or removes the pointer writes the head
in the same transaction. A send depends on what it read there, so every message has a pointer.
"""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from rowq.engine.base.clock import due_after
from rowq.engine.fifo.pointer import BUCKET, START_SEQUENCE, Pointer, Progress, sent_ms_of
from rowq.engine.model import ids
from rowq.engine.model.group_limits import FULL_BUCKET, encode_bucket
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.model.rate_limit import Bucket
from rowq.engine.queues.repository import record_key
from rowq.engine.timeline import guards
from rowq.engine.timeline.counters import write_note
from rowq.engine.timeline.guards import NEXT, OVERRIDE, POINTER
from rowq.engine.timeline.rows import VERSION, row_key
from rowq.store import (
    EXPIRES,
    AllOf,
    Check,
    Condition,
    Delete,
    Item,
    Key,
    Put,
    Update,
    Value,
    Write,
)

# The head's count of all the messages that have been appended.
TOTAL = "a"
# A pointer's TTL covers two lifetimes, so a send has to renew it only once one has passed.
POINTER_LIFETIME_S = 2 * LIFETIME_S
# A head must outlive its pointer, or a send would make a second pointer.
HEAD_MARGIN_S = 2 * 86_400
# An empty group's head only has to keep the sequence numbers rising until the clock overtakes them.
EMPTY_HEAD_S = 3_600
# The chance that a pointer which is being moved anyway goes to a lane that has opened since.
SPREADING = 0.1


class PointerAction(Enum):
    """What happens to the pointer."""

    KEEP = auto()
    CREATE = auto()
    REWRITE = auto()
    MOVE = auto()
    REMOVE = auto()


class Head(NamedTuple):
    next: int = 0
    total: int = 0
    # The pointer's sort key. None while the group is empty.
    pointer: str | None = None
    expires_s: int = 0
    start_sequence: int = 0
    # As it was when the group last became empty.
    bucket: Bucket = FULL_BUCKET
    override: str = ""


class GroupState(NamedTuple):
    """What has been read of a group. The writes are conditional on it."""

    queue: Queue
    name: str
    head_key: Key
    # Either may be None because it was not read.
    head: Head | None
    pointer: Pointer | None


@dataclass
class GroupIntent:
    """What a transaction wants to do to a group."""

    progress: Progress
    # The sequence numbers of the batches to append.
    appended: list[range] = field(default_factory=list)
    # The sequence numbers of the messages that are deleted, cancelled or moved away.
    removed: list[int] = field(default_factory=list)
    # Move the pointer to the back of the timeline, or to when its next message is available.
    requeue: bool = False
    renew_ttl: bool = False
    # The group's own limits, if they are to be stored in the head.
    override: str | None = None

    def tail(self, head: Head) -> tuple[int, int]:
        """The next sequence number, and how many messages come before it."""
        total = head.total + sum(map(len, self.appended))
        return (self.appended[-1].stop if self.appended else head.next), total


class Choices(NamedTuple):
    """The time and the random values that the writes may need."""

    now_ms: int
    serial: int
    lane: int
    nonce: int
    # Between 0 and 1. The pointer may go to a newly opened lane if this is below `SPREADING`.
    spreading: float


@dataclass
class GroupWrites:
    # The pointer after the change, unless the group is then empty or its pointer was not read.
    pointer: Pointer | None = None
    # Each with the item as it was before.
    writes: list[tuple[Write, Item | None]] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    # The lane that must be open for the group's messages to be delivered.
    lane: int | None = None


def needs_renewal(head: Head, now_ms: int) -> bool:
    """Whether a message that is sent now could outlive the group's pointer."""
    return (
        bool(head.pointer) and head.expires_s - HEAD_MARGIN_S < _latest_s(head, now_ms) + LIFETIME_S
    )


def plan_writes(state: GroupState, intent: GroupIntent, choices: Choices) -> GroupWrites:
    queue, old, head = state.queue, state.pointer, state.head or Head()
    action = _pointer_action(state, intent, choices.now_ms)
    progress = _first_progress(head, intent) if action is PointerAction.CREATE else intent.progress
    # `assign` and `conditions` make up the write to the head.
    result, assign, conditions = GroupWrites(old), dict[str, Value](), list[Condition]()
    expires_s = old.item[EXPIRES] if old else 0
    assign |= _limits_in_head(head, intent, action, choices.now_ms)
    if action is PointerAction.CREATE or intent.renew_ttl:
        expires_s = _latest_s(head, choices.now_ms) + POINTER_LIFETIME_S
        assign[EXPIRES] = expires_s + HEAD_MARGIN_S
    if intent.appended:
        assign[NEXT], assign[TOTAL] = intent.tail(head)
    if intent.appended or action is PointerAction.REMOVE or (OVERRIDE in assign and not old):
        conditions.append(guards.no_send_since(head.next))
    if old and action in (PointerAction.MOVE, PointerAction.REMOVE):
        result.writes.append((Delete(old.key, guards.row_is_unchanged(old)), old.item))

    if action is PointerAction.REMOVE:
        assign[EXPIRES], result.pointer = _empty_expiry_s(head, progress, choices.now_ms), None
    elif action in (PointerAction.CREATE, PointerAction.MOVE):
        conditions += [] if old else [guards.override_is_unchanged(head.override)]
        result.lane, result.checks = _next_lane(state, intent, choices)
        row_id = ids.row_id(_due_ms(queue, progress, choices.now_ms), result.lane, choices.serial)
        assign |= {POINTER: row_id} if old else {POINTER: row_id, START_SEQUENCE: progress.cursor}
        item = progress.to_item(
            state.name, old.item if old else None, version=0, expires_s=expires_s
        )
        result.pointer = Pointer(queue, row_key(queue, row_id), item)
        result.writes.append((Put(result.pointer.key, item), None))
    elif old and action is PointerAction.REWRITE:
        item = progress.to_item(
            state.name, old.item, version=old.item[VERSION] + 1, expires_s=expires_s
        )
        # The note for the counters goes on the head if that is written, and otherwise here.
        item = item if assign else {**item, **_count_note(intent, choices.nonce)}
        result.pointer, result.lane = Pointer(queue, old.key, item), ids.lane_of(old.key.sort)
        result.writes.append((Put(old.key, item, guards.row_is_unchanged(old)), old.item))
    elif intent.appended and head.pointer:
        conditions.append(guards.group_has_pointer())
        result.lane = ids.lane_of(head.pointer)

    if assign:
        assign |= _count_note(intent, choices.nonce)
        remove = [POINTER] if action is PointerAction.REMOVE else []
        update = Update(
            state.head_key, assign, remove=remove, when=AllOf(conditions) if conditions else None
        )
        result.writes.append((update, None))
    return result


def _pointer_action(state: GroupState, intent: GroupIntent, now_ms: int) -> PointerAction:
    old, head, progress = state.pointer, state.head, intent.progress
    if old is None:
        # A send reads the pointer only to renew it, and otherwise trusts the head.
        has_pointer = head and head.pointer and not intent.renew_ttl
        return PointerAction.CREATE if intent.appended and not has_pointer else PointerAction.KEEP
    if head and not progress.delivered and progress.cursor >= intent.tail(head)[0]:
        return PointerAction.REMOVE
    is_sooner = progress.available_ms(state.queue) < old.available_ms()
    if intent.requeue or (is_sooner and old.due_ms > _due_ms(state.queue, progress, now_ms)):
        return PointerAction.MOVE
    # A cancellation may leave the progress as it was, but racing receivers must still notice it.
    has_changed = intent.appended or intent.removed or progress != old.progress
    return PointerAction.REWRITE if has_changed else PointerAction.KEEP


def _first_progress(head: Head, intent: GroupIntent) -> Progress:
    override = head.override if intent.override is None else intent.override
    return Progress(intent.appended[0][0], bucket=head.bucket, override=override)


def _limits_in_head(head: Head, intent: GroupIntent, action: PointerAction, now_ms: int) -> Item:
    """The head has what the group's next pointer will need."""
    attributes: dict[str, Value] = {}
    if intent.override is not None:
        attributes[OVERRIDE] = intent.override
        attributes[EXPIRES] = head.expires_s or _empty_expiry_s(head, intent.progress, now_ms)
    if action is PointerAction.REMOVE and any(intent.progress.bucket):
        attributes[BUCKET] = encode_bucket(intent.progress.bucket)
    return attributes


def _empty_expiry_s(head: Head, progress: Progress, now_ms: int) -> int:
    return max(_latest_s(head, now_ms), progress.bucket.full_at_us // 1_000_000) + EMPTY_HEAD_S


def _due_ms(queue: Queue, progress: Progress, now_ms: int) -> int:
    return max(due_after(now_ms, 0), progress.available_ms(queue))


def _next_lane(state: GroupState, intent: GroupIntent, choices: Choices) -> tuple[int, list[Check]]:
    """A group that never empties must still follow the lanes as they open and close."""
    queue, old = state.queue, state.pointer
    if old is None:
        return choices.lane, []
    lane, home = ids.lane_of(old.key.sort), int(state.name, 16) % queue.lanes.sending
    # A receiver that reads the lanes in turn could miss an available group that moved between them.
    if old.progress == intent.progress or not intent.requeue:
        return lane, []
    if home <= lane:
        return home, []
    if choices.spreading >= SPREADING:
        return lane, []
    return home, [Check(record_key(queue.name), guards.lanes_are_unchanged(queue))]


def _count_note(intent: GroupIntent, nonce: int) -> Item:
    added = [sequence for batch in intent.appended for sequence in batch]
    amounts = Counter(sent_ms_of(sequence) // 1000 for sequence in added)
    amounts.subtract(sent_ms_of(sequence) // 1000 for sequence in intent.removed)
    return write_note(amounts, nonce)


def _latest_s(head: Head, now_ms: int) -> int:
    """Now, or the time of the last sequence number if a wrong clock has put that ahead."""
    return max(now_ms, sent_ms_of(head.next)) // 1000
