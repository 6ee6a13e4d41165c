"""Reading a message group, and collecting what one transaction wants to change in it."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import Any, Self

from rowq.engine.base.errors import TryAgain
from rowq.engine.core.context import EngineContext
from rowq.engine.core.receive_request import DeadLetterRule
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.core.transaction import MAX_ATTEMPTS, Transaction
from rowq.engine.fifo.group_writes import (
    TOTAL,
    Choices,
    GroupIntent,
    GroupState,
    Head,
    needs_renewal,
    plan_writes,
)
from rowq.engine.fifo.log import Log
from rowq.engine.fifo.pointer import (
    BUCKET,
    SEQUENCES_PER_MS,
    START_SEQUENCE,
    Entry,
    Pointer,
    Progress,
    first_sequence_after,
    sent_ms_of,
)
from rowq.engine.model.group_limits import GroupLimits, decode_bucket, group_number
from rowq.engine.model.ids import fifo_message_id
from rowq.engine.model.lease import has_reports
from rowq.engine.model.queue import Queue
from rowq.engine.queues.group_overrides import read_override
from rowq.engine.timeline.guards import NEXT, OVERRIDE, POINTER
from rowq.engine.timeline.rows import row_key
from rowq.store import EXPIRES, Item

# An item of the log holds from one to ten messages, so the size of the first read is a guess.
FIRST_ITEMS = 3


class Group:
    def __init__(self, context: EngineContext, queue: Queue, name: str) -> None:
        self.name = name
        self.log = Log(context.store, context.bodies, context.clock, queue, name)
        self.head: Head | None = None
        # As it was read, and after the commit as it was written.
        self.pointer: Pointer | None = None
        self.intent = GroupIntent(Progress(0))
        self._context = context
        self._queue = queue

    @property
    def progress(self) -> Progress:
        return self.intent.progress

    def set_progress(self, **changes: Any) -> None:
        self.intent.progress = self.progress._replace(**changes)

    def start_from(self, pointer: Pointer) -> Self:
        """Use a pointer that has been read. The commit fails if it has changed since."""
        if self.pointer is None:
            self.pointer, self.intent.progress = pointer, pointer.progress
        return self

    async def read_head(self) -> Head:
        item = await self._context.store.get(self.log.key("head"))
        self.head = Head()
        if item:
            self.head = Head(
                item.get(NEXT, 0),
                item.get(TOTAL, 0),
                item.get(POINTER),
                item[EXPIRES],
                item.get(START_SEQUENCE, 0),
                decode_bucket(item.get(BUCKET, "")),
                item.get(OVERRIDE, ""),
            )
        return self.head

    async def read_pointer(self, hint: str | None = None) -> Pointer | None:
        """Reads the head too. The group is empty if no pointer is where the head says it is."""
        if hint:
            head, pointer = await self._context.store.with_read(
                self.read_head(), self.pointer_at(hint)
            )
        else:
            head, pointer = await self.read_head(), None
        for _ in range(MAX_ATTEMPTS):
            if pointer or head.pointer is None:
                break
            followed, pointer = head.pointer, await self.pointer_at(head.pointer)
            if pointer is None and (head := await self.read_head()).pointer == followed:
                break
        else:
            raise TryAgain("The group's pointer kept moving during the call.")
        if pointer:
            self.start_from(pointer)
        return pointer

    async def deliverable(
        self, pointer: Pointer, rule: DeadLetterRule, limit: int
    ) -> list[StoredMessage]:
        """The group's next messages, up to the first that is in flight, exhausted or not due."""
        store, log, now_ms = self._context.store, self.log, self._context.clock.now_ms()
        most, (cursor, delivered, cancelled, *_) = rule.max_receives_for(pointer), pointer.progress
        limits = GroupLimits.of(self._queue, pointer.progress.override)
        limit = limits.tokens(pointer.progress.bucket, now_ms, limit)

        def is_free(entry: Entry) -> bool:
            return entry.until_ms <= now_ms and not (most and entry.receives >= most)

        free = list(takewhile(is_free, delivered))[:limit]
        returned = await log.leased(pointer, free)
        if returned is None or len(free) < len(delivered) or len(free) == limit:
            return returned or []
        if cancelled >= cursor and store.traits.shared:
            # A range read can show a cancellation's pointer without its mark. A get is isolated
            # from transactions, so once it returns, the mark is there too.
            await store.get(pointer.key)
        wanted = limit - len(free)
        waiting, reached, more = await log.waiting(pointer, cursor, items=min(wanted, FIRST_ITEMS))
        if more and 0 < len(waiting) < wanted:
            waiting += (await log.waiting(pointer, reached, items=wanted - len(waiting))).messages
        return returned + list(takewhile(lambda each: each.due_ms <= now_ms, waiting[:wanted]))

    async def append(
        self, transaction: Transaction, group_id: str, items: Sequence[tuple[Item, int]]
    ) -> list[int]:
        """Append items to the log, each with its number of messages. Returns their sequences."""
        head, now_ms = self.head or await self.read_head(), self._context.clock.now_ms()
        if not head.expires_s:  # A new head gets a copy of the group's override, if it has one.
            number = group_number(group_id)
            self.intent.override = (
                await read_override(self._context.store, self._queue, number) or None
            )
        if needs_renewal(head, now_ms):
            self.intent.renew_ttl = True
            await self.read_pointer()
        sequences: list[int] = []
        for item, messages in items:
            previous, ordinal = self.intent.tail(self.head or head)
            first = max(previous, now_ms * SEQUENCES_PER_MS)
            if self.pointer and not self.progress.delivered and self.progress.cursor >= previous:
                # The group's last message leaves in this transaction, so this one comes next.
                self.set_progress(cursor=first)
            self.intent.appended.append(batch := range(first, first + messages))
            transaction.write(self.log.appending(item, batch, previous=previous, ordinal=ordinal))
            transaction.write(*self.log.owning(item, batch))
            sequences += batch
        return sequences

    async def override(self, override: str) -> None:
        """Give the group limits of its own, and move its pointer to when they allow a delivery."""
        self.intent.requeue = await self.read_pointer() is not None
        self.intent.override = override
        self.set_progress(override=override)

    def delete_leased(self, sequences: set[int]) -> None:
        delivered = self.progress.delivered
        self.intent.removed += [each.sequence for each in delivered if each.sequence in sequences]
        self.set_progress(
            delivered=tuple(each for each in delivered if each.sequence not in sequences)
        )

    async def remove(self, transaction: Transaction, messages: Sequence[StoredMessage]) -> None:
        """Remove messages, leased or waiting, which are given in order."""
        self.delete_leased({each.sequence for each in messages})
        waiting = [each for each in messages if each.sequence >= self.progress.cursor]
        self.intent.removed += [each.sequence for each in waiting]
        for message in waiting:
            if message.follows <= self.progress.cursor:
                self.set_progress(cursor=message.sequence + 1)
        # Otherwise a group with nothing left would stay on the timeline for a receiver to clear.
        if waiting and self._has_more():
            await self.advance_cursor(items=2)
        for message in waiting:
            if message.sequence >= self.progress.cursor:
                transaction.write(self.log.cancelling(message))
                self.set_progress(cancelled=max(self.progress.cancelled, message.sequence))

    async def end_turn(self) -> None:
        """Once nothing is leased, go behind the other groups, so that a busy one starves none."""
        progress = self.progress
        if progress.delivered:
            return
        self.intent.requeue = True
        # Otherwise the pointer would look due, and receivers would have to find out that it is not.
        if (self._queue.delay_s or progress.cancelled >= progress.cursor) and self._has_more():
            await self.advance_cursor()

    async def advance_cursor(self, *, items: int = 1) -> bool:
        """Bring the cursor to the next live message, or as near to it as one read gets.

        Returns whether another read would get further.
        """
        assert self.pointer is not None
        queue = self._queue
        start = max(self.progress.cursor, first_sequence_after(queue.retention_cutoff_ms))
        messages, reached, more = await self.log.waiting(self.pointer, start, items=items)
        first = next((each for each in messages if each.sequence not in self.intent.removed), None)
        if first is None:
            self.set_progress(cursor=reached)
            return more and reached > start
        sent_ms = first.due_ms - queue.delay_s * 1000
        is_misdated = queue.delay_s and sent_ms != sent_ms_of(first.sequence)
        self.set_progress(cursor=first.sequence, next_sent_ms=sent_ms if is_misdated else 0)
        return False

    async def trim_log_in(self, transaction: Transaction) -> None:
        """Delete the finished items in the same commit, which saves `_trim_log` a disk sync."""
        if self._context.store.traits.deletes_are_cheap:
            transaction.write(*await self.log.trimming(self.progress.oldest))

    def add_writes(self, transaction: Transaction) -> None:
        context, queue, old = self._context, self._queue, self.pointer
        now_ms, rng = context.clock.now_ms(), context.rng
        # A change of lane checks the queue's record, which a transaction may do only once.
        spreading = rng.random() if transaction.draft_count == 1 else 1
        choices = Choices(
            now_ms,
            context.ids.next_serial(now_ms),
            context.lanes.pick(queue),
            rng.getrandbits(24),
            spreading,
        )
        state = GroupState(queue, self.name, self.log.key("head"), self.head, old)
        planned = plan_writes(state, self.intent, choices)
        for write, before in planned.writes:
            transaction.write_counted(write, before)
        transaction.write(*planned.checks)
        if planned.lane is not None:
            transaction.require_open_lane(queue, planned.lane)
        self.pointer = planned.pointer
        if old and context.store.traits.deletes_are_cheap:
            transaction.clean_up_after_commit(queue, partial(self._trim_log, old.progress.oldest))
            if any(has_reports(each.lease) for each in old.progress.delivered):
                transaction.clean_up_after_commit(queue, partial(self._note_reports, old.progress))

    async def _note_reports(self, before: Progress) -> None:
        """Tell the erasure job of the messages that have left failure reports behind."""
        remaining = {each.sequence for each in self.progress.delivered}
        for entry in before.delivered:
            if entry.sequence not in remaining and has_reports(entry.lease):
                stored_id = fifo_message_id(self.name, entry.sequence)
                self._context.erasure_candidates.add_reports(self._queue.name, stored_id)

    async def _trim_log(self, previous_oldest: int) -> None:
        """Delete the items that the cursor has passed. The erasure job deals with any others."""
        oldest, is_done = self.progress.oldest, False
        try:
            has_more = oldest > previous_oldest and await self.log.trim(oldest)
            is_done = not has_more and max(self.intent.removed, default=0) < oldest
        finally:
            if not is_done:
                self._context.erasure_candidates.add_group(self._queue.name, self.name)

    def _has_more(self) -> bool:
        return self.head is not None and self.progress.cursor < self.head.next

    async def pointer_at(self, sort: str) -> Pointer | None:
        key = row_key(self._queue, sort)
        item = await self._context.store.get(key)
        pointer = Pointer(self._queue, key, item) if item else None
        return pointer if pointer and pointer.group == self.name else None
