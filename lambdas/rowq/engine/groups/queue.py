"""A standard queue with limits for each group.

Each group has a lane of its own, which holds ordinary rows. A receiver reads that lane only when
the group's pointer, on the queue's open lanes, says that the group can deliver. Messages with no
group are stored on the open lanes themselves, and no group's limit applies to them.
"""

from collections.abc import AsyncGenerator, Awaitable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from rowq.engine.base.batches import map_groups, split
from rowq.engine.base.clock import due_after
from rowq.engine.base.concurrency import capture_error, gather_all, gather_pair
from rowq.engine.core.context import EngineContext
from rowq.engine.core.iteration import Cursor, Entries
from rowq.engine.core.receive_request import (
    Attempt,
    DeadLetterRule,
    Outcome,
    ReceiveRequest,
    ResponseBudget,
    RowSlots,
)
from rowq.engine.core.stored_message import PendingMessage, StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.groups.cleanup import clear_front, park_together
from rowq.engine.groups.count import count_group, count_with_groups
from rowq.engine.groups.front import Front
from rowq.engine.groups.group import Group, lanes_holding
from rowq.engine.groups.head import permit_name
from rowq.engine.groups.iterate import group_lanes, iterate_with_groups
from rowq.engine.groups.lease_changes import change_leases_in, move_row, permit_of
from rowq.engine.groups.pointer import FIRST_GROUP_LANE, GroupPointer, is_pointer
from rowq.engine.groups.turn import Turn
from rowq.engine.model import ids
from rowq.engine.model.group_limits import group_number
from rowq.engine.model.lease import LeaseState, LeaseTerms, StoredLease
from rowq.engine.model.messages import Sent
from rowq.engine.model.queue import Queue
from rowq.engine.model.rate_limit import Bucket
from rowq.engine.model.receipt_handle import ReceiptHandle
from rowq.engine.operations.deduplicate import append_once
from rowq.engine.queues.cleanup_requests import Need
from rowq.engine.standard.new_rows import split_into_rows
from rowq.engine.standard.queue import StandardQueue
from rowq.engine.timeline.bodies import size_bytes
from rowq.engine.timeline.counts import Counts
from rowq.engine.timeline.rows import SENT, Row, due_ms_of, lane_in, row_key
from rowq.store import Item, Key

# How many steps the background job takes for a group before it goes on to the next.
JOB_STEPS = 64
_NO_DEAD_LETTERS = DeadLetterRule(None, set())


