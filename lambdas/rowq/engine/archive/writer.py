"""Writing to a queue's archive. Every function does nothing for a queue that has none."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import TypeVar

from rowq.engine.archive import entries, event_log
from rowq.engine.archive.event_log import Ending
from rowq.engine.archive.reader import Archive
from rowq.engine.base.batches import chunks_of_ten, split
from rowq.engine.base.clock import due_after
from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.model.attribute_table import MAX_ARCHIVE_S, MAX_DELAY_S, SQS_MAX_DELAY_S
from rowq.engine.model.contents import ID
from rowq.engine.model.events import Event, EventType, Place
from rowq.engine.model.failed_delivery import FailedDelivery
from rowq.engine.model.lease import Lease
from rowq.engine.model.messages import Sent
from rowq.engine.model.queue import LIFETIME_S
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.timeline.rows import BODY_LOCATION, RETENTION_START, SENDER, SENT
from rowq.store import EXPIRES, ConditionFailed, Item, Key, Put, StoreError, Table, Uncertain

T = TypeVar("T")

# After ArchiveSeconds is raised, the erasure job has at least this long to extend an item's TTL.
TTL_MARGIN_S = 3 * 86_400
# An archive's epoch is about the second in which it started.
_EPOCH_MARGIN_S = 3_600


async def archive_arrivals(
    transaction: Transaction,
    queue: QueueType,
    messages: Sequence[PendingMessage],
    arrivals: Sequence[Sent],
    originals: Mapping[PendingMessage, str] | None = None,
) -> None:
    """Archive what the transaction appends. `originals` gives each copy's original id."""
    if queue.record.archive_s:
        for put in await _new_entries(queue, messages, arrivals, originals or {}):
            transaction.write(put)


async def archive_sent(
    queue: QueueType, messages: Sequence[PendingMessage], arrivals: Sequence[Sent]
) -> None:
    """Archive a row that has just been written, at half the cost of a transaction.

    The row comes first, so that the archive never has a message that was not sent. The send is not
    acknowledged until both are stored.
    """
    if not queue.record.archive_s:
        return
    try:
        for put in await _new_entries(queue, messages, arrivals, {}):
            await queue.store.write(put)
    except StoreError as failure:
        raise Uncertain(f"The message was sent, but may not be archived: {failure}") from None


async def record_deletes(queue: QueueType, handles: Iterable[ReceiptHandle]) -> None:
    """Call this after the delete. If it fails, the caller's retry of the delete records it."""
    if not queue.record.archive_s:
        return
    event = Event(EventType.DELETED, queue.clock.now_ms())
    endings = {queue.stored_id_in(each): _ending_in_flight(event, each.lease) for each in handles}
    for put in await _log_writes(queue, endings, event_log.ending_item):
        try:
            await queue.store.write(Put(put.key, put.item, event_log.delete_is_unrecorded()))
        except ConditionFailed:
            continue


async def record_endings(
    transaction: Transaction,
    queue: QueueType,
    event_type: EventType,
    messages: Sequence[StoredMessage],
    destinations: Sequence[Place] = (),
) -> None:
    """Record how the messages leave in this transaction, and for a move where each one goes."""
    if not queue.record.archive_s:
        return
    endings = {}
    for index, message in enumerate(messages):
        event = Event(
            event_type, queue.clock.now_ms(), destinations[index] if destinations else None
        )
        lease = message.lease.encode() if message.lease else ""
        endings[message.stored_id] = (
            _ending_in_flight(event, lease)
            if event_type is EventType.DELETED
            else Ending(event, lease, message.due_ms)
        )
    transaction.write(*await _log_writes(queue, endings, event_log.ending_item))


async def record_copies(
    transaction: Transaction, queue: QueueType, event_type: EventType, copies: Mapping[str, Place]
) -> None:
    """Record, by the ids of the originals, copies that all go to one queue."""
    if queue.record.archive_s:
        event = partial(Event, event_type, queue.clock.now_ms())
        events = {original: event(place) for original, place in copies.items()}
        transaction.write(*await _log_writes(queue, events, event_log.copy_item))


async def failure_writes(queue: QueueType, stored_id: str, failure: FailedDelivery) -> list[Put]:
    """The queue's own report is erased with the message, so the archive needs its own."""
    # A log is erased with its entry, so an error must not be written for a missing entry.
    if not (queue.record.archive_s and await Archive(queue).entry_of(stored_id)):
        return []
    return await _log_writes(
        queue, {stored_id: failure}, lambda one: event_log.failure_item(min(one), failure)
    )


def expires_s(queue: QueueType, entry_sort: str) -> int:
    """The TTL of an entry and its log. On DynamoDB, TTL erases them, because that is free."""
    is_erased_by_job = queue.store.traits.deletes_are_cheap
    archive_s = MAX_ARCHIVE_S if is_erased_by_job else queue.record.archive_s
    return _time_ms(entry_sort) // 1000 + LIFETIME_S + archive_s + TTL_MARGIN_S


def _time_ms(entry_sort: str) -> int:
    return int(entry_sort[:12], 16)


