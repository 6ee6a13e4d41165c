"""Changes to one group within a transaction, and the writes to its head and pointer that they need.

The head says where the pointer is. Whatever creates, moves or removes the pointer writes the head
in the same transaction, and a send depends on what it read there, so that no send is stranded.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rowq.engine.base.clock import due_after
from rowq.engine.base.concurrency import gather_pair
from rowq.engine.base.errors import TryAgain
from rowq.engine.core.context import EngineContext
from rowq.engine.core.transaction import MAX_ATTEMPTS, Transaction
from rowq.engine.fifo.log import Log
from rowq.engine.fifo.pointers import (
    BORN,
    SEQUENCES_PER_MS,
    Pointer,
    Progress,
    first_sequence_after,
    sent_ms_of,
)
from rowq.engine.model import ids
from rowq.engine.model.queue import LIFETIME_S, Queue
from rowq.engine.queues.repository import record_key
from rowq.engine.timeline import guards
from rowq.engine.timeline.count_notes import write_note
from rowq.engine.timeline.counters import Change
from rowq.engine.timeline.guards import NEXT, POINTER
from rowq.engine.timeline.rows import VERSION, row_key
from rowq.store import EXPIRES, AllOf, Check, Condition, Delete, Item, Put, Update, Value

_TOTAL = "a"
# A pointer is stamped for two lifetimes, so that only a send in the second has to stamp it again.
POINTER_LIFETIME_S = 2 * LIFETIME_S
# A head outlives its pointer, or a send would make a second one.
HEAD_MARGIN_S = 2 * 86_400
# An empty group's head only has to keep its sequence numbers rising until the clock does.
EMPTY_HEAD_S = 3_600
# The chance that a pointer which is being moved anyway goes to a lane that has opened since.
SPREADING = 0.1


class Head(NamedTuple):
    next: int = 0
    total: int = 0
    pointer: str | None = None
    expires_s: int = 0
    born: int = 0


class Group:
    def __init__(self, context: EngineContext, queue: Queue, name: str) -> None:
        self.name = name
        self.log = Log(context, queue, name)
        self.head: Head | None = None
        self.pointer: Pointer | None = None
        # Assign to this to change the pointer.
        self.progress = Progress(0)
        # Set to send the pointer to the back of the timeline, or to when it is next available.
        self.requeue = False
        # Set to make whoever has read the pointer read it again, even if it looks the same.
        self.touched = False
        # The sequence numbers of the messages that this change deletes, cancels or moves away.
        self.removed: list[int] = []
        self._context = context
        self._queue = queue
        self._appended: list[range] = []
        self._renewing = False

    @classmethod
    def within(cls, transaction: Transaction, queue: Queue, name: str) -> "Group":
        group = transaction.drafts.setdefault(
            queue.prefix + name, cls(transaction.context, queue, name)
        )
        assert isinstance(group, cls)
        return group

    def adopt(self, pointer: Pointer) -> None:
        """Go on from a pointer that has been read. The commit fails if that has since changed."""
        if self.pointer is None:
            self.pointer, self.progress = pointer, pointer.progress

    async def read_head(self) -> Head:
        item = await self._context.store.get(self.log.key("head"))
        self.head = (
            Head(item[NEXT], item[_TOTAL], item.get(POINTER), item[EXPIRES], item.get(BORN, 0))
            if item
            else Head()
        )
        return self.head

    async def read_pointer(self, hint: str | None = None) -> Pointer | None:
        """Read the head too. The pointer is gone if it is missing from where the head keeps it."""
        if hint:
            head, pointer = await gather_pair(self.read_head(), self._get(hint))
        else:
            head, pointer = await self.read_head(), None
        for _ in range(MAX_ATTEMPTS):
            if pointer or head.pointer is None:
                break
            followed, pointer = head.pointer, await self._get(head.pointer)
            if pointer is None and (head := await self.read_head()).pointer == followed:
                break
        else:
            raise TryAgain("The group's pointer kept moving during the call.")
        if pointer:
            self.adopt(pointer)
        return pointer

    async def find_pointer(self, hint: str) -> Pointer | None:
        """For a reader, which needs the head only if the pointer has moved."""
        return await self._get(hint) or await self.read_pointer()

    async def end_turn(self) -> None:
        """Once it has nothing handed out, go to the back: a busy group must not starve others."""
        progress = self.progress
        if progress.window:
            return
        self.requeue = True
        # Or the pointer would look due, and receivers would have to find out that it is not.
        has_gaps = self._queue.delay_s or progress.cancelled >= progress.cursor
        if has_gaps and progress.cursor < self._head.next:
            await self.catch_up()

    async def catch_up(self, *, items: int = 1) -> bool:
        """Bring the cursor up to the next live message, or as near to it as one read gets.

        Returns whether another read would get further.
        """
        assert self.pointer is not None
        queue = self._queue
        start = max(self.progress.cursor, first_sequence_after(queue.retention_cutoff_ms))
        messages, reached, more = await self.log.waiting(self.pointer, start, items=items)
        first = next((found for found in messages if found.sequence not in self.removed), None)
        if first is None:
            self.progress = self.progress._replace(cursor=reached)
            return more and reached > start
        sent_ms = first.due_ms - queue.delay_s * 1000
        is_misdated = queue.delay_s and sent_ms != sent_ms_of(first.sequence)
        self.progress = self.progress._replace(
            cursor=first.sequence, next_sent_ms=sent_ms if is_misdated else 0
        )
        return False

    async def append(
        self, transaction: Transaction, items: Sequence[tuple[Item, int]]
    ) -> list[int]:
        """Append items of the log, each with its number of messages. Return their sequences."""
        head, now_ms = self.head or await self.read_head(), self._context.clock.now_ms()
        if head.pointer and head.expires_s - HEAD_MARGIN_S < self._latest_s() + LIFETIME_S:
            self._renewing = True
            await self.read_pointer()
        sequences: list[int] = []
        for item, messages in items:
            previous, ordinal = self._tail()
            first = max(previous, now_ms * SEQUENCES_PER_MS)
            if self.pointer and not self.progress.window and self.progress.cursor >= previous:
                # Its last message is leaving in this transaction, so this is the next.
                self.progress = self.progress._replace(cursor=first)
            self._appended.append(batch := range(first, first + messages))
            transaction.writes.append(
                self.log.appending(item, batch, previous=previous, ordinal=ordinal)
            )
            transaction.writes += self.log.owning(item, batch)
            sequences += batch
        return sequences

    def finish(self, transaction: Transaction) -> None:
        head = _HeadWrite()
        if self._appended:
            head.assign[NEXT], head.assign[_TOTAL] = self._tail()
            head.clauses.append(guards.no_send_since(self._head.next))
        if self.pointer:
            self._change_pointer(transaction, head, self.pointer)
        elif self._appended and self._head.pointer and not self._renewing:
            head.clauses.append(guards.group_has_pointer())
            transaction.lanes.append((self._queue, ids.lane_of(self._head.pointer)))
        elif self._appended:
            self.progress = Progress(self._appended[0][0])
            head.assign[BORN] = self.progress.cursor
            lane = self._context.lanes.pick(self._queue)
            self._put_pointer(transaction, head, lane, self._renewed(head))
        if head.assign:
            when = AllOf(head.clauses) if head.clauses else None
            assign = {**head.assign, **self._count_note()}
            update = Update(self.log.key("head"), assign, remove=head.remove, when=when)
            transaction.writes.append(update)
            transaction.changes.append(Change(update.key, None, assign))

    def _count_note(self) -> Item:
        added = [sequence for batch in self._appended for sequence in batch]
        amounts = Counter(sent_ms_of(sequence) // 1000 for sequence in added)
        amounts.subtract(sent_ms_of(sequence) // 1000 for sequence in self.removed)
        return write_note(amounts, self._context.rng.getrandbits(24))

    def _change_pointer(self, transaction: Transaction, head: "_HeadWrite", old: Pointer) -> None:
        context, progress = self._context, self.progress
        drained = self.head and not progress.window and progress.cursor >= self._tail()[0]
        sooner = progress.available_ms(self._queue) < old.available_ms()
        moving = self.requeue or (sooner and old.due_ms > self._due_ms())
        if not (drained or moving or self._appended or self.touched or progress != old.progress):
            return
        unchanged = guards.row_is_unchanged(old)
        expires_s = self._renewed(head) if self._renewing else old.item[EXPIRES]
        if drained or moving:
            transaction.writes.append(Delete(old.key, unchanged))
            transaction.changes.append(Change(old.key, old.item, None))
        if drained:
            head.assign[EXPIRES] = self._latest_s() + EMPTY_HEAD_S
            head.remove.append(POINTER)
            head.clauses.append(guards.no_send_since(self._head.next))
        elif moving:
            self._put_pointer(transaction, head, self._next_lane(transaction, old), expires_s)
        else:
            item = progress.to_item(
                self.name, old.item, version=old.item[VERSION] + 1, expires_s=expires_s
            )
            if not head.assign:
                item = {**item, **self._count_note()}
            transaction.writes.append(Put(old.key, item, unchanged))
            transaction.changes.append(Change(old.key, old.item, item))
            transaction.lanes.append((self._queue, ids.lane_of(old.key.sort)))
            self.pointer = Pointer(self._queue, old.key, item)
        if context.store.traits.deletes_are_cheap and progress.oldest > old.progress.oldest:
            transaction.cleanups.append((self._queue, self._trim))
        elif context.store.traits.deletes_are_cheap and self.removed:
            transaction.cleanups.append((self._queue, self._leave_to_job))

    async def _trim(self) -> None:
        oldest, is_done = self.progress.oldest, False
        try:
            is_done = not await self.log.trim(oldest) and max(self.removed, default=0) < oldest
        finally:
            if not is_done:
                await self._leave_to_job()

    async def _leave_to_job(self) -> None:
        self._context.leftovers.add_group(self._queue.name, self.name)

    def _put_pointer(
        self, transaction: Transaction, head: "_HeadWrite", lane: int, expires_s: int
    ) -> None:
        context = self._context
        row_id = context.ids.new(context.clock.now_ms(), due_ms=self._due_ms(), lane=lane)
        key = row_key(self._queue, row_id)
        previous = self.pointer.item if self.pointer else None
        item = self.progress.to_item(self.name, previous, version=0, expires_s=expires_s)
        transaction.writes.append(Put(key, item))
        transaction.changes.append(Change(key, None, item))
        transaction.lanes.append((self._queue, lane))
        head.assign[POINTER] = row_id
        self.pointer = Pointer(self._queue, key, item)

    def _next_lane(self, transaction: Transaction, old: Pointer) -> int:
        """A group that never empties must still follow the lanes as they open and close."""
        queue, lane = self._queue, ids.lane_of(old.key.sort)
        # A receiver that is reading the lanes in turn could miss an available group between them.
        if old.progress == self.progress or not self.requeue:
            return lane
        own = int(self.name, 16) % queue.lanes.sending
        if own <= lane:
            return own
        if len(transaction.drafts) > 1 or self._context.rng.random() >= SPREADING:
            return lane
        transaction.writes.append(Check(record_key(queue.name), guards.lanes_are_unchanged(queue)))
        return own

    def _due_ms(self) -> int:
        now = due_after(self._context.clock.now_ms(), 0)
        return max(now, self.progress.available_ms(self._queue))

    def _renewed(self, head: "_HeadWrite") -> int:
        expires_s = self._latest_s() + POINTER_LIFETIME_S
        head.assign[EXPIRES] = expires_s + HEAD_MARGIN_S
        return expires_s

    def _latest_s(self) -> int:
        """Now, or the time of the last sequence number if a wrong clock has put that ahead."""
        return max(self._context.clock.now_ms(), sent_ms_of(self._head.next)) // 1000

    @property
    def _head(self) -> Head:
        assert self.head is not None
        return self.head

    def _tail(self) -> tuple[int, int]:
        """The next sequence number, and how many messages come before it."""
        total = self._head.total + sum(map(len, self._appended))
        return (self._appended[-1].stop if self._appended else self._head.next), total

    async def _get(self, sort: str) -> Pointer | None:
        key = row_key(self._queue, sort)
        item = await self._context.store.get(key)
        pointer = Pointer(self._queue, key, item) if item else None
        return pointer if pointer and pointer.group == self.name else None


class _HeadWrite:
    def __init__(self) -> None:
        self.assign: dict[str, Value] = {}
        self.remove: list[str] = []
        self.clauses: list[Condition] = []
