"""Listing a queue's groups by their pointers, while consumers are moving those."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from rowq.engine.base.errors import TryAgain
from rowq.engine.core.iteration import MOVE_MARGIN_MS
from rowq.engine.core.queue_type import QueueType
from rowq.engine.timeline.rows import Row, time_bound
from rowq.engine.timeline.scan import MAX_PAGE_ROWS

MAX_LISTED_GROUPS = 50_000
# A shorter list is one read, and not worth a place in the cache.
CACHED_FROM_GROUPS = 100
# A pointer that moves during a pass can be missed, so passes go on until this many find no more.
CLEAN_PASSES = 2
MAX_PASSES = 8


class Ranked(NamedTuple):
    """A group, as its pointer shows it."""

    # Its place in an order that consumers cannot change.
    rank: str
    pointer: str
    # When it last stopped being empty.
    since_ms: int


class GroupListing(NamedTuple):
    # It holds the groups from this rank on.
    start: str
    # Each group's rank, and the sort key that its pointer had.
    groups: list[tuple[str, str]]
    has_more: bool


async def list_groups(
    queue: QueueType, start: str, ranked: Callable[[Sequence[Row]], Awaitable[list[Ranked]]]
) -> GroupListing:
    """The first groups from `start` on, including each that has held a message throughout."""
    hints = dict[str, str]()
    started_ms, end, after, clean_passes = queue.clock.now_ms(), "~", "", 0
    for _ in range(MAX_PASSES):
        pass_started_ms, reads, found_more = queue.clock.now_ms(), 0, False
        for lane in queue.record.lanes.all_numbers():
            async for rows in queue.pages(lane, after=after, rows=MAX_PAGE_ROWS):
                reads += 1
                for rank, pointer, since_ms in await ranked(rows):
                    if start <= rank < end:
                        found_more |= rank not in hints and since_ms <= started_ms
                        hints[rank] = pointer
                if len(hints) > 2 * MAX_LISTED_GROUPS:
                    *kept, (end, _) = sorted(hints.items())[: MAX_LISTED_GROUPS + 1]
                    hints = dict(kept)
        clean_passes = 0 if found_more else clean_passes + 1
        was_atomic = reads == 1 and not after and not queue.store.traits.shared
        if was_atomic or clean_passes == CLEAN_PASSES:
            return GroupListing(start, sorted(hints.items()), has_more=end != "~")
        after = time_bound(max(0, pass_started_ms - MOVE_MARGIN_MS))
    raise TryAgain("The groups kept moving while they were being listed.")
