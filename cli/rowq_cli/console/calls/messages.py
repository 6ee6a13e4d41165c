"""Listing and searching messages, grouping them by cause, and following one by its id."""

from base64 import b64encode
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated, ClassVar

from msgspec import Meta

import rowq
from rowq.client.history import Event
from rowq.engine import MAX_PEEKED, EventType
from rowq_cli.console.calls.call import Call, QueueCall, epoch_ms
from rowq_cli.console.calls.selection import Selection

PAGE_SIZE = 50
PREVIEW_CHARACTERS = 200
LOOKUPS_AT_ONCE = 8
MAX_LOOKUPS = 100


class Peek(QueueCall, kw_only=True):
    FIELDS: ClassVar = {"search": "filter"}

    selection: Selection
    state: rowq.State | None = None
    token: str | None = None

    def on(self, queue: rowq.Queue) -> object:
        selection = self.selection
        if selection.message_id:
            found = _get(queue, selection.message_id, self.state is rowq.State.ARCHIVED)
            page = rowq.Page([found] if found else [], None)
        else:
            page = queue.peek_page(
                state=self.state,
                filter=selection.filter,
                since=selection.since,
                until=selection.until,
                limit=PAGE_SIZE,
                token=self.token,
            )
        return {"messages": [*map(_listed, page.messages)], "token": page.next_token}


class Causes(QueueCall):
    """Count one page of messages by the cause of their last failure."""

    token: str | None = None

    def on(self, queue: rowq.Queue) -> object:
        messages, token = queue.peek_page(limit=MAX_PEEKED, token=self.token)
        return {"causes": Counter(map(_cause_of, messages)), "token": token}


class Message(QueueCall):
    """The message wherever it is now, and how it got there."""

    id: str

    def on(self, queue: rowq.Queue) -> object:
        events, incomplete_reason = queue.history(self.id)
        place = queue.name, self.id
        for event in events:
            if event.queue and event.message_id and event.type != "REPLAYED":
                place = event.queue, event.message_id
        message = None
        with suppress(rowq.AccessDenied, rowq.QueueNotFound):
            message = _get(queue.client.queue(place[0]), place[1], archived=True)
        # A redriven message's history starts again, but it still carries its earlier failures.
        known = [event.failure for event in events]
        earlier = [each for each in (message.failures if message else ()) if each not in known]
        events[:0] = [Event(EventType.FAILED, each.failed_at, failure=each) for each in earlier]
        return {
            "queue": place[0],
            "id": place[1],
            "message": message and _whole(message),
            "incomplete_reason": incomplete_reason,
            "events": [
                {
                    "type": "PURGED" if event.purged else event.type,
                    "at_ms": epoch_ms(event.at),
                    "queue": event.queue,
                    "copy_of": event.copy_of,
                    "failure": event.failure and _failure(event.failure),
                }
                for event in events
            ],
        }


class Cancel(QueueCall):
    id: str

    def on(self, queue: rowq.Queue) -> None:
        queue.cancel(self.id)


class Locate(Call):
    """An id does not name its queue, so each of these is asked whether it knows the message."""

    id: str
    queues: Annotated[list[str], Meta(max_length=MAX_LOOKUPS)]

    def run(self, client: rowq.Client) -> object:
        def ask(name: str) -> int | None:
            """Return the length of the history, or None if the caller may not read it."""
            try:
                return len(client.queue(name).history(self.id).events)
            except (rowq.MessageNotFound, rowq.QueueNotFound):
                return 0
            except rowq.AccessDenied:
                return None

        with ThreadPoolExecutor(LOOKUPS_AT_ONCE) as threads:
            lengths = dict(zip(self.queues, threads.map(ask, self.queues), strict=True))
        known = {name: length for name, length in lengths.items() if length}
        best = max(known, key=known.__getitem__, default=None)
        return {"queue": best, "denied": [*lengths.values()].count(None)}


def _get(queue: rowq.Queue, message_id: str, archived: bool) -> rowq.Peeked | None:
    try:
        return queue.get(message_id, include_archived=archived)
    except rowq.MessageNotFound:
        return None


def _cause_of(message: rowq.Peeked) -> str:
    return message.failures[-1].cause if message.failures else ""


def _listed(message: rowq.Peeked) -> dict[str, object]:
    # As in SQS, a FIFO dead letter is dated by its move to the dead-letter queue.
    is_dated_by_move = message.source and message.queue.is_fifo
    return {
        "id": message.id,
        "preview": message.body[:PREVIEW_CHARACTERS],
        "state": message.state,
        "outcome": message.outcome,
        "receive_count": message.receive_count,
        "date_of": "dead-lettered" if is_dated_by_move else "sent",
        "date_ms": epoch_ms(message.sent_at),
        "due_ms": epoch_ms(message.due_at),
        "source": message.source,
        "group_id": message.group_id,
        "cause": _cause_of(message),
    }


def _whole(message: rowq.Peeked) -> object:
    return _listed(message) | {
        "body": message.body,
        "deduplication_id": message.deduplication_id,
        "payload_bytes": message.payload_size,
        "attributes": [
            {
                "name": name,
                "type": data_type,
                "value": b64encode(value).decode() if isinstance(value, bytes) else value,
                "bytes": len(value if isinstance(value, bytes) else value.encode()),
            }
            for name, (data_type, value) in message.typed_attributes.items()
        ],
    }


def _failure(failure: rowq.FailedDelivery) -> object:
    return {"receive_count": failure.receive_count, "type": failure.type, "error": failure.error}
