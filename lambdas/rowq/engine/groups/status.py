"""ListGroups: the groups with the largest backlogs, and what holds each back. It writes nothing."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import aclosing, suppress
from functools import partial
from typing import NamedTuple

from rowq.engine.base.concurrency import gather_in_chunks
from rowq.engine.base.errors import InvalidParameterValue, TryAgain
from rowq.engine.core.iteration import Cursor
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.transaction import MAX_ATTEMPTS
from rowq.engine.fifo.log import group_digest
from rowq.engine.fifo.pointer import Pointer
from rowq.engine.fifo.queue import FifoQueue
from rowq.engine.groups.pointer import FIRST_GROUP_LANE, GroupPointer
from rowq.engine.groups.queue import GroupedQueue
from rowq.engine.groups.set_limits import check_has_groups
from rowq.engine.limits.limiter import Limiter
from rowq.engine.model.contents import GROUP_ID
from rowq.engine.model.group_limits import FULL_BUCKET, GroupLimits, Override, group_number
from rowq.engine.model.rate_limit import Bucket
from rowq.engine.model.validation import check_identifier
from rowq.engine.queues.group_overrides import list_overrides, read_override
from rowq.engine.timeline.counts import READS_AT_ONCE, Counts
from rowq.engine.timeline.scan import MAX_PAGE_ROWS

MAX_RESULTS = 100
# One call ranks the groups whose pointers are among this many rows.
RANKED_ROWS = 2_000
# How many groups are looked at to tell which limits hold a queue's messages back.
PROBED_GROUPS = 10
_EMPTY = Counts(0, 0, 0, None)


class GroupStatus(NamedTuple):
    group_id: str
    counts: Counts
    override: Override
    # The names of the limits that keep its available messages waiting.
    held_back_by: tuple[str, ...] = ()

    @property
    def messages(self) -> int:
        return sum(self.counts[:3])


class GroupPage(NamedTuple):
    groups: list[GroupStatus]
    next_token: str | None


async def list_groups(
    queue: QueueType, limiter: Limiter, *, group_id: str | None, limit: int, token: str | None
) -> GroupPage:
    """If it has room, the first page also lists the empty groups that have overrides."""
    check_has_groups(queue.record)
    check_identifier("MessageGroupId", group_id)
    if not 1 <= limit <= MAX_RESULTS:
        raise InvalidParameterValue.of("MaxResults", limit, f"Must be from 1 to {MAX_RESULTS}.")
    queue_wide_reasons = ["Paused"] * queue.record.is_paused + await limiter.reached(queue)
    groups = _groups_of(queue, queue_wide_reasons)
    if group_id:
        return GroupPage([await groups.status_by_id(group_id)], None)
    names, reached = await _pointers(queue, Cursor.decode(token) if token else None, RANKED_ROWS)
    sizes = await gather_in_chunks([partial(groups.size, each) for each in names], READS_AT_ONCE)
    largest = sorted(zip(sizes, names, strict=True), reverse=True)[:limit]
    found = await groups.statuses([name for _, name in largest])
    by_id = {each.group_id: each for each in found if each.messages}
    if not token and len(by_id) < limit:
        overridden = await list_overrides(queue.store, queue.record, MAX_RESULTS)
        reads = [partial(groups.status_by_id, each) for each in overridden if each not in by_id]
        rest = await gather_in_chunks(reads[: limit - len(by_id)], READS_AT_ONCE)
        by_id |= {each.group_id: each for each in rest}
    ranked = sorted(by_id.values(), key=lambda each: (-each.messages, each.group_id))
    return GroupPage(ranked, reached and reached.encode())


async def reached_group_limits(queue: QueueType) -> list[str]:
    """The names of the limits that hold back any of the first few groups."""
    record = queue.record
    if not (record.has_group_limits or (record.is_fifo and record.overrides_epoch)):
        return []
    names, _ = await _pointers(queue, None, MAX_PAGE_ROWS)
    groups = await _groups_of(queue, []).statuses(names[:PROBED_GROUPS])
    return sorted({name for group in groups for name in group.held_back_by})


async def is_group_at_cap(queue: QueueType, group_id: str) -> bool:
    """Whether the group has no place left, and has more messages than are in flight."""
    if not isinstance(queue, GroupedQueue):
        return False
    group = await queue.group(FIRST_GROUP_LANE + group_number(group_id)).read()
    head = group.head
    return bool(head.next_permit_ms(group.limits)) and head.messages > len(head.permits)


async def _pointers(
    queue: QueueType, start: Cursor | None, most_rows: int
) -> tuple[list[str], Cursor | None]:
    """The identities of the pointers from `start` on, and the cursor of the next page."""
    names, rows_read = dict[str, None](), 0
    for lane in sorted(queue.record.lanes.all_numbers()):
        if start and lane < start.lane:
            continue
        after = start.sort if start and lane == start.lane else ""
        async with aclosing(queue.pages(lane, after=after, rows=MAX_PAGE_ROWS)) as pages:
            async for row in (row async for page in pages for row in page):
                if rows_read == most_rows:
                    return list(names), Cursor(lane, after)
                if isinstance(row, Pointer | GroupPointer):
                    names[row.identity] = None
                after, rows_read = row.key.sort, rows_read + 1
    return list(names), None


class _Groups(ABC):
    """A queue's groups, by the identities of their pointers."""

    def __init__(self, queue: QueueType, queue_wide_reasons: Sequence[str]) -> None:
        """`queue_wide_reasons` names the queue's own settings that hold every group back."""
        self._queue = queue
        self._queue_wide_reasons = queue_wide_reasons

    @abstractmethod
    def name_of(self, group_id: str) -> str: ...

    @abstractmethod
    async def size(self, name: str) -> int:
        """About how many messages the group has."""

    @abstractmethod
    async def status(self, name: str) -> GroupStatus | None:
        """None if the group is empty."""

    async def statuses(self, names: Sequence[str]) -> list[GroupStatus]:
        reads = [partial(self.status, name) for name in names]
        return [each for each in await gather_in_chunks(reads, READS_AT_ONCE) if each]

    async def status_by_id(self, group_id: str) -> GroupStatus:
        if status := await self.status(self.name_of(group_id)):
            return status
        queue = self._queue
        override = await read_override(queue.store, queue.record, group_number(group_id))
        return self._described(group_id, _EMPTY, override, FULL_BUCKET)

    def _described(
        self, group_id: str, counts: Counts, override: str, bucket: Bucket, *, is_full: bool = False
    ) -> GroupStatus:
        limits, now_ms = GroupLimits.of(self._queue.record, override), self._queue.clock.now_ms()
        reasons = {
            "GroupPaused": limits.is_paused,
            "GroupRateLimit": limits.rate and not limits.rate.tokens(bucket, now_ms),
            "GroupMaxInFlight": is_full,
            **dict.fromkeys(self._queue_wide_reasons, True),
        }
        names = tuple(name for name, applies in reasons.items() if applies and counts.visible)
        return GroupStatus(group_id, counts, Override.decode(override), names)


