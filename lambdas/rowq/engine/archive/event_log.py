"""What happened to an entry's messages. Each entry has a partition of small items for that.

The entry itself is not updated, because DynamoDB would bill every update at the entry's full size.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from rowq.engine.archive.entries import prefix
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.failures.reports import failure_in, report_item
from rowq.engine.model.events import Event, EventType, Place
from rowq.engine.model.failed_delivery import MAX_FAILURES, FailedDelivery, FailureType
from rowq.engine.model.queue import Queue
from rowq.store import Absent, Condition, Item, Key, Table

# The first letters of the sort keys. Copies come last, as only a history reads them.
_ENDING, _FAILURE, _COPY = "e", "f", "r"
_TYPE = "y"
_TIME = "t"
_QUEUE = "q"
# Slot 3, for example, has the attributes `3`, `l3` and `d3`.
_LEASE, _DUE = "l", "d"
MAX_ITEMS = 2_000


class Ending(NamedTuple):
    """How a message left its queue."""

    event: Event
    # Its last lease and when that ended, from which its unreported failures are inferred.
    lease: str = ""
    due_ms: int = 0


class EventLog(NamedTuple):
    """Each member maps a slot to the events of its message."""

    endings: Mapping[int, Ending]
    reports: Mapping[int, list[FailedDelivery]]
    copies: Mapping[int, list[Event]]


def partition_of(queue: Queue, entry_sort: str) -> str:
    return prefix(queue) + entry_sort


def delete_is_unrecorded() -> Condition:
    """A repeated delete would change the time at which the message is said to have left."""
    return Absent(_TIME)


def ending_item(endings: Mapping[int, Ending]) -> tuple[str, Item]:
    """The sort key and the item for messages that left together, in the same way."""
    events = {slot: each.event for slot, each in endings.items()}
    item = _item(events)
    for slot, (_, lease, due_ms) in endings.items():
        if lease:
            item |= {f"{_LEASE}{slot}": lease, f"{_DUE}{slot}": due_ms}
    return f"{_ENDING}{item[_TYPE]}{''.join(map(str, sorted(events)))}", item


def copy_item(events: Mapping[int, Event]) -> tuple[str, Item]:
    """For messages that were replayed together, or redriven from a dead-letter queue."""
    item = _item(events)
    return f"{_COPY}{item[_TIME]:012x}{item[str(min(events))]}", item


def failure_item(slot: int, failure: FailedDelivery) -> tuple[str, Item]:
    sort = f"{_FAILURE}{slot}{failure.receives % MAX_FAILURES}"
    return sort, {**report_item(failure), _TYPE: failure.type.value}


async def read_log(
    store: RetryingStore, queue: Queue, entry_sort: str, *, with_copies: bool = False
) -> EventLog:
    endings, reports, copies = dict[int, Ending](), defaultdict(list), defaultdict(list)
    partition, before = partition_of(queue, entry_sort), "~" if with_copies else _COPY
    for sort, item in await store.read(Table.MESSAGES, partition, before=before, limit=MAX_ITEMS):
        if sort[0] == _FAILURE:
            reports[int(sort[1])].append(failure_in(item)._replace(type=FailureType(item[_TYPE])))
            continue
        for slot, event in _events(item).items():
            ending = Ending(event, item.get(f"{_LEASE}{slot}", ""), item.get(f"{_DUE}{slot}", 0))
            if sort[0] == _COPY:
                copies[slot].append(event)
            else:
                endings[slot] = min(endings.get(slot, ending), ending, key=_precedence)
    return EventLog(endings, reports, copies)


async def log_keys(store: RetryingStore, queue: Queue, entry_sort: str) -> list[Key]:
    partition = partition_of(queue, entry_sort)
    items = await store.read(Table.MESSAGES, partition, limit=MAX_ITEMS)
    return [Key(Table.MESSAGES, partition, sort) for sort, _ in items]


def _precedence(ending: Ending) -> tuple[bool, int]:
    """Any other ending wins over a delete, which also succeeds on a message that has left."""
    return ending.event.type is EventType.DELETED, ending.event.time_ms


def _item(events: Mapping[int, Event]) -> dict[str, str | int]:
    first = events[min(events)]
    item: dict[str, str | int] = {_TYPE: first.type.value, _TIME: first.time_ms}
    if first.destination:
        item[_QUEUE] = first.destination.queue
    for slot, event in events.items():
        item[str(slot)] = event.destination.message_id if event.destination else ""
    return item


def _events(item: Item) -> dict[int, Event]:
    event = Event(EventType(item[_TYPE]), item[_TIME])
    return {
        int(name): event._replace(destination=Place(item[_QUEUE], new_id) if new_id else None)
        for name, new_id in item.items()
        if name.isdigit()
    }
