"""A FIFO queue: each group's messages are in its log, and are leased through its pointer."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial
from itertools import dropwhile, groupby, takewhile

from rowq.engine.base.batches import chunks_of_ten, map_groups, split
from rowq.engine.base.concurrency import capture_error, doubling_chunks, gather_all
from rowq.engine.base.errors import TryAgain
from rowq.engine.core.iteration import Cursor, Entries
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.receive_request import (
    Attempt,
    LeasedRow,
    Outcome,
    ReceiveRequest,
    ResponseBudget,
    RowSlots,
)
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import MAX_ATTEMPTS, Transaction
from rowq.engine.fifo.count import FifoCount
from rowq.engine.fifo.group import Group
from rowq.engine.fifo.group_writes import GroupIntent
from rowq.engine.fifo.iterate import GroupIterator
from rowq.engine.fifo.log import MAX_ITEMS, group_digest, last_sequence, owner_of
from rowq.engine.fifo.pointer import (
    Entry,
    Pointer,
    Progress,
    as_pointer,
    first_sequence_after,
    sent_ms_of,
)
from rowq.engine.model import ids
from rowq.engine.model.group_limits import GroupLimits
from rowq.engine.model.lease import LeaseState, StoredLease
from rowq.engine.model.messages import Sent
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.operations.deduplicate import append_once
from rowq.engine.timeline import guards
from rowq.engine.timeline.bodies import DROPPING_ERASED, BodyMissing
from rowq.engine.timeline.counts import Counts
from rowq.engine.timeline.rows import Row
from rowq.store import ConditionFailed, Delete, Item, Key


class FifoQueue(QueueType):
    ROWS_HIDE_MESSAGES = True

    def parse_row(self, key: Key, item: Item) -> Row:
        return Pointer(self.record, key, item)

    def group(self, name: str, transaction: Transaction | None = None) -> Group:
        """The changes to a group that belongs to a transaction are written when that commits."""
        make = partial(Group, self._context, self.record, name)
        return transaction.draft(self.record.prefix + name, make) if transaction else make()

    async def send(self, messages: Sequence[PendingMessage]) -> list[Sent]:
        def send_to_group(in_group: Sequence[PendingMessage]) -> Awaitable[list[Sent]]:
            return self.atomically(partial(append_once, queue=self, messages=in_group))

        await self.use_new_lanes()
        return await map_groups(
            messages, split(messages, lambda each: each.group_id), send_to_group
        )

    async def append(
        self, transaction: Transaction, messages: Sequence[PendingMessage]
    ) -> list[Sent]:
        async def append_to_group(in_group: Sequence[PendingMessage]) -> list[Sent]:
            group = self.group(group_digest(self.record, in_group[0].group_id), transaction)
            compose = partial(group.log.compose, row_ids=self._context.ids)
            by_sender = [list(run) for _, run in groupby(in_group, lambda each: each.sender)]
            # Bodies are stored before the head is read, to keep the race for the head short.
            items = [
                (await transaction.once(tuple(batch), partial(compose, batch)), len(batch))
                for run in by_sender
                for batch in chunks_of_ten(run)
            ]
            sequences = await group.append(transaction, in_group[0].group_id, items)
            return [Sent(ids.fifo_message_id(group.name, each), str(each)) for each in sequences]

        return await map_groups(
            messages, split(messages, lambda each: each.group_id), append_to_group
        )

    async def lease(
        self, rows: RowSlots, request: ReceiveRequest, budget: ResponseBudget
    ) -> Sequence[Attempt]:
        """Take all that one group has, and then the next group's, until the response is full."""
        budget, attempts = replace(budget), list[Attempt]()
        for pointers in doubling_chunks([as_pointer(row) for row, _ in rows]):
            reads = [
                self.group(each.group).deliverable(each, request.dead_letter_rule, budget.messages)
                for each in pointers
            ]
            leasing: list[Awaitable[Attempt]] = []
            for pointer, messages in zip(
                pointers, await gather_all([*map(capture_error, reads)]), strict=True
            ):
                if isinstance(messages, Exception):
                    attempts.append(messages)
                elif not messages:
                    leasing.append(self.remove_expired(pointer))
                elif fitting := list(
                    takewhile(lambda each: budget.take(each.size_bytes), messages)
                ):
                    leasing.append(self._lease_messages(pointer, fitting, request))
            attempts += await gather_all([*map(capture_error, leasing)])
            if budget.messages == 0:
                break
        return attempts

    async def _lease_messages(
        self, pointer: Pointer, messages: list[StoredMessage], request: ReceiveRequest
    ) -> Attempt:
        terms = self.lease_terms(request)
        for each in messages:
            each.lease, each.due_ms = terms.grant(each.lease)
        entries = tuple(
            Entry(each.sequence, last_sequence(each), _lease_of(each), each.due_ms)
            for each in messages
        )

        def has_these_first(current: Pointer | None) -> bool:
            return current is not None and current.progress.delivered[: len(entries)] == entries

        after, contents = await self.store.with_read(
            self._write_leases(pointer, entries),
            capture_error(
                self._context.bodies.fetch_all([(each.content_row, each.slot) for each in messages])
            ),
        )
        if after is None or not has_these_first(after):
            return None
        if isinstance(contents, BodyMissing) and not has_these_first(
            await self.group(pointer.group).read_pointer()
        ):
            return None  # The lease was so short that another receiver has taken the messages.
        if isinstance(contents, BodyMissing) and await self.was_purged_or_deleted():
            return None
        if isinstance(contents, BodyMissing) and self._context.drops_erased:
            for each in messages:
                reading = self._context.bodies.fetch(each.content_row, [each.slot])
                if isinstance(await capture_error(reading), BodyMissing):
                    await self.delete([self.receipt_handle(after, each)], latest_lease_only=True)
            self._context.errors.report(self.name, DROPPING_ERASED, contents)
            return Outcome.CLEARED
        if isinstance(contents, Exception):
            raise contents
        return LeasedRow(after, list(zip(messages, contents, strict=True)))

    async def _write_leases(self, pointer: Pointer, entries: Sequence[Entry]) -> Pointer | None:
        """Returns the pointer as it then is. It has the leases even if a response was lost."""
        transaction, (cursor, delivered, *_) = Transaction(self._context), pointer.progress
        group = self.group(pointer.group, transaction).start_from(pointer)
        limits = GroupLimits.of(self.record, pointer.progress.override)
        group.set_progress(
            cursor=max(cursor, entries[-1].sequence + 1),
            delivered=(*entries, *delivered[len(entries) :]),
            bucket=limits.take(pointer.progress.bucket, self.clock.now_ms(), len(entries)),
        )
        # Otherwise a group whose first message keeps coming back would stay ahead of all others.
        group.intent.requeue = bool(delivered)
        try:
            await transaction.commit(repeatable=True)
        except ConditionFailed as lost:
            if lost.item and transaction.write_count == 1:
                return Pointer(self.record, pointer.key, lost.item)
            return await self.group(pointer.group).read_pointer()
        return group.pointer

    def receipt_handle(self, row: Row, message: StoredMessage) -> ReceiptHandle:
        return ReceiptHandle(
            self.record.epoch, row.key.sort, message.sequence, row.identity, _lease_of(message)
        )

    def stored_id_in(self, handle: ReceiptHandle) -> str:
        return ids.fifo_message_id(handle.row_slots_or_group, handle.position)

    async def read_leases(self, handles: Sequence[ReceiptHandle]) -> list[StoredLease | None]:
        group = self.group(handles[0].row_slots_or_group)
        pointer = await group.pointer_at(handles[0].sort) or await group.read_pointer()
        entries = pointer.progress.delivered if pointer else ()
        leases = {
            each.sequence: StoredLease(each.lease, each.until_ms if each.revised_ms else None)
            for each in entries
            if self._is_retained(each.sequence)
        }
        return [leases.get(handle.position) for handle in handles]

    async def delete(
        self, handles: Sequence[ReceiptHandle], *, latest_lease_only: bool
    ) -> Sequence[bool]:
        async def build(transaction: Transaction) -> list[bool]:
            group, entries = await self._read_leases(transaction, handles[0])
            now_ms = self.clock.now_ms()

            def is_valid(handle: ReceiptHandle) -> bool:
                entry = entries.get(handle.position)
                if entry is None or not self._is_retained(entry.sequence):
                    return True
                return entry.lease == handle.lease and (
                    latest_lease_only or not entry.has_lapsed(now_ms)
                )

            group.delete_leased({handle.position for handle in handles if is_valid(handle)})
            if entries:
                await group.end_turn()
                await group.trim_log_in(transaction)
            return [is_valid(handle) for handle in handles]

        return await self.atomically(build, repeatable=True)

    async def change_visibility(
        self, changes: Sequence[tuple[ReceiptHandle, LeaseState]]
    ) -> Sequence[bool]:
        async def build(transaction: Transaction) -> list[bool]:
            group, entries = await self._read_leases(transaction, changes[0][0])
            held, now_ms = [], self.clock.now_ms()
            for handle, (lease, until_ms) in changes:
                entry = entries.get(handle.position) if self._is_retained(handle.position) else None
                held.append(entry is not None and entry.lease in (handle.lease, lease))
                if entry and held[-1]:
                    entries[entry.sequence] = entry._replace(
                        lease=lease, until_ms=until_ms, revised_ms=now_ms
                    )
            group.set_progress(delivered=tuple(entries.values()))
            return held

        return await self.atomically(build, repeatable=True)

    async def _read_leases(
        self, transaction: Transaction, handle: ReceiptHandle
    ) -> tuple[Group, dict[int, Entry]]:
        group = self.group(handle.row_slots_or_group, transaction)
        await group.read_pointer(handle.sort)
        return group, {entry.sequence: entry for entry in group.progress.delivered}

    async def remove(
        self, transaction: Transaction, messages: Sequence[StoredMessage], *, ends_turn: bool
    ) -> None:
        for indexes in split(messages, lambda each: each.row.identity):
            in_group = sorted(
                (messages[index] for index in indexes), key=lambda each: each.sequence
            )
            pointer = as_pointer(in_group[0].row)
            # The commit depends on one reading of the pointer, so all must have been found by it.
            if any(
                (each.row.key, each.row.item) != (pointer.key, pointer.item) for each in in_group
            ):
                raise ConditionFailed(None)
            group = self.group(pointer.group, transaction).start_from(pointer)
            await group.read_head()
            await group.remove(transaction, in_group)
            if ends_turn:
                await group.end_turn()

    async def find(self, stored_id: str) -> StoredMessage | None:
        return await self._find_at(*ids.group_and_sequence(stored_id))

    async def find_by_handle(self, handle: ReceiptHandle) -> StoredMessage | None:
        return await self._find_at(handle.row_slots_or_group, handle.position, handle.sort)

    async def _find_at(
        self, group: str, sequence: int, hint: str | None = None
    ) -> StoredMessage | None:
        for _ in range(MAX_ATTEMPTS):
            if (pointer := await self.group(group).read_pointer(hint)) is None:
                return None
            with suppress(TryAgain):  # A consumer has trimmed the log since the pointer was read.
                return await self.group(group).log.find(pointer, sequence)
        raise TryAgain("The group kept changing while it was being read.")

    async def lane_of(self, message_id: str) -> int:
        head = await self.group(ids.group_and_sequence(message_id)[0]).read_head()
        return ids.lane_of(head.pointer) if head.pointer else 0

    def messages_in(
        self, row: Row, after: int
    ) -> AsyncGenerator[tuple[int, StoredMessage | None], None]:
        return self.group(row.identity).log.messages(as_pointer(row), after)

    def iterate(self, start: Cursor | None, *, after: str = "", before: str = "~") -> Entries:
        return GroupIterator(self, self.group, self._context.group_listings).entries(start)

    async def count(self) -> Counts:
        return await self._counter().count()

    async def count_group(self, pointer: Pointer) -> Counts:
        return await self._counter().count_one(pointer)

    def _counter(self) -> FifoCount:
        return FifoCount(self._context.counts, self.record, self.clock, self.group)

    async def park(self, row: Row) -> Row:
        pointer = as_pointer(row)
        return await self._requeue(pointer, pointer.progress, row.last_parking_ms()) or row

    async def correct_date(self, row: Row) -> None:
        pointer = as_pointer(row)
        await self._requeue(pointer, pointer.progress.corrected(self.clock.now_ms()))

    async def _requeue(
        self, pointer: Pointer, progress: Progress, before_ms: int | None = None
    ) -> Pointer | None:
        transaction = Transaction(self._context)
        group = self.group(pointer.group, transaction).start_from(pointer)
        group.intent = GroupIntent(progress, requeue=True)
        await transaction.commit(before_ms=before_ms)
        return group.pointer

    async def remove_expired(self, row: Row) -> Outcome | None:
        """Bring a pointer to its group's next live message, or remove it if there is none."""
        pointer, now_ms = as_pointer(row), self.clock.now_ms()
        transaction = Transaction(self._context)
        group = self.group(pointer.group, transaction)

        def is_gone(entry: Entry) -> bool:
            return not self._is_retained(entry.sequence) and entry.until_ms <= now_ms

        if (await group.read_head()).pointer != pointer.key.sort:
            # Either the pointer has moved and the condition will fail, or TTL has taken its head.
            transaction.write_counted(
                Delete(pointer.key, guards.row_is_unchanged(pointer)), pointer.item
            )
        else:
            group.start_from(pointer).set_progress(
                delivered=tuple(dropwhile(is_gone, pointer.progress.delivered))
            )
            items = 1
            while not group.progress.delivered and await group.advance_cursor(items=items):
                items = MAX_ITEMS
                await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.
        try:
            await transaction.commit(repeatable=True)
        except ConditionFailed:
            return None
        return Outcome.CLEARED if transaction.write_count else None

    async def needs_body(self, row_id: str) -> bool:
        if not ids.has_owner_mark(row_id):  # Release 0.1.0 stored it, and left no way to tell.
            return True
        if (owner := await owner_of(self.store, self.record, row_id)) is None:
            return False
        if await self._holds_any(*owner):
            return True
        unexpiring = FifoQueue(self._context, replace(self.record, read_ms=0, expired_ms=0))
        if not await unexpiring._holds_any(*owner):
            return False
        if pointer := await self.group(owner[0]).read_pointer():
            await self.remove_expired(pointer)
        return await unexpiring._holds_any(*owner)

    async def _holds_any(self, group: str, batch: range) -> bool:
        if pointer := await self.group(group).read_pointer():
            async with aclosing(self.messages_in(pointer, batch[0] - 1)) as messages:
                async for sequence, message in messages:
                    if message or sequence >= batch[-1]:
                        return message is not None and sequence in batch
        return False

    async def hides_message(self, row: Row, exhausted: Sequence[int]) -> bool:
        cursor, delivered, *_ = as_pointer(row).progress
        if any(
            self._is_retained(each.sequence) and each.sequence not in exhausted
            for each in delivered
        ):
            return True
        first_retained = first_sequence_after(self.record.retention_cutoff_ms)
        return (await self.group(row.identity).read_head()).next > max(cursor, first_retained)

    def _is_retained(self, sequence: int) -> bool:
        return sent_ms_of(sequence) > self.record.retention_cutoff_ms


def _lease_of(message: StoredMessage) -> str:
    return message.lease.encode() if message.lease else ""