class _StandardGroups(_Groups):
    _queue: GroupedQueue

    def name_of(self, group_id: str) -> str:
        return f"{group_number(group_id):016x}"

    async def size(self, name: str) -> int:
        return (await self._queue.group(FIRST_GROUP_LANE + int(name, 16)).read()).head.messages

    async def status(self, name: str) -> GroupStatus | None:
        group = await self._queue.group(FIRST_GROUP_LANE + int(name, 16)).read()
        if (head := group.head).is_empty:
            return None
        counts, is_full = await self._queue.count_group(group), head.next_permit_ms(group.limits)
        return self._described(
            head.group_id, counts, head.override, head.bucket, is_full=bool(is_full)
        )


class _FifoGroups(_Groups):
    _queue: FifoQueue

    def name_of(self, group_id: str) -> str:
        return group_digest(self._queue.record, group_id)

    async def size(self, name: str) -> int:
        pointer = await self._queue.group(name).read_pointer()
        return sum((await self._queue.count_group(pointer))[:3]) if pointer else 0

    async def status(self, name: str) -> GroupStatus | None:
        pointer = await self._queue.group(name).read_pointer()
        if pointer is None or (group_id := await self._group_id(pointer)) is None:
            return None
        counts, progress = await self._queue.count_group(pointer), pointer.progress
        return self._described(group_id, counts, progress.override, progress.bucket)

    async def _group_id(self, pointer: Pointer) -> str | None:
        """Read the group's id from one of its messages. Retry if a consumer deletes that one."""
        for _ in range(MAX_ATTEMPTS):
            with suppress(TryAgain):
                async with aclosing(self._queue.messages_in(pointer, -1)) as messages:
                    async for _, message in messages:
                        (content,) = (
                            await self._queue.read_contents([message]) if message else [None]
                        )
                        if content:
                            return content.system_attributes[GROUP_ID]
                return None
            if (current := await self._queue.group(pointer.group).read_pointer()) is None:
                return None
            pointer = current
        raise TryAgain("A group kept changing while it was being read.")


def _groups_of(queue: QueueType, queue_wide_reasons: Sequence[str]) -> _Groups:
    return (_FifoGroups if queue.record.is_fifo else _StandardGroups)(queue, queue_wide_reasons)
