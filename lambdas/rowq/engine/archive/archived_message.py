"""A message in the archive, and how it left its queue, if it has."""

from collections.abc import Sequence
from dataclasses import dataclass

from rowq.engine.archive.entries import COPY_OF, EXPIRY, QUEUE_EPOCH, Entry
from rowq.engine.archive.event_log import Ending, EventLog
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.failures.listing import combined_failures
from rowq.engine.model.contents import Content
from rowq.engine.model.events import Event, EventType
from rowq.engine.model.failed_delivery import FailedDelivery
from rowq.engine.model.lease import Lease
from rowq.engine.model.messages import State
from rowq.engine.model.queue import LIFETIME_S, Queue

# The system attributes that a peek of the archive adds, and that a filter can name.
OUTCOME = "Outcome"
OUTCOME_TIME = "OutcomeTimestamp"
PURGED = "PURGED"


@dataclass(slots=True, kw_only=True)
class ArchivedMessage(StoredMessage):
    """`row` is the message's entry, and `due_ms` is the time that a period is compared with."""

    # None while it is still in the queue.
    ending: Ending | None
    reports: Sequence[FailedDelivery]
    copies: Sequence[Event]

    @property
    def copy_of(self) -> str | None:
        """The earlier message of this queue that was replayed or redriven as this one."""
        return self.row.item.get(COPY_OF[self.slot])

    def describe(self, content: Content) -> tuple[str, dict[str, str]]:
        message_id, system = StoredMessage.describe(self, content)
        if self.ending:
            event = self.ending.event
            system[OUTCOME] = PURGED if event.is_purge else event.type.value
            system[OUTCOME_TIME] = str(event.time_ms)
        return message_id, system

    def state(self, now_ms: int) -> State:
        return State.ARCHIVED

    def failures(self, content: Content) -> list[FailedDelivery]:
        event, _, due_ms = self.ending or (None, "", 0)
        as_it_left = StoredMessage(
            self.stored_id, self.row, self.content_row, self.slot, self.sent_ms, due_ms, self.lease
        )
        return combined_failures(as_it_left, content, self.reports, event.time_ms if event else 0)


def kept_messages(queue: Queue, entry: Entry, log: EventLog) -> list[ArchivedMessage]:
    """The entry's messages, without those that left the queue more than ArchiveSeconds ago."""
    messages, unrecorded = [], _unrecorded_ending(queue, entry)
    # A very late delete does not bring back a message whose time in the archive is over.
    latest_ms = entry.archived_ms + LIFETIME_S * 1000
    for slot in entry.slots:
        ending, reports = log.endings.get(slot, unrecorded), log.reports.get(slot, ())
        if ending and min(ending.event.time_ms, latest_ms) <= queue.archive_cutoff_ms:
            continue
        message = ArchivedMessage(
            entry.stored_id(slot),
            entry,
            entry.content_row,
            slot,
            entry.sent_ms,
            entry.archived_ms,
            Lease.decode(ending.lease) if ending and ending.lease else _last_lease(reports),
            entry.sequence(slot),
            ending=ending,
            reports=reports,
            copies=log.copies.get(slot, ()),
        )
        messages.append(message)
    return messages


def _unrecorded_ending(queue: Queue, entry: Entry) -> Ending | None:
    """Infer an expiry or a purge from the queue's record, as neither writes to the event log."""
    events = []
    if entry.retention_start_ms <= queue.retention_cutoff_ms:
        events.append(Event(EventType.EXPIRED, _expired_ms(queue, entry)))
    if purged_ms := queue.archive.purged_ms(entry.item[QUEUE_EPOCH]):
        events.append(Event(EventType.DELETED, purged_ms, is_purge=True))
    return Ending(min(events, key=lambda each: each.time_ms)) if events else None


def _expired_ms(queue: Queue, entry: Entry) -> int:
    """When the entry's messages expired. After a change of retention, this may be too late."""
    by_retention_ms = entry.retention_start_ms + queue.retention_s * 1000
    if entry.retention_start_ms > queue.expired_ms:  # It was still there at the last change.
        return max(by_retention_ms, queue.modified_ms)
    return min(max(by_retention_ms, int(entry.item[EXPIRY])), queue.modified_ms)


def _last_lease(reports: Sequence[FailedDelivery]) -> Lease | None:
    """Reconstruct the last lease of a message whose deliveries are known only from reports."""
    if not reports:
        return None
    first_ms, last = min(each.time_ms for each in reports), max(reports)
    return Lease(last.receives, first_ms, last.time_ms, 0, 0).released(0, failed=True)
