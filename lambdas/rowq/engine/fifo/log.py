"""A group's log: an item for each batch that was sent, in order. An item is never changed."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from hashlib import sha256
from typing import NamedTuple

from rowq.engine.base.clock import Clock, is_future
from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import TryAgain
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.fifo.pointer import Entry, Pointer, first_sequence_after, sent_ms_of
from rowq.engine.model import ids
from rowq.engine.model.lease import Lease
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.timeline.bodies import Bodies, erased_contents, is_in_blob
from rowq.engine.timeline.rows import BODY_LOCATION, SENDER, SENT, Row, companion_key, row_key
from rowq.store import EXPIRES, Delete, Item, Key, Page, Put, Table

_FIRST = "f"
# The head's next sequence number before the item was appended.
_PREVIOUS = "b"
# How many messages had been appended before it.
_ORDINAL = "a"
# The id under which its bodies are stored, if they are not in the item.
_ROW_ID = "i"
# When it was sent, if a clock error has left the group's sequence numbers ahead of the time.
_SENT_AT = "w"

# In the item that says whose a blob is.
_GROUP = "g"
_COUNT = "c"

# Items sort by their last sequence number, in hex, before this.
_END = "g"
_CANCELLED = "x"
MAX_CANCELLED = 2_000
# Where messages have been cancelled, the next live one may be many items on.
ITEMS_PAST_CANCELLED = 32
TRIM_ITEMS = 16
# The most items to read at once. They hold fewer messages than `MAX_CANCELLED`.
MAX_ITEMS = 128
_GROUP_CHANGED = "The group changed while it was being read."


def group_digest(queue: Queue, group_id: str) -> str:
    """Short enough for a message id. Two groups that shared one would only wait for each other."""
    return sha256(f"{queue.prefix}{group_id}".encode()).hexdigest()[: ids.GROUP_DIGITS]


def last_sequence(message: StoredMessage) -> int:
    return int(message.content_row.item[_FIRST]) + len(message.content_row.slots) - 1


class Waiting(NamedTuple):
    messages: list[StoredMessage]
    # The log has no other live messages before this sequence number.
    reached: int
    # Whether the log may go on from there.
    more: bool


class Log:
    def __init__(
        self, store: RetryingStore, bodies: Bodies, clock: Clock, queue: Queue, group: str
    ) -> None:
        self._store = store
        self._bodies = bodies
        self._clock = clock
        self._queue = queue
        self._group = group
        self._partition = f"{queue.prefix}g{group}"

    def key(self, sort: str) -> Key:
        return Key(Table.MESSAGES, self._partition, sort)

    async def compose(self, messages: Sequence[PendingMessage], row_ids: ids.RowIds) -> Item:
        """Store the bodies that do not fit in an item, and return the item, not yet numbered."""
        now_ms = self._clock.now_ms()
        row_id = ids.with_owner_mark(row_ids.new(now_ms, due_ms=now_ms, lane=0))
        expires_s = now_ms // 1000 + LIFETIME_S
        contents = await self._bodies.store(
            row_key(self._queue, row_id),
            [pending.content.pack() for pending in messages],
            room_bytes=self._store.traits.item_bytes,
            expires_s=expires_s,
        )
        return {**contents, _ROW_ID: row_id, SENDER: messages[0].sender, EXPIRES: expires_s}

    def appending(self, item: Item, sequences: range, *, previous: int, ordinal: int) -> Put:
        place = {_FIRST: sequences[0], _PREVIOUS: previous, _ORDINAL: ordinal}
        now_ms, numbered_ms = self._clock.now_ms(), sent_ms_of(sequences[0])
        if is_future(numbered_ms, now_ms):
            # The item must last until the cutoff has passed it, or it would leave a gap.
            place |= {_SENT_AT: now_ms, EXPIRES: numbered_ms // 1000 + LIFETIME_S}
        return Put(self.key(_sort(sequences[-1])), {**item, **place})

    def owning(self, item: Item, sequences: range) -> list[Put]:
        """A blob's name does not say its group, and the erasure job must find its messages."""
        if not is_in_blob(item):
            return []
        owner = {_GROUP: self._group, _FIRST: sequences[0], _COUNT: len(sequences)}
        return [Put(_owner_key(self._queue, item[_ROW_ID]), {**owner, EXPIRES: item[EXPIRES]})]

    def cancelling(self, message: StoredMessage) -> Put:
        mark = self.key(_CANCELLED + _sort(message.sequence))
        return Put(mark, {EXPIRES: message.content_row.item[EXPIRES]})

    async def messages(
        self, pointer: Pointer, after: int
    ) -> AsyncGenerator[tuple[int, StoredMessage | None], None]:
        """The live messages after a sequence number. A number without a message marks progress."""
        cursor, delivered, *_ = pointer.progress
        start = max(after + 1, first_sequence_after(self._queue.retention_cutoff_ms))
        leased = await self.leased(pointer, [each for each in delivered if each.sequence >= start])
        if leased is None:
            raise TryAgain(_GROUP_CHANGED)
        for message in leased:
            yield message.sequence, message
        start, items, more = max(start, cursor), 1, True
        while more:
            waiting, reached, more = await self.waiting(pointer, start, items=items)
            if more and reached == start:
                raise TryAgain(_GROUP_CHANGED)
            for message in waiting:
                yield message.sequence, message
            if more:
                yield reached - 1, None
            start, items = reached, min(MAX_ITEMS, 4 * items)

    async def find(self, pointer: Pointer, sequence: int) -> StoredMessage | None:
        async with aclosing(self.messages(pointer, sequence - 1)) as messages:
            async for position, message in messages:
                if position >= sequence:
                    return message if position == sequence else None
        return None

    async def leased(
        self, pointer: Pointer, entries: Sequence[Entry]
    ) -> list[StoredMessage] | None:
        """None if an item has been trimmed, which shows that the pointer has changed."""
        lasts = list(dict.fromkeys(entry.item for entry in entries))
        items = await gather_all([self._store.get(self.key(_sort(last))) for last in lasts])
        content_rows = {
            last: self._content_row(item) for last, item in zip(lasts, items, strict=True) if item
        }
        if len(content_rows) < len(lasts):
            return None
        messages = [
            self._message(pointer, content_rows[each.item], each.sequence) for each in entries
        ]
        for message, entry in zip(messages, entries, strict=True):
            message.lease, message.due_ms = Lease.decode(entry.lease), entry.until_ms
        return messages

    async def waiting(self, pointer: Pointer, start: int, *, items: int) -> Waiting:
        """The messages from `start` on, as far as that many items hold them."""
        if pointer.progress.cancelled >= start:
            items = max(items, ITEMS_PAST_CANCELLED)
        read = await self._read(start, items)
        content_rows, reached = [], start
        for item in read:
            if not follows_without_gap(item, reached):
                break
            content_rows.append(self._content_row(item))
            reached = item[_FIRST] + len(content_rows[-1].slots)
        cancelled = await self.cancelled(pointer, start, reached)
        messages, follows = [], start
        for content_row in content_rows:
            first = content_row.item[_FIRST]
            if self._has_expired_early(content_row.item):
                continue
            for sequence in range(max(start, first), first + len(content_row.slots)):
                if sequence not in cancelled:
                    messages.append(self._message(pointer, content_row, sequence))
                    messages[-1].follows, follows = follows, sequence + 1
        return Waiting(messages, reached, more=len(read) == items or len(content_rows) < len(read))

    async def first_from(self, sequence: int) -> tuple[int, int] | None:
        """The first sequence number at or after this one, and how many messages precede it."""
        for item in await self._read(sequence, 1):
            first = max(sequence, item[_FIRST])
            return first, item[_ORDINAL] + first - item[_FIRST]
        return None

    async def cancelled(self, pointer: Pointer, start: int, end: int) -> set[int]:
        if pointer.progress.cancelled < start or end <= start:
            return set()
        marks = await self._store.read(
            Table.MESSAGES,
            self._partition,
            after=_CANCELLED + _sort(start - 1),
            before=_CANCELLED + _sort(end),
            limit=MAX_CANCELLED,
        )
        return {int(sort[1:], 16) for sort, _ in marks}

    async def trim(self, before: int) -> bool:
        """Delete some items from before that sequence number. Returns whether more may be left."""
        page = await self._oldest_items(before)
        await gather_all([self._discard(sort, item) for sort, item in page.items])
        return page.resume is not None

    async def trimming(self, before: int) -> list[Delete]:
        """The deletes that `trim` would make of items that hold their own bodies."""
        page = await self._oldest_items(before)
        return [Delete(self.key(sort)) for sort, item in page.items if BODY_LOCATION not in item]

    async def _oldest_items(self, before: int) -> Page:
        return await self._store.range(
            Table.MESSAGES, self._partition, after="", before=_sort(before), limit=TRIM_ITEMS
        )

    async def erase_gaps(self, pointer: Pointer) -> None:
        """Erase the contents of the batches that are gone but lie behind a live message.

        Their items stay, as each item of the log must follow the one before.
        """
        progress, cutoff = pointer.progress, first_sequence_after(self._queue.retention_cutoff_ms)
        start, last = progress.oldest, max(progress.cursor - 1, progress.cancelled, cutoff - 1)
        in_flight = {entry.sequence for entry in progress.delivered}
        while start <= last and (items := await self._read(start, MAX_ITEMS)):
            content_rows = [self._content_row(item) for item in items]
            batches = [
                range(each.item[_FIRST], each.item[_FIRST] + len(each.slots))
                for each in content_rows
            ]
            cancelled = await self.cancelled(pointer, start, batches[-1].stop)
            for item, content_row, batch in zip(items, content_rows, batches, strict=True):
                is_too_old = self._has_expired_early(item)
                waiting = [] if is_too_old else [each for each in batch if each not in cancelled]
                is_live = (
                    not in_flight.isdisjoint(batch) or max(waiting, default=0) >= progress.cursor
                )
                erased = {**item, **erased_contents(content_row)}
                if (batch[-1] < cutoff or not is_live) and erased != item:
                    await self._store.write(Put(self.key(_sort(batch[-1])), erased))
                    await self._bodies.discard(content_row)
            start = batches[-1].stop
            await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.

    async def _discard(self, sort: str, item: Item) -> None:
        await self._store.write(Delete(self.key(sort)))
        await self._bodies.discard(self._content_row(item))
        if is_in_blob(item):
            await self._store.write(Delete(_owner_key(self._queue, item[_ROW_ID])))

    async def _read(self, start: int, limit: int) -> list[Item]:
        items = await self._store.read(
            Table.MESSAGES, self._partition, after=_sort(start - 1), before=_END, limit=limit
        )
        return [item for _, item in items]

    def _has_expired_early(self, item: Item) -> bool:
        """For an item whose sequence numbers are ahead of the time at which it was sent."""
        return _SENT_AT in item and item[_SENT_AT] <= self._queue.retention_cutoff_ms

    def _content_row(self, item: Item) -> Row:
        return Row(row_key(self._queue, item[_ROW_ID]), {**item, SENT: sent_ms_of(item[_FIRST])})

    def _message(self, pointer: Pointer, content_row: Row, sequence: int) -> StoredMessage:
        sent_ms, due_ms = content_row.item.get(_SENT_AT) or sent_ms_of(sequence), 0
        if delay_ms := self._queue.delay_s * 1000:
            now_ms = self._clock.now_ms()
            # If a clock that was ahead has dated it, its delay starts when that is noticed.
            noticed_ms = min(now_ms, pointer.progress.next_sent_ms or now_ms)
            due_ms = (noticed_ms if is_future(sent_ms, now_ms) else sent_ms) + delay_ms
        return StoredMessage(
            ids.fifo_message_id(self._group, sequence),
            pointer,
            content_row,
            slot=sequence - content_row.item[_FIRST],
            sent_ms=sent_ms,
            due_ms=due_ms,
            lease=None,
            sequence=sequence,
        )


async def owner_of(store: RetryingStore, queue: Queue, row_id: str) -> tuple[str, range] | None:
    """The group and the sequence numbers of a blob's messages. None if it was never sent."""
    item = await store.get(_owner_key(queue, row_id))
    return (item[_GROUP], range(item[_FIRST], item[_FIRST] + item[_COUNT])) if item else None


def _owner_key(queue: Queue, row_id: str) -> Key:
    return companion_key(row_key(queue, row_id), "owner")


def follows_without_gap(item: Item, reached: int) -> bool:
    """A range read is not isolated from transactions: it may show a send and not the one before."""
    return bool(item[_PREVIOUS] <= reached)


def _sort(sequence: int) -> str:
    return f"{sequence:014x}"
