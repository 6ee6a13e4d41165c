"""Reading a limited group, and changing its head and pointer.

A group that has messages always has a pointer, which is due no later than the group can deliver.
That needs no transaction, which would double the cost: the new pointer is always put before the
old one is deleted, and a pointer is deleted only once the head no longer names it.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

from rowq.engine.base.clock import CLOCK_BOUND_MS, due_after, is_future
from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.context import EngineContext
from rowq.engine.core.transaction import Transaction
from rowq.engine.groups.head import MESSAGE_CHARACTERS, MESSAGES, Head
from rowq.engine.groups.pointer import FIRST_GROUP_LANE, pointer_item
from rowq.engine.model import ids
from rowq.engine.model.group_limits import GroupLimits
from rowq.engine.model.queue import Queue
from rowq.engine.queues.cleanup_requests import Need
from rowq.engine.queues.group_overrides import read_override
from rowq.engine.timeline import guards
from rowq.engine.timeline.guards import HEAD_VERSION, LAST_RELEASE, LAST_ROW_CHANGE
from rowq.engine.timeline.rows import row_key
from rowq.store import AllOf, ConditionFailed, Delete, Exists, Key, Put, Table, Update

_MAX_HEADS_WITH_ONE_PREFIX = 1_000


async def lanes_holding(context: EngineContext, queue: Queue, row_id: str) -> list[int]:
    """A row's id has only the start of its group's number, so there may be several to try."""
    partition = _heads_partition(queue, ids.group_prefix_of(row_id))
    heads = await context.store.read(Table.MESSAGES, partition, limit=_MAX_HEADS_WITH_ONE_PREFIX)
    return [FIRST_GROUP_LANE + int(sort, 16) for sort, _ in heads]


def _heads_partition(queue: Queue, group_prefix: str) -> str:
    return f"{queue.prefix}h{group_prefix}"


class Group:
    """One reading of a group's head, and one change that depends on it."""

    def __init__(self, context: EngineContext, queue: Queue, number: int) -> None:
        self.number = number
        self.lane = FIRST_GROUP_LANE + number
        # `stored` is the head as it was read. `head` is the one to write, without expired permits.
        self.stored = self.head = Head()
        self._key = Key(
            Table.MESSAGES, _heads_partition(queue, ids.group_prefix(number)), f"{number:016x}"
        )
        self._context = context
        self._queue = queue
        self._is_read = False
        # A permit outlasts its lease by this, so that no clock sees it end while the lease lasts.
        self._margin_ms = CLOCK_BOUND_MS * context.store.traits.shared

    @property
    def limits(self) -> GroupLimits:
        return GroupLimits.of(self._queue, self.head.override)

    async def read(self) -> "Group":
        """Read the head before the rows, so that a guard fails if a row arrives in between."""
        if not self._is_read:
            store = self._context.store
            item = await store.get(self._key)
            self.stored = Head.from_item(item or {})
            self.head = self.stored.at(self._context.clock.now_ms())
            if is_future(self.stored.written_ms, self._context.clock.now_ms()):
                # The wrong clock may have dated rows too, and the next write erases the evidence.
                await self._context.cleanup_requests.add(self._queue.name, Need.CORRECT_DATES)
            if item is None:
                override = await read_override(store, self._queue, self.number)
                self.head = replace(self.head, override=override)
            self._is_read = True
        return self

    def grant(self, lease_ends_ms: Mapping[str, int], now_ms: int) -> None:
        """Add permits by their names. A lease that ends at once needs none."""
        permits = {name: ms + self._margin_ms for name, ms in lease_ends_ms.items() if ms > now_ms}
        self.head = self.head.with_permits(permits, self.limits)

    def claims(self, now_ms: int) -> dict[str, int]:
        """For each message that has a permit, by its digest, the end of its lease."""
        by_end = sorted(self.head.permits.items(), key=lambda each: each[1])
        ends_ms = {name[:MESSAGE_CHARACTERS]: ms - self._margin_ms for name, ms in by_end}
        return {digest: end_ms for digest, end_ms in ends_ms.items() if end_ms > now_ms}

    def count(self, messages: int) -> None:
        self.head = replace(self.head, messages=self.head.messages + messages)

    def add_writes(self, transaction: Transaction) -> None:
        """Like `save`, for a send. It deletes no pointer, because a sender's role may not."""
        stored, head = self.stored, self.head
        if head.ready_ms == stored.ready_ms and not self._is_pointer_late():
            # Senders to a group that has a backlog do not compete with each other or its receivers.
            marks, is_ready = (
                {LAST_ROW_CHANGE: self._token()},
                guards.group_is_ready_by(head.ready_ms),
            )
            transaction.write(Update(self._key, marks, self._count_change(), when=is_ready))
        else:
            if self._is_pointer_late():
                self._place_pointer()
                self.head = replace(self.head, superseded=stored.pointer)
                transaction.write_ahead(self._putting_pointer())
            transaction.write(self._updating_head())
        self._require_open_lane(transaction)

    def noting_row_move(self) -> Update:
        """The write to the head for a transaction that moves a row but does not call `save`."""
        return Update(self._key, {LAST_ROW_CHANGE: self._token()})

    def release(self, transaction: Transaction, permits: Collection[str]) -> None:
        """Give back permits. If the pointer need not move, this competes with no other write."""
        stored, now_ms = self.stored, self._context.clock.now_ms()
        held = sorted(stored.permits.keys() & permits)
        if self.head.ready_ms != stored.ready_ms or (
            held and stored.pointer_ms > self._in_time_ms()
        ):
            self.save(transaction)
        elif held:
            is_due = guards.group_is_due(now_ms)
            marks = {LAST_RELEASE: self._token()}
            transaction.write(Update(self._key, marks, self._count_change(), held, when=is_due))
        elif stored.pointer and self._count_change():
            transaction.write(
                Update(self._key, add=self._count_change(), when=Exists(HEAD_VERSION))
            )

    def save(self, transaction: Transaction) -> None:
        """Write the head, and move the pointer if it is no longer where it belongs."""
        stored, now_ms = self.stored, self._context.clock.now_ms()
        is_early = self.head.due_ms(self.limits, now_ms) > max(now_ms, stored.pointer_ms)
        if self.head.is_empty or is_early or self._is_pointer_late():
            self._place_pointer()
            if self.head.pointer:
                transaction.write_ahead(self._putting_pointer())
            deleting = partial(self._delete_old_pointers, "")
            transaction.clean_up_after_commit(self._queue, deleting, "move a group's pointer")
        transaction.write(self._updating_head())
        self._require_open_lane(transaction)

    async def end_turn(self) -> bool:
        """Write the head of a group whose pointer is due. Returns False if another write won.

        The new pointer is put later, by `replace_pointer`, and the due one covers the group until
        then. So a receiver that loses the race has written nothing.
        """
        self._place_pointer()
        try:
            await self._context.store.write(self._updating_head())
        except ConditionFailed as lost:
            # If the response to this write was lost, its retry finds what it wrote.
            found, taken = Head.from_item(lost.item or {}), self._taken_permits()
            return found.version == self.head.version or not taken.isdisjoint(found.permits)
        return True

    async def replace_pointer(self, due_pointer: str) -> None:
        context = self._context
        if self.head.pointer:
            grow = partial(context.lanes.grow, self._queue)
            await context.store.write(self._putting_pointer(), grow)
            await context.lanes.confirm(self._queue, ids.lane_of(self.head.pointer))
        await self._delete_old_pointers(due_pointer)

    def _is_pointer_late(self) -> bool:
        stored, head, now_ms = self.stored, self.head, self._context.clock.now_ms()
        if not stored.pointer:
            return not head.is_empty
        # A message that is available at once must be so by the slowest clock too.
        in_time_ms = self._in_time_ms() if head.ready_ms >= stored.ready_ms else 0
        return stored.pointer_ms > max(head.due_ms(self.limits, now_ms), in_time_ms)

    def _in_time_ms(self) -> int:
        """A pointer that is due by then can stay. A freed permit must reach the slowest clock."""
        now_ms = self._context.clock.now_ms()
        return due_after(now_ms, 0) if self.stored.next_permit_ms(self.limits) else now_ms

    def _place_pointer(self) -> None:
        head, now_ms, pointer = self.head, self._context.clock.now_ms(), ""
        if not head.is_empty:
            due_ms = head.due_ms(self.limits, now_ms)
            lane = self._next_lane(is_due=max(due_ms, self.stored.pointer_ms) <= now_ms)
            pointer = self._context.ids.new(now_ms, due_ms=due_ms, lane=lane)
        self.head = replace(head, pointer=pointer, superseded="", since_ms=head.since_ms or now_ms)

    def _next_lane(self, *, is_due: bool) -> int:
        """A due pointer keeps its lane, or a receiver that reads lanes in turn could miss it."""
        lanes = self._queue.lanes
        if is_due and (lane := ids.lane_of(self.stored.pointer)) < lanes.occupied:
            return lane
        return self.number % lanes.sending

    def _putting_pointer(self) -> Put:
        head, now_ms = self.head, self._context.clock.now_ms()
        item = pointer_item(self._queue, self.number, since_ms=head.since_ms, now_ms=now_ms)
        return Put(row_key(self._queue, head.pointer), item)

    async def _delete_old_pointers(self, due_pointer: str) -> None:
        sorts = {self.stored.pointer, self.stored.superseded, due_pointer} - {""}
        store = self._context.store
        await gather_all([store.write(Delete(row_key(self._queue, s))) for s in sorted(sorts)])

    def _require_open_lane(self, transaction: Transaction) -> None:
        if self.head.pointer:
            lane, is_new = ids.lane_of(self.head.pointer), self.head.pointer != self.stored.pointer
            if is_new or lane not in dict(self._queue.lanes.dormant):
                transaction.require_open_lane(self._queue, lane)

    def _updating_head(self) -> Update:
        stored, now_ms = self.stored, self._context.clock.now_ms()
        head = self.head = replace(self.head, version=self._token(), written_ms=now_ms)
        conditions = [guards.head_is_unchanged(stored.version)]
        if head.ready_ms > stored.ready_ms:
            conditions.append(guards.no_row_change_since(stored.last_row_change))
        if head.next_permit_ms(self.limits):
            conditions.append(guards.no_release_since(stored.last_release))
        old, new = stored.versioned_attributes(), head.versioned_attributes()
        assign = {name: value for name, value in new.items() if old.get(name) != value}
        remove = sorted(old.keys() - new.keys())
        if head.is_empty:
            return Update(self._key, assign, remove=[*remove, MESSAGES], when=AllOf(conditions))
        return Update(self._key, assign, self._count_change(), remove, AllOf(conditions))

    def _count_change(self) -> dict[str, int]:
        added = self.head.messages - self.stored.messages
        return {MESSAGES: added} if added else {}

    def _taken_permits(self) -> set[str]:
        return self.head.permits.keys() - self.stored.permits.keys()

    def _token(self) -> str:
        return f"{self._context.rng.getrandbits(48):x}"
