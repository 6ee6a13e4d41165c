"""A standard queue: each row of the timeline holds up to ten messages, leased in place."""

from collections.abc import AsyncGenerator, Sequence
from functools import partial

from rowq.engine.archive.writer import archive_sent
from rowq.engine.base.batches import map_groups, split
from rowq.engine.base.clock import due_after
from rowq.engine.base.concurrency import capture_error, gather_all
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
from rowq.engine.core.transaction import Transaction
from rowq.engine.model import ids
from rowq.engine.model.lease import Lease, LeaseState, LeaseTerms, StoredLease
from rowq.engine.model.messages import Sent
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.operations.deduplicate import any_has_id, append_once
from rowq.engine.operations.payload_references import payload_of
from rowq.engine.standard.count import count_messages
from rowq.engine.standard.iterate import iterate_rows
from rowq.engine.standard.new_rows import RowHeading, new_row, split_into_rows, tenants_of
from rowq.engine.timeline import guards
from rowq.engine.timeline.bodies import DROPPING_ERASED, BodyMissing
from rowq.engine.timeline.counts import Counts
from rowq.engine.timeline.rows import BODY_LOCATION, REVISED, UNTIL, Row, row_key
from rowq.engine.timeline.writes import emptying
from rowq.store import AllOf, Condition, ConditionFailed, Delete, Item, Key, Put