def _ending_in_flight(event: Event, lease: str) -> Ending:
    """A delivery that ends in a delete has not failed, even if its lease had run out."""
    return Ending(event, lease, event.time_ms + Lease.decode(lease).backoff_ms + 1)


async def _log_writes(
    queue: QueueType,
    by_id: Mapping[str, T],
    make_item: Callable[[Mapping[int, T]], tuple[str, Item]],
) -> list[Put]:
    """One write to the event log of each entry that has some of these messages."""
    by_entry: dict[str, dict[int, T]] = {}
    for stored_id, (sort, slot) in (await _locate(queue, list(by_id))).items():
        by_entry.setdefault(sort, {})[slot] = by_id[stored_id]
    writes = []
    for entry_sort, by_slot in by_entry.items():
        sort, item = make_item(by_slot)
        key = Key(Table.MESSAGES, event_log.partition_of(queue.record, entry_sort), sort)
        writes.append(Put(key, {**item, EXPIRES: expires_s(queue, entry_sort)}))
    return writes


async def _locate(queue: QueueType, stored_ids: Sequence[str]) -> dict[str, tuple[str, int]]:
    """The entry's sort key and the slot, for each message that may have been archived.

    A row's entry is not read, because a fast consumer can be ahead of the sender that writes it.
    """
    places, started_ms = {}, (queue.record.archive.epoch - _EPOCH_MARGIN_S) * 1000
    for stored_id in stored_ids:
        if not entries.is_fifo_id(stored_id):
            if _time_ms((place := entries.position_of(stored_id))[0]) >= started_ms:
                places[stored_id] = place
        elif stored_id not in places and (entry := await Archive(queue).entry_of(stored_id)):
            places |= {entry.stored_id(slot): (entry.key.sort, slot) for slot in entry.slots}
    return {each: places[each] for each in stored_ids if each in places}


async def _new_entries(
    queue: QueueType,
    messages: Sequence[PendingMessage],
    arrivals: Sequence[Sent],
    originals: Mapping[PendingMessage, str],
) -> list[Put]:
    stored_ids = dict(zip(messages, (each.message_id for each in arrivals), strict=True))
    composing: list[Awaitable[list[Put]]] = []
    for indexes in split(arrivals, lambda each: entries.position_of(each.message_id)[0]):
        # These are one row, or consecutive messages of a group, which can have several senders.
        for _, run in groupby((messages[index] for index in indexes), lambda each: each.sender):
            composing += [
                _new_entry(queue, {stored_ids[each]: each for each in batch}, originals)
                for batch in chunks_of_ten(list(run))
            ]
    return [put for puts in await gather_all(composing) for put in puts]


async def _new_entry(
    queue: QueueType, by_id: Mapping[str, PendingMessage], originals: Mapping[PendingMessage, str]
) -> list[Put]:
    """Store the entry's blob if it needs one. Returns its write, and those of any aliases."""
    record, (last_id, last) = queue.record, [*by_id.items()][-1]
    sort = entries.sort_of(last_id)
    # Racing senders of one group make entries with the same key, and must not share a blob.
    body_id, ttl = f"{queue.rng.getrandbits(124):031x}", {EXPIRES: expires_s(queue, sort)}
    due_s = min(_time_ms(sort), queue.clock.now_ms() + MAX_DELAY_S * 1000) // 1000
    contents = await queue.bodies.store(
        entries.body_key(record, sort, body_id),
        [each.content.pack() for each in by_id.values()],
        room_bytes=queue.store.traits.item_bytes,
        # ArchiveSeconds may rise, so the blob gets the longest lifetime. Erasure deletes it sooner.
        expires_s=due_s + LIFETIME_S + MAX_ARCHIVE_S,
    )
    item = {**contents, **_times(queue, sort, last), SENDER: last.sender, **ttl}
    item[entries.QUEUE_EPOCH] = record.epoch
    if BODY_LOCATION in contents:
        item[entries.BODY_ID] = body_id
    aliases = []
    for slot, (stored_id, message) in enumerate(by_id.items()):
        if message in originals:
            item[entries.COPY_OF[slot]] = originals[message]
        if known_as := message.content.system_attributes.get(ID):
            item[entries.KNOWN_AS[slot]] = known_as
            alias = {entries.STORED_ID: stored_id, **ttl}
            aliases.append(Put(entries.alias_key(record, known_as), alias))
    return [Put(entries.entry_key(record, sort), item), *aliases]


def _times(queue: QueueType, sort: str, message: PendingMessage) -> Item:
    """The times of the message's row or batch, worked back from the time in its id."""
    record = queue.record
    archived_ms = sent_ms = start_ms = _time_ms(sort)
    if not record.is_fifo:
        arrived_ms = archived_ms - due_after(0, message.delay_s)
        archived_ms, sent_ms = max(archived_ms, arrived_ms), message.sent_ms or arrived_ms
        if not (message.delay_s and record.max_delay_s > SQS_MAX_DELAY_S):
            start_ms = message.retention_start_ms or sent_ms
    return {
        entries.ARCHIVED: archived_ms,
        SENT: sent_ms,
        RETENTION_START: start_ms,
        entries.EXPIRY: start_ms + record.retention_s * 1000,
    }
