"""A FIFO queue's counts: exact up to a number of groups, and from the counters beyond that.

Where the counters cannot be trusted, a count reads all the pointers, and then if need be each
group's log, as far as its `ReadBudget` allows.
"""

import asyncio
from bisect import insort
from collections.abc import Callable, Sequence
from functools import partial

from rowq.engine.base.clock import CLOCK_BOUND_MS, Clock
from rowq.engine.base.concurrency import gather_in_chunks, gather_pair
from rowq.engine.fifo.estimate import FifoEstimate, estimate_fifo
from rowq.engine.fifo.group import Group
from rowq.engine.fifo.log import MAX_CANCELLED
from rowq.engine.fifo.pointer import Pointer, first_sequence_after, sent_ms_of
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.counts import (
    READS_AT_ONCE,
    CountReader,
    Counts,
    ReadBudget,
    is_tolerable,
    minute_of,
)
from rowq.store import Item, Key

EXACT_GROUPS = 200
# How many of the oldest groups are read for the queue's age, and to test the counters.
PROBED_GROUPS = 20
# Counting a group takes two or more calls, and is charged to the budget as this many rows.
ROWS_A_GROUP = 4


class GroupSummary:
    """What a count keeps of a pointer: far less than the pointer, so that thousands fit."""

    __slots__ = ("cancelled", "in_flight", "leased", "name", "oldest", "start")

    def __init__(self, pointer: Pointer, cutoff: int, now_ms: int) -> None:
        cursor, delivered, cancelled, *_ = pointer.progress
        alive = [entry for entry in delivered if entry.sequence >= cutoff]
        self.name = pointer.group
        self.leased = len(alive)
        self.in_flight = sum(entry.until_ms > now_ms for entry in alive)
        # Its waiting messages begin at or after this sequence number.
        self.start = max(cursor, cutoff)
        self.oldest = alive[0].sequence if alive else self.start
        # The pointer is needed only to read the marks of cancelled messages.
        self.cancelled = pointer if cancelled >= self.start else None


class PointerTotals:
    """What the pointers that have been read add up to."""

    def __init__(self, queue: Queue, now_ms: int, counted_until_ms: int, *, keep: int) -> None:
        self.groups = self.in_flight = 0
        # The groups have at least this many messages, of which the counters should know `counted`.
        self.at_least = self.counted = 0
        # Messages that were leased before the delay was raised, and so are not delayed.
        self.early = 0
        self.oldest_key_ms = now_ms
        self.whole = False
        self.kept: list[GroupSummary] = []
        self.oldest: list[GroupSummary] = []
        self._keep = keep
        self._queue = queue
        self._now_ms = now_ms
        self._cutoff = first_sequence_after(queue.retention_cutoff_ms)
        self._delayed = _delayed_sequences(queue, now_ms)
        self._counted_until_ms = counted_until_ms

    @property
    def oldest_ms(self) -> int:
        """No message of these groups is older."""
        return sent_ms_of(self.oldest[0].oldest) if self.oldest else self._now_ms

    def add(self, key: Key, item: Item) -> None:
        pointer = Pointer(self._queue, key, item)
        group = GroupSummary(pointer, self._cutoff, self._now_ms)
        self.groups += 1
        self.in_flight += group.in_flight
        self.early += sum(entry.sequence in self._delayed for entry in pointer.progress.delivered)
        self.oldest_key_ms = min(self.oldest_key_ms, pointer.due_ms)
        is_waiting = pointer.progress.oldest >= self._cutoff and not group.cancelled
        messages = max(group.leased, is_waiting)
        self.at_least += messages
        if sent_ms_of(group.oldest) <= self._counted_until_ms:
            self.counted += messages
        if len(self.kept) < self._keep:
            self.kept.append(group)
        insort(self.oldest, group, key=lambda each: each.oldest)
        del self.oldest[PROBED_GROUPS:]


