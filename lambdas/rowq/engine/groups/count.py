"""Counting a queue with limited groups, whose rows are in more lanes than its record lists."""

from collections.abc import Callable, Sequence
from functools import partial

from rowq.engine.base.concurrency import gather_pair
from rowq.engine.core.queue_type import QueueType
from rowq.engine.groups.group import Group
from rowq.engine.groups.pointer import FIRST_GROUP_LANE, GroupPointer
from rowq.engine.model.queue import Queue
from rowq.engine.standard.count import RowTotals, count_messages
from rowq.engine.timeline.counters import Counters
from rowq.engine.timeline.counts import CountReader, Counts, ReadBudget
from rowq.engine.timeline.rows import time_bound
from rowq.store import Item, Key

EXACT_GROUPS = 200
# If a queue has more groups, only this many are read, to find the age of its oldest message.
SAMPLED_GROUPS = 20
# Each group's lane needs a store call, which a recount's budget counts as this many rows.
ROWS_A_GROUP = 4


async def count_with_groups(queue: QueueType, counters: Counters) -> Counts:
    reader = _GroupReader(queue, counters)
    await reader.list_first_groups()
    return await count_messages(reader, queue.record, queue.clock, sees_oldest=reader.has_all)


async def count_group(reader: CountReader, queue: QueueType, group: Group) -> Counts:
    """The count of a short group is exact. A long group's unread part comes from its head."""
    now_ms, record = queue.clock.now_ms(), queue.record
    totals, now = RowTotals(record, now_ms, now_ms), time_bound(now_ms + 1)
    read = partial(reader.read, record, totals.add, lanes=[group.lane])
    all_due, all_ahead = await gather_pair(read(before=now), read(after=now))
    counts, unread = totals.counts, max(0, group.head.messages - totals.messages)
    if not all_due:
        return counts._replace(visible=counts.visible + unread)
    return counts if all_ahead else counts._replace(delayed=counts.delayed + unread)


class _GroupReader(CountReader):
    def __init__(self, queue: QueueType, counters: Counters) -> None:
        super().__init__(queue.store, counters)
        self._queue = queue
        self._first: list[int] = []
        self.has_all = False

    async def list_first_groups(self) -> None:
        lanes, is_whole = await self._list_groups(None)
        self.has_all = is_whole and len(lanes) <= EXACT_GROUPS
        self._first = lanes if len(lanes) <= EXACT_GROUPS else lanes[:SAMPLED_GROUPS]

    async def read(
        self,
        queue: Queue,
        visit: Callable[[Key, Item], None],
        *,
        after: str = "",
        before: str = "~",
        budget: ReadBudget | None = None,
        lanes: Sequence[int] = (),
    ) -> bool:
        groups, has_all = self._first, self.has_all
        if budget and not has_all:
            groups, has_all = await self._list_groups(budget)
            if not (has_all and budget.spend(ROWS_A_GROUP * len(groups))):
                return False
        lanes = [*queue.lanes.all_numbers(), *groups]
        is_whole = await super().read(
            queue, visit, after=after, before=before, budget=budget, lanes=lanes
        )
        return is_whole and has_all

    async def _list_groups(self, budget: ReadBudget | None) -> tuple[list[int], bool]:
        """The lanes of the groups whose pointers were read, and whether those are all."""
        lanes: dict[int, None] = {}

        def note(key: Key, item: Item) -> None:
            if isinstance(row := self._queue.parse_row(key, item), GroupPointer):
                lanes[FIRST_GROUP_LANE + row.number] = None

        is_whole = await super().read(self._queue.record, note, budget=budget)
        return list(lanes), is_whole
