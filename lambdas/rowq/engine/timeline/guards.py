"""The conditions of the engine's writes. Each docstring says what would go wrong without it."""

from functools import cache

from rowq.engine.model.queue import REVISION, Queue
from rowq.engine.timeline.rows import CONTENT, LEASE, UNTIL, VERSION, Row
from rowq.store import Absent, AtMost, Condition, Equals, Exists

# Attributes that these conditions share with the code that writes their items.
TASK = "task"
CLAIMED_UNTIL = "u"
LATEST_MESSAGE = "i"
NEXT = "n"
POINTER = "k"
LAST_SEND = "n"
ERASED = "e"
HEAD_VERSION = "v"
READY = "r"
POINTER_DUE = "w"
LAST_ROW_CHANGE = "c"
LAST_RELEASE = "d"
OVERRIDE = "o"


def task_is_unchanged(revision: int) -> Condition:
    """A move task would go on after it was cancelled, or two runners would miscount."""
    return Equals(REVISION, revision)


def no_task_is_running() -> Condition:
    """Two move tasks could start at once on one queue."""
    return Absent(TASK)


def id_is_unclaimed(expired_until_ms: int | None) -> Condition:
    """Two senders that race with one deduplication id would both be accepted."""
    return Equals(CLAIMED_UNTIL, expired_until_ms) if expired_until_ms else Absent(CLAIMED_UNTIL)


def claim_is_unchanged(until_ms: int) -> Condition:
    """A cancellation would free an id that a later message has claimed since the read."""
    return Equals(CLAIMED_UNTIL, until_ms)


def no_replacement_since(stored_id: str | None) -> Condition:
    """Two senders that race with one deduplication id would both leave a message waiting."""
    return Equals(LATEST_MESSAGE, stored_id) if stored_id else Absent(LATEST_MESSAGE)


def payload_is_not_erased() -> Condition:
    """A repeated send would store a message whose payload is being erased."""
    return Absent(ERASED)


def payload_was_not_sent_again(last_send: str) -> Condition:
    """A payload would be erased although a new message has pointed to it since the read."""
    return Equals(LAST_SEND, last_send)


def no_send_since(next_sequence: int) -> Condition:
    """Two sends would take one place in a group, or its pointer would go too soon."""
    return Equals(NEXT, next_sequence) if next_sequence else Absent(NEXT)


def group_has_pointer() -> Condition:
    """A send would be stranded in a group whose pointer has been removed since the read."""
    return Exists(POINTER)


def override_is_unchanged(override: str) -> Condition:
    """A FIFO group's new pointer would miss the limits that have been set since the read."""
    return _is(OVERRIDE, override)


def head_is_unchanged(version: str) -> Condition:
    """Two receivers would take the same token or permit of a limited group."""
    return _is(HEAD_VERSION, version)


def no_row_change_since(last_change: str) -> Condition:
    """A group's pointer would be put off or removed, and strand a row that the reader missed."""
    return _is(LAST_ROW_CHANGE, last_change)


def no_release_since(last_release: str) -> Condition:
    """A group would wait for a lease to end, although its message has been deleted since."""
    return _is(LAST_RELEASE, last_release)


def group_is_ready_by(time_ms: int) -> Condition:
    """A send would be stranded in a group whose pointer has been put off or removed since."""
    return AtMost(READY, time_ms)


def group_is_due(now_ms: int) -> Condition:
    """A delete would free a permit, and leave the group waiting for that lease to end."""
    return AtMost(POINTER_DUE, now_ms)


def lanes_are_unchanged(queue: Queue) -> Condition:
    """A slow move could take a group's pointer to a lane that has closed."""
    return Equals(REVISION, queue.revision)


@cache
def row_is_here() -> Condition:
    """A delete would succeed where a row used to be, and leave it where it has moved to."""
    return Exists(VERSION)


def row_is_unchanged(row: Row) -> Condition:
    """A move would carry a stale copy, and undo a lease or a delete made since the read."""
    return Equals(VERSION, row.item[VERSION])


@cache
def slot_is_filled(slot: int) -> Condition:
    """A message that was received and deleted since the read would look as good as new."""
    return Exists(CONTENT[slot])


@cache
def slot_was_never_leased(slot: int) -> Condition:
    """Two receivers that read the same new message would both deliver it."""
    return Absent(LEASE[slot])


def no_lease_since(slot: int, lease: str) -> Condition:
    """A delivery made and released since the read would go uncounted."""
    return Equals(LEASE[slot], lease)


def lease_has_ended(slot: int, now_ms: int) -> Condition:
    """A receiver would take a message whose holder has extended its lease since the read."""
    return AtMost(UNTIL[slot], now_ms)


def lease_ends_as_read(slot: int, until_ms: int) -> Condition:
    """A message would be cancelled or moved although its holder has just extended the lease."""
    return Equals(UNTIL[slot], until_ms)


def lease_is_held(slot: int, lease: str) -> Condition:
    """A superseded handle would change the lease of the message's new holder."""
    return Equals(LEASE[slot], lease)


def _is(name: str, value: str) -> Condition:
    return Equals(name, value) if value else Absent(name)