class FifoCount:
    """One count of one queue."""

    def __init__(
        self, reader: CountReader, queue: Queue, clock: Clock, group: Callable[[str], Group]
    ) -> None:
        self._reader = reader
        self._queue = queue
        self._group = group
        self._now_ms = clock.now_ms()
        self._counted_until_ms = reader.counted_until_ms(self._now_ms)
        self._budget = ReadBudget(clock)

    async def count(self) -> Counts:
        budget = self._budget
        seen = await self._read_pointers(None)
        if seen.whole and seen.groups <= EXACT_GROUPS:
            counts = await self._count_groups(seen.kept)
            if len(counts) == seen.groups:
                return _sum(counts)

        await self._reader.counters.flush()
        estimate = await estimate_fifo(
            self._reader.counters, self._queue, self._now_ms, seen.oldest_key_ms
        )
        # A queue that is too long for the budget is not read in vain at every count.
        may_read_on = not seen.whole and estimate.groups <= budget.rows
        if may_read_on and self._needs_all_pointers(estimate, seen):
            seen = max(seen, await self._read_pointers(budget), key=_coverage)
        total = estimate.total(seen.oldest_ms if seen.whole else 0)
        oldest_ms, has_uncounted = await self._probe(estimate, seen.oldest)
        has_uncounted |= not is_tolerable(seen.counted - total.messages, total.messages)
        estimated = _from_counters(estimate, seen, total.messages, oldest_ms or seen.oldest_ms)
        if not has_uncounted and is_tolerable(total.doubt + estimate.delayed.doubt, total.messages):
            return estimated

        if not seen.whole and estimate.groups * (1 + ROWS_A_GROUP) <= budget.rows:
            seen = max(seen, await self._read_pointers(budget), key=_coverage)
        if seen.whole and seen.groups * ROWS_A_GROUP <= budget.rows:
            counts = await self._count_groups(seen.kept)
            if len(counts) == seen.groups:
                return _sum(counts)
        if not has_uncounted:
            return estimated
        # No note has counted what release 0.1.0 stored, so a sample of the groups is all there is.
        sample = await self._count_groups(seen.kept[:: len(seen.kept) // EXACT_GROUPS + 1])
        groups = seen.groups if seen.whole else max(seen.groups, estimate.groups)
        visible, _, delayed = (each * groups // max(1, len(sample)) for each in _sum(sample)[:3])
        return estimated._replace(
            visible=max(visible, estimated.visible), delayed=max(delayed, estimated.delayed)
        )

    async def count_one(self, pointer: Pointer) -> Counts:
        cutoff = first_sequence_after(self._queue.retention_cutoff_ms)
        return _sum(await self._count_groups([GroupSummary(pointer, cutoff, self._now_ms)]))

    async def _read_pointers(self, within: ReadBudget | None) -> PointerTotals:
        keep = max(EXACT_GROUPS, self._budget.rows // ROWS_A_GROUP)
        totals = PointerTotals(self._queue, self._now_ms, self._counted_until_ms, keep=keep)
        totals.whole = await self._reader.read(self._queue, totals.add, budget=within)
        return totals

    def _needs_all_pointers(self, estimate: FifoEstimate, seen: PointerTotals) -> bool:
        """Only all of them can tell how old the oldest message is, and which leases count."""
        total, leased = estimate.total().messages, estimate.leased
        # These are in a group further back, or were counted twice.
        older = total - estimate.total(seen.oldest_ms).messages
        delay_may_have_risen = self._queue.modified_ms >= self._now_ms - self._queue.delay_s * 1000
        early = estimate.delayed.messages if delay_may_have_risen else 0
        counted_until_s = minute_of(self._counted_until_ms)
        has_lost_uncounted = any(
            messages < 0 and estimate.cutoff_s <= time_s < counted_until_s
            for time_s, messages in estimate.minutes.items()
        )
        doubt = older + early + leased.doubt + min(leased.messages, estimate.expired)
        return has_lost_uncounted or not is_tolerable(doubt, total)

    async def _probe(
        self, estimate: FifoEstimate, groups: Sequence[GroupSummary]
    ) -> tuple[int | None, bool]:
        """When the groups' oldest message was sent, and whether one of theirs was never counted."""

        async def oldest_of(group: GroupSummary) -> int | None:
            if group.leased:
                return sent_ms_of(group.oldest)
            first = await self._group(group.name).log.first_from(group.start)
            return first and sent_ms_of(first[0])

        sent = await gather_in_chunks(
            [partial(oldest_of, group) for group in groups], READS_AT_ONCE
        )
        has_uncounted = any(
            sent_ms <= self._counted_until_ms and estimate.minutes[minute_of(sent_ms)] <= 0
            for group, sent_ms in zip(groups, sent, strict=True)
            if sent_ms and (group.leased or not group.cancelled)
        )
        return min(filter(None, sent), default=None), has_uncounted

    async def _count_groups(self, groups: Sequence[GroupSummary]) -> list[Counts]:
        """Counts as many as the budget allows. The first groups are not charged to it."""

        async def count_one(index: int) -> Counts | None:
            if index >= EXACT_GROUPS and not self._budget.spend(ROWS_A_GROUP):
                return None
            return await self._count_group(groups[index])

        counts = await gather_in_chunks(
            [partial(count_one, index) for index in range(len(groups))], READS_AT_ONCE
        )
        return [each for each in counts if each]

    async def _count_group(self, state: GroupSummary) -> Counts | None:
        """It takes only a few reads, as each item of the log says how many came before it."""
        group = self._group(state.name)
        head, first = await gather_pair(group.read_head(), group.log.first_from(state.start))

        async def appended_before(sequence: int) -> int:
            found = await group.log.first_from(sequence) if sequence < head.next else None
            return min(found[1], head.total) if found else head.total

        waiting = delayed = 0
        if first and head.pointer:
            waiting, not_due = head.total - first[1], _delayed_sequences(self._queue, self._now_ms)
            if not_due := range(max(state.start, not_due.start), not_due.stop):
                delayed = await appended_before(not_due.stop) - await appended_before(not_due.start)
            start = state.start
            while state.cancelled:
                marks = await group.log.cancelled(state.cancelled, start, head.next)
                waiting -= len(marks)
                delayed -= sum(sequence in not_due for sequence in marks)
                if len(marks) < MAX_CANCELLED:
                    break
                if not self._budget.spend(len(marks)):
                    return None
                start = max(marks) + 1
                await asyncio.sleep(0)
        waiting, delayed = max(0, waiting), max(0, delayed)
        oldest = state.oldest if state.leased else first[0] if first and waiting > delayed else None
        visible = max(0, state.leased - state.in_flight + waiting - delayed)
        return Counts(visible, state.in_flight, delayed, oldest and sent_ms_of(oldest))


def _coverage(totals: PointerTotals) -> tuple[bool, int]:
    return totals.whole, totals.groups


def _from_counters(
    estimate: FifoEstimate, seen: PointerTotals, total: int, oldest_ms: int
) -> Counts:
    in_flight = seen.in_flight if seen.whole else max(seen.in_flight, estimate.leased.messages)
    delayed = max(0, estimate.delayed.messages - seen.early)
    visible = max(0, max(total, seen.at_least) - in_flight - delayed)
    return Counts(visible, in_flight, delayed, oldest_ms if visible or in_flight else None)


def _delayed_sequences(queue: Queue, now_ms: int) -> range:
    """A sequence number in the future is from a clock that was wrong, and delays nothing."""
    if not queue.delay_s:
        return range(0)
    start_ms = max(now_ms - queue.delay_s * 1000, queue.retention_cutoff_ms)
    return range(first_sequence_after(start_ms), first_sequence_after(now_ms + CLOCK_BOUND_MS))


def _sum(counts: Sequence[Counts]) -> Counts:
    return Counts(
        sum(each.visible for each in counts),
        sum(each.in_flight for each in counts),
        sum(each.delayed for each in counts),
        min(filter(None, (each.oldest_ms for each in counts)), default=None),
    )