class GroupedQueue(StandardQueue):
    ROWS_HIDE_MESSAGES = True

    def __init__(self, context: EngineContext, record: Queue) -> None:
        super().__init__(context, record)
        # Each group gets one turn in a poll. A second turn could return the same message again.
        self._served: set[int] = set()
        self._lost_turns = count()

    def parse_row(self, key: Key, item: Item) -> Row:
        return GroupPointer(self.record, key, item) if is_pointer(item) else Row(key, item)

    def group(self, lane: int) -> Group:
        return Group(self._context, self.record, lane - FIRST_GROUP_LANE)

    async def send(self, messages: Sequence[PendingMessage]) -> list[Sent]:
        send_to_open_lanes = super().send

        def send_together(some: Sequence[PendingMessage]) -> Awaitable[list[Sent]]:
            if not self._lane_for(some[0]):
                return send_to_open_lanes(some)
            return self.atomically(partial(append_once, queue=self, messages=some))

        await self.use_new_lanes()
        return await map_groups(messages, split(messages, self._lane_for), send_together)

    async def append(
        self, transaction: Transaction, messages: Sequence[PendingMessage]
    ) -> list[Sent]:
        append_to_open_lanes = super().append

        def append_together(some: Sequence[PendingMessage]) -> Awaitable[list[Sent]]:
            if lane := self._lane_for(some[0]):
                return self._append_to_group(transaction, lane, some)
            return append_to_open_lanes(transaction, some)

        return await map_groups(messages, split(messages, self._lane_for), append_together)

    def _lane_for(self, message: PendingMessage) -> int:
        """The lane of its group, or 0 if no group's limits apply to it."""
        is_limited = message.group_id and self.record.has_group_limits
        return FIRST_GROUP_LANE + group_number(message.group_id) if is_limited else 0

    def _new_key(self, messages: Sequence[PendingMessage], now_ms: int, due_ms: int) -> Key:
        if not (lane := self._lane_for(messages[0])):
            return super()._new_key(messages, now_ms, due_ms)
        serial = self._context.ids.next_serial(now_ms)
        row_id = ids.grouped_row_id(due_ms, lane - FIRST_GROUP_LANE, serial)
        return row_key(self.record, row_id, lane)

    async def _append_to_group(
        self, transaction: Transaction, lane: int, messages: Sequence[PendingMessage]
    ) -> list[Sent]:
        group = transaction.draft(f"{self.record.prefix}{lane}", partial(self.group, lane))

        async def append_row(in_row: Sequence[PendingMessage]) -> list[Sent]:
            # Bodies are stored before the head is read, to keep the race for the head short.
            put = await transaction.once(tuple(in_row), partial(self._new_row, in_row))
            transaction.write_counted(put, None)
            due_times.append(due_ms_of(put.key))
            return [Sent(ids.message_id(put.key.sort, slot)) for slot in range(len(in_row))]

        due_times: list[int] = []
        rows = await split_into_rows(self.record, messages, self._context.tenants)
        sent = await map_groups(messages, rows, append_row)
        await group.read()
        group.head = replace(group.head.ready_by(min(due_times)), group_id=messages[0].group_id)
        group.count(len(messages))
        return sent

    async def lease(
        self, rows: RowSlots, request: ReceiveRequest, budget: ResponseBudget
    ) -> Sequence[Attempt]:
        """Each group delivers all that its limits allow, until the response is full."""
        pointers = {row.number: row for row, _ in rows[::-1] if isinstance(row, GroupPointer)}
        ungrouped = [(row, slots) for row, slots in rows if not isinstance(row, GroupPointer)]
        left, rule = replace(budget), request.dead_letter_rule
        for row, slots in ungrouped:
            for slot in slots:
                left.take(size_bytes(row, slot))
        due = [each for each in reversed(pointers.values()) if each.number not in self._served]
        reads = [self._turn(each, left.messages, rule) for each in due]
        turns = await gather_all([*map(capture_error, reads)])
        terms = self.lease_terms(request)
        taking = [
            capture_error(self._take_turn(turn, terms, rule))
            for turn in turns
            if isinstance(turn, Turn) and left.messages and turn.choose(left)
        ]
        attempts, taken = await gather_pair(
            super().lease(ungrouped, request, budget), gather_all(taking)
        )
        failures = [each for each in [*turns, *taken] if isinstance(each, Exception)]
        leased = [each for some in taken if not isinstance(some, Exception) for each in some]
        return [*attempts, *leased, *failures]

    def _turn(self, pointer: GroupPointer, wanted: int, rule: DeadLetterRule) -> Awaitable[Turn]:
        group = self.group(FIRST_GROUP_LANE + pointer.number)
        return Turn(self, pointer, group).read(wanted, rule.max_receives_for)

    async def _take_turn(
        self, turn: Turn, terms: LeaseTerms, rule: DeadLetterRule
    ) -> Sequence[Attempt]:
        group, bucket = turn.group, turn.group.head.bucket
        if not await turn.take(terms):
            # The receivers of one busy group would otherwise keep losing to each other.
            if (lost := next(self._lost_turns)) and self.store.traits.shared:
                await self.store.pause(lost)
            return [None]
        if turn.front.misdated:  # More such rows may lie further along the lane.
            await self._context.cleanup_requests.add(self.name, Need.CORRECT_DATES)
        replacing = group.replace_pointer(turn.pointer.key.sort)
        if not turn.leases:
            await replacing
            return [Outcome.CLEARED if await clear_front(self, turn.front, rule) else None]
        attempts, _ = await gather_pair(
            gather_all([capture_error(self._lease(turn, *each, terms)) for each in turn.leases]),
            self.best_effort("move a group's pointer", replacing),
        )
        unused = turn.unused_permits(attempts)
        if len(unused) < len(turn.permits):
            self._served.add(group.number)
        if unused:
            refund = (group.head.bucket, bucket) if len(unused) == len(turn.permits) else None
            await self.best_effort(
                "give back a permit", self._return_unused(group.lane, unused, refund)
            )
        await clear_front(self, turn.front, rule)
        return attempts

    async def _lease(
        self, turn: Turn, row: Row, leases: dict[int, LeaseState], terms: LeaseTerms
    ) -> Attempt:
        """The permits hide these messages from other receivers, so a changed row is tried again."""
        attempt = await self._write_leases(row, leases, terms.now_ms)
        if attempt is None and (changed := await self._context.timeline.find(row.key)):
            now_ms = self.clock.now_ms()
            if leases := turn.leases_still_possible(changed, leases, terms, now_ms):
                return await self._write_leases(changed, leases, now_ms)
        return attempt

    async def _return_unused(
        self, lane: int, permits: Collection[str], refund: tuple[Bucket, Bucket] | None
    ) -> None:
        """Return the permits and tokens of messages that were gone before they could be leased."""

        async def build(transaction: Transaction) -> None:
            group = await self.group(lane).read()
            head = group.head.without_permits(permits)
            if refund and head.bucket == refund[0]:
                head = replace(head, bucket=refund[1])
            group.head = head.ready_by(due_after(self.clock.now_ms(), 0))
            group.save(transaction)

        await self.atomically(build, repeatable=True)

    def receipt_handle(self, row: Row, message: StoredMessage) -> ReceiptHandle:
        return replace(super().receipt_handle(row, message), group_lane=_group_lane_of(row))

    def split_handles(self, handles: Sequence[ReceiptHandle]) -> list[list[int]]:
        return split(handles, lambda each: (each.epoch, each.group_lane or each.sort))

    async def read_leases(self, handles: Sequence[ReceiptHandle]) -> list[StoredLease | None]:
        return await map_groups(handles, _by_row(handles), super().read_leases)

    async def delete(
        self, handles: Sequence[ReceiptHandle], *, latest_lease_only: bool
    ) -> Sequence[bool]:
        delete = partial(super().delete, latest_lease_only=latest_lease_only)
        deleted = await map_groups(handles, _by_row(handles), delete)
        if lane := handles[0].group_lane:
            await self._release(lane, [*map(permit_of, handles)], removed=sum(deleted))
            self.notify_long_polls()
        return deleted

    async def remove(
        self, transaction: Transaction, messages: Sequence[StoredMessage], *, ends_turn: bool
    ) -> None:
        await super().remove(transaction, messages, ends_turn=ends_turn)
        for indexes in split(messages, lambda each: _group_lane_of(each.row)):
            some = [messages[index] for index in indexes]
            if lane := _group_lane_of(some[0].row):
                permits = [permit_name(m.row.identity, m.slot, m.lease) for m in some if m.lease]
                release = partial(self._release, lane, permits, removed=len(some))
                transaction.clean_up_after_commit(self.record, release, "give back a permit")

    async def _release(self, lane: int, permits: Collection[str], *, removed: int) -> None:
        """Update a group's head after messages have left: its permits, count and due time."""

        async def build(transaction: Transaction) -> None:
            group = await self.group(lane).read()
            group.head = head = group.head.without_permits(permits)
            group.count(-removed)
            may_be_empty = head.ready_ms > self.clock.now_ms() or group.head.messages <= 0
            if may_be_empty and head.pointer and not head.permits:
                front = await Front(self, group).read(0)
                group.head = replace(group.head, ready_ms=front.ready_ms({}))
            group.release(transaction, permits)

        await self.atomically(build, repeatable=True)

    async def change_visibility(
        self, changes: Sequence[tuple[ReceiptHandle, LeaseState]]
    ) -> Sequence[bool]:
        if not (lane := changes[0][0].group_lane):
            return await super().change_visibility(changes)
        by_row = _by_row([handle for handle, _ in changes])

        async def build(transaction: Transaction) -> list[bool]:
            group = await self.group(lane).read()

            async def change_row(some: Sequence[tuple[ReceiptHandle, LeaseState]]) -> list[bool]:
                row = await self._context.timeline.find(self._key_in(some[0][0]))
                if row is None or not self._is_retained(row):
                    return [False] * len(some)
                return change_leases_in(transaction, group, row, some, self.clock.now_ms())

            held = await map_groups(changes, by_row, change_row)
            if transaction.write_count:
                group.save(transaction)
            return held

        return await self.atomically(build)

    async def _find_row(self, row_id: str) -> Row | None:
        if not ids.is_grouped(row_id):
            return await super()._find_row(row_id)
        for lane in await lanes_holding(self._context, self.record, row_id):
            if row := await self._context.timeline.find(row_key(self.record, row_id, lane)):
                return row
        return None

    async def lane_of(self, message_id: str) -> int:
        row_id = ids.row_and_slot(message_id)[0]
        if not ids.is_grouped(row_id):
            return await super().lane_of(message_id)
        row = await self._find_row(row_id)
        pointer = (await self.group(lane_in(row.key)).read()).head.pointer if row else ""
        return ids.lane_of(pointer) if pointer else 0

    async def lanes_with_rows(self, first: int = 0) -> AsyncGenerator[int, None]:
        async for lane in super().lanes_with_rows(first):
            yield lane
        # The listing is cached, so that a job that resumes need not list the groups again.
        listings, key = self._context.group_listings, f"{self.record.prefix}lanes"
        if first < FIRST_GROUP_LANE:
            listings.pop(key, None)
        async for lane in group_lanes(self, max(first, FIRST_GROUP_LANE), listings, key):
            yield lane

    def messages_in(
        self, row: Row, after: int
    ) -> AsyncGenerator[tuple[int, StoredMessage | None], None]:
        no_slots = Row(row.key, {SENT: 0})
        return super().messages_in(no_slots if isinstance(row, GroupPointer) else row, after)

    def iterate(self, start: Cursor | None, *, after: str = "", before: str = "~") -> Entries:
        return iterate_with_groups(self, self._context.group_listings, start, after, before)

    async def count(self) -> Counts:
        return await count_with_groups(self, self._context.counters)

    async def count_group(self, group: Group) -> Counts:
        return await count_group(self._context.counts, self, group)

    async def park(self, row: Row) -> Row:
        if lane := _group_lane_of(row):
            return (await park_together(self, self.group(lane), [row]))[0]
        return await super().park(row)

    async def remove_expired(self, row: Row) -> None:
        if isinstance(row, GroupPointer):
            await self._bring_up_to_date(row)
        else:
            await super().remove_expired(row)

    async def correct_date(self, row: Row) -> None:
        if isinstance(row, GroupPointer):
            await self._bring_up_to_date(row)
        else:
            await super().correct_date(row)

    async def _redate(self, row: Row, assign: Item, due_ms: int) -> None:
        if not (lane := _group_lane_of(row)):
            return await super()._redate(row, assign, due_ms)

        async def build(transaction: Transaction) -> None:
            """The group's other rows are corrected at the same time, and compete for its head."""
            if await self.store.get(row.key) == row.item:
                group = await self.group(lane).read()
                move_row(transaction, row, assign, due_ms, self.clock.now_ms())
                group.head = group.head.ready_by(due_ms)
                group.add_writes(transaction)

        return await self.atomically(build)

    async def _bring_up_to_date(self, pointer: GroupPointer) -> None:
        """Clear the front of a group's lane, and put its pointer where it now belongs."""
        for _ in range(JOB_STEPS):
            turn = await self._turn(pointer, 0, _NO_DEAD_LETTERS)
            if not turn.front.needs_cleanup:
                break
            await clear_front(self, turn.front, _NO_DEAD_LETTERS)
        if await turn.take(LeaseTerms(self.record, 0, self.clock.now_ms(), self.rng)):
            await turn.group.replace_pointer(pointer.key.sort)

    async def hides_message(self, row: Row, exhausted: Sequence[int]) -> bool:
        return isinstance(row, GroupPointer)


def _group_lane_of(row: Row) -> int:
    return lane if (lane := lane_in(row.key)) >= FIRST_GROUP_LANE else 0


def _by_row(handles: Sequence[ReceiptHandle]) -> list[list[int]]:
    return split(handles, lambda each: each.sort[-ids.ROW_ID_DIGITS :])