class StandardQueue(QueueType):
    ROWS_HIDE_MESSAGES = False

    def parse_row(self, key: Key, item: Item) -> Row:
        return Row(key, item)

    async def send(self, messages: Sequence[PendingMessage]) -> list[Sent]:
        await self.use_new_lanes()
        # On a local store a transaction costs nothing, and saves the archive a second disk sync.
        archives_locally = self.record.archive_s and not self.store.traits.shared
        if archives_locally or any_has_id(messages) or any(map(payload_of, messages)):
            return await self.atomically(partial(append_once, queue=self, messages=messages))
        with self._context.erasure_candidates.writing():
            rows = await split_into_rows(self.record, messages, self._context.tenants)
            return await map_groups(messages, rows, self._send_row)

    async def _send_row(self, messages: Sequence[PendingMessage]) -> list[Sent]:
        context, lane = self._context, 0

        async def attempt() -> str:
            """Each attempt has a new id and picks its lane again."""
            nonlocal lane
            put = await self._new_row(messages)
            lane = ids.lane_of(put.key.sort)
            await context.timeline.add(put.key, put.item)
            return put.key.sort

        row_id = await self.store.retry(attempt, lambda: context.open_more_lanes(self.record, lane))
        await context.lanes.confirm(self.record, lane)
        arrivals = _results(row_id, len(messages))
        await archive_sent(self, messages, arrivals)
        return arrivals

    async def append(
        self, transaction: Transaction, messages: Sequence[PendingMessage]
    ) -> list[Sent]:
        async def append_row(in_row: Sequence[PendingMessage]) -> list[Sent]:
            put = await self._new_row(in_row)
            transaction.write_counted(put, None)
            transaction.require_open_lane(self.record, ids.lane_of(put.key.sort))
            return _results(put.key.sort, len(in_row))

        rows = await split_into_rows(self.record, messages, self._context.tenants)
        return await map_groups(messages, rows, append_row)

    async def _new_row(self, messages: Sequence[PendingMessage]) -> Put:
        now_ms = self.clock.now_ms()
        key_for = partial(self._new_key, messages, now_ms)
        return await new_row(self.record, messages, now_ms, key_for, self._context.bodies)

    def _new_key(self, messages: Sequence[PendingMessage], now_ms: int, due_ms: int) -> Key:
        context, level = self._context, RowHeading.of(self.record, messages[0]).level
        if self.record.has_tenants:
            lane = context.tenants.pick(self.record, level, tenants_of(messages))
        else:
            lane = context.lanes.pick(self.record, level=level)
        return row_key(self.record, context.ids.new(now_ms, due_ms=due_ms, lane=lane))

    async def lease(
        self, rows: RowSlots, request: ReceiveRequest, budget: ResponseBudget
    ) -> Sequence[Attempt]:
        leasing = [self._lease_row(row, slots, request) for row, slots in rows]
        return await gather_all([capture_error(each) for each in leasing])

    async def _lease_row(self, row: Row, slots: Sequence[int], request: ReceiveRequest) -> Attempt:
        terms = self.lease_terms(request)
        return await self._write_leases(row, next_leases(row, slots, terms), terms.now_ms)

    async def _write_leases(self, row: Row, wanted: dict[int, LeaseState], now_ms: int) -> Attempt:
        timeline, slots = self._context.timeline, list(wanted)
        leasing = timeline.lease(row, wanted, now_ms)
        reading = capture_error(self._context.bodies.fetch(row, slots))
        if BODY_LOCATION in row.item:
            after, contents = await self.store.with_read(leasing, reading)
        else:
            contents, after = await reading, await leasing
        won = [slot for slot in slots if after and after.lease(slot) == wanted[slot].lease]
        if after is None or not won:
            return None
        if isinstance(contents, BodyMissing) and not await timeline.find(after.key):
            return None  # The lease was so short that another receiver has deleted the message.
        if isinstance(contents, BodyMissing) and await self.was_purged_or_deleted():
            return None
        if isinstance(contents, BodyMissing) and self._context.drops_erased:
            await self.remove_expired(after)
            self._context.errors.report(self.name, DROPPING_ERASED, contents)
            return Outcome.CLEARED
        if isinstance(contents, Exception):
            raise contents
        return LeasedRow(after, [(_message_in(after, slot), contents[slot]) for slot in won])

    def receipt_handle(self, row: Row, message: StoredMessage) -> ReceiptHandle:
        slots, lease = "".join(map(str, row.slots)), row.lease(message.slot) or ""
        return ReceiptHandle(self.record.epoch, row.key.sort, message.slot, slots, lease)

    def stored_id_in(self, handle: ReceiptHandle) -> str:
        return ids.message_id(handle.sort[-ids.ROW_ID_DIGITS :], handle.position)

    async def read_leases(self, handles: Sequence[ReceiptHandle]) -> list[StoredLease | None]:
        row = await self._context.timeline.find(self._key_in(handles[0]))
        if row is None or not self._is_retained(row):
            return [None] * len(handles)
        return [row.stored_lease(handle.position) for handle in handles]

    async def delete(
        self, handles: Sequence[ReceiptHandle], *, latest_lease_only: bool
    ) -> Sequence[bool]:
        timeline, key = self._context.timeline, self._key_in(handles[0])
        remaining, superseded = list(handles), set()
        # Each failed condition rules out at least one handle, so this loop ends.
        while remaining:
            slots = {handle.position for handle in remaining}
            when: Condition = guards.row_is_here()
            if latest_lease_only:
                when = AllOf(
                    [guards.lease_is_held(each.position, each.lease) for each in remaining]
                )
            try:
                # A row never gains messages, so the handle lists all that it can still hold.
                if slots.issuperset(map(int, remaining[0].row_slots_or_group)):
                    await timeline.remove(key, when)
                else:
                    await timeline.remove_slots(key, slots, when)
                break
            except ConditionFailed as failure:
                row = Row(key, failure.item or {})
                stale = {each for each in remaining if row.lease(each.position) != each.lease}
                superseded |= {each for each in stale if each.position in row.slots}
                remaining = [each for each in remaining if each not in stale]
        return [handle not in superseded for handle in handles]

    async def change_visibility(
        self, changes: Sequence[tuple[ReceiptHandle, LeaseState]]
    ) -> Sequence[bool]:
        wanted = {(handle.position, handle.lease): state for handle, state in changes}
        row = await self._context.timeline.change_visibility(self._key_in(changes[0][0]), wanted)
        if row is None or not self._is_retained(row):
            return [False] * len(changes)
        return [row.lease(handle.position) == state.lease for handle, state in changes]

    async def remove(
        self, transaction: Transaction, messages: Sequence[StoredMessage], *, ends_turn: bool
    ) -> None:
        for indexes in split(messages, lambda each: each.row.key):
            row = messages[indexes[0]].row
            slots = {messages[index].slot: messages[index].row for index in indexes}
            unchanged = AllOf([_slot_is_as_read(read, slot) for slot, read in slots.items()])
            if slots.keys() >= set(row.slots):
                transaction.write_counted(Delete(row.key, unchanged), row.item)
                transaction.clean_up_after_commit(
                    self.record, partial(self._context.timeline.discard, row)
                )
            else:
                transaction.write_counted(emptying(row.key, slots, unchanged), row.item)

    async def find(self, stored_id: str) -> StoredMessage | None:
        row_id, slot = ids.row_and_slot(stored_id)
        return self._message_at(await self._find_row(row_id), slot)

    async def find_by_handle(self, handle: ReceiptHandle) -> StoredMessage | None:
        row = await self._context.timeline.find(self._key_in(handle))
        return self._message_at(row, handle.position)

    async def _find_row(self, row_id: str) -> Row | None:
        return await self._context.timeline.find(row_key(self.record, row_id))

    def _key_in(self, handle: ReceiptHandle) -> Key:
        return row_key(self.record, handle.sort, handle.group_lane)

    def _message_at(self, row: Row | None, slot: int) -> StoredMessage | None:
        return (
            _message_in(row, slot) if row and slot in row.slots and self._is_retained(row) else None
        )

    async def lane_of(self, message_id: str) -> int:
        return ids.lane_of(ids.row_and_slot(message_id)[0])

    async def messages_in(
        self, row: Row, after: int
    ) -> AsyncGenerator[tuple[int, StoredMessage | None], None]:
        for slot in row.slots if self._is_retained(row) else ():
            if slot > after:
                yield slot, _message_in(row, slot)

    def iterate(self, start: Cursor | None, *, after: str = "", before: str = "~") -> Entries:
        return iterate_rows(self, start, after, before)

    async def count(self) -> Counts:
        return await count_messages(self._context.counts, self.record, self.clock)

    async def park(self, row: Row) -> Row:
        return await self._context.timeline.move(row, before_ms=row.last_parking_ms())

    async def remove_expired(self, row: Row) -> None:
        await self._context.timeline.remove(row.key, guards.row_is_here())

    async def needs_body(self, row_id: str) -> bool:
        row = await self._find_row(row_id)
        if row and row.is_expired(self.record.retention_cutoff_ms, self.clock.now_ms()):
            await self.remove_expired(row)
            return False
        return row is not None

    async def correct_date(self, row: Row) -> None:
        if row.retention_start_ms > (await self._context.queues.get(self.name)).corrected_until_ms:
            await self._context.lifecycle.record_date_correction(self.name, row.retention_start_ms)
        now_ms = self.clock.now_ms()
        times = row.corrected_times(now_ms)
        lease_ends = {UNTIL[slot]: time_ms for slot, time_ms in times.items() if row.lease(slot)}
        lease_ends |= {REVISED[slot]: now_ms for slot in times if row.lease(slot)}
        due_ms = min(times.values())
        # A clock that was behind may have put the row before the cutoff, where no receiver reads.
        if due_ms <= self.record.retention_cutoff_ms:
            due_ms = due_after(now_ms, 0)
        await self._redate(row, lease_ends, due_ms)

    async def _redate(self, row: Row, assign: Item, due_ms: int) -> None:
        await self._context.timeline.move(row, assign, due_ms)

    def _is_retained(self, row: Row) -> bool:
        return row.retention_start_ms > self.record.retention_cutoff_ms


def next_leases(row: Row, slots: Sequence[int], terms: LeaseTerms) -> dict[int, LeaseState]:
    leases = {}
    for slot in slots:
        lease, until_ms = terms.grant(Lease.decode(last) if (last := row.lease(slot)) else None)
        leases[slot] = LeaseState(lease.encode(), until_ms)
    return leases


def _results(row_id: str, messages: int) -> list[Sent]:
    return [Sent(ids.message_id(row_id, slot)) for slot in range(messages)]


def _message_in(row: Row, slot: int) -> StoredMessage:
    lease = Lease.decode(text) if (text := row.lease(slot)) else None
    stored_id = ids.message_id(row.identity, slot)
    return StoredMessage(stored_id, row, row, slot, row.sent_ms, row.until_ms(slot), lease)


def _slot_is_as_read(row: Row, slot: int) -> Condition:
    if lease := row.lease(slot):
        return AllOf(
            [
                guards.no_lease_since(slot, lease),
                guards.lease_ends_as_read(slot, row.until_ms(slot)),
            ]
        )
    return AllOf([guards.slot_is_filled(slot), guards.slot_was_never_leased(slot)])
