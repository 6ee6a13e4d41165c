"""Going through a FIFO queue group by group, in an order that consumers cannot change.

Pointers move along the timeline as their groups are served. So an iteration first lists the groups,
and then takes them in the order in which they last stopped being empty.
"""

import asyncio
import re
from bisect import bisect_left
from collections.abc import Callable, MutableMapping, Sequence
from contextlib import aclosing

from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import TryAgain
from rowq.engine.core.group_listing import CACHED_FROM_GROUPS, GroupListing, Ranked, list_groups
from rowq.engine.core.iteration import Cursor, Entries
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.transaction import MAX_ATTEMPTS
from rowq.engine.fifo.group import Group
from rowq.engine.fifo.pointer import as_pointer, sent_ms_of
from rowq.engine.model import ids
from rowq.engine.timeline.rows import Row

# A group's rank in the order: its first sequence number since it was empty, and then its digest.
_RANK = re.compile(r"[0-9a-f]{31}")


def group_at(cursor: Cursor) -> str:
    return cursor.sort.partition(".")[0][-ids.GROUP_DIGITS :]


class GroupIterator:
    def __init__(
        self,
        queue: QueueType,
        group: Callable[[str], Group],
        listings: MutableMapping[str, GroupListing],
    ) -> None:
        self._queue = queue
        self._group = group
        # It saves listing the groups again for each page. The result does not depend on it.
        self._listings = listings

    async def entries(self, start: Cursor | None) -> Entries:
        """A cursor's sort key is the group's rank, a dot, and the id of the iteration."""
        rank, _, iteration_id = start.sort.partition(".") if start else ("", "", "")
        position = start.position if start else None
        # A cursor from 0.1.0 means nothing in this order, so the iteration starts again.
        if not (iteration_id and _RANK.fullmatch(rank)):
            rank, iteration_id = "", f"{self._queue.rng.getrandbits(48):x}"
        # With this in the token, 0.1.0 refuses the token instead of misreading it.
        started_ms = (start and start.started_ms) or self._queue.clock.now_ms()
        cache_key = self._queue.record.prefix + iteration_id
        listing = self._listings.get(cache_key)
        while True:
            if listing is None or listing.start > rank:
                listing = await list_groups(self._queue, rank, self._ranked)
                if len(listing.groups) >= CACHED_FROM_GROUPS:
                    self._listings[cache_key] = listing
            for next_rank, hint in listing.groups[bisect_left(listing.groups, (rank, "")) :]:
                position, rank = position if next_rank == rank else -1, next_rank
                if position is not None:
                    cursor = Cursor(0, f"{rank}.{iteration_id}", position, started_ms)
                    async with aclosing(self._group_entries(cursor, hint)) as entries:
                        async for entry in entries:
                            yield entry
                    position = None
                    yield cursor._replace(position=None), None
                    await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.
            if not listing.has_more:
                return
            listing = None

    async def _group_entries(self, cursor: Cursor, hint: str) -> Entries:
        position, failures = cursor.position or -1, 0
        while failures < MAX_ATTEMPTS:
            group = self._group(group_at(cursor))
            pointer, head = await group.read_pointer(hint), group.head
            if not (pointer and head):
                return
            # A group that has emptied and filled again has a later rank, and is read there.
            if {pointer.start_sequence, head.start_sequence} - {0, int(cursor.sort[:14], 16)}:
                return
            try:
                async with aclosing(self._queue.messages_in(pointer, position)) as messages:
                    async for position, message in messages:
                        if position >= head.next:
                            return
                        failures = 0
                        yield cursor._replace(position=position), message
                return
            except TryAgain:  # A consumer has trimmed the log since the pointer was read.
                failures += 1
        raise TryAgain("A group kept changing while it was being read.")

    async def _ranked(self, rows: Sequence[Row]) -> list[Ranked]:
        pointers = [as_pointer(row) for row in rows]
        undated = [self._group(each.group) for each in pointers if not each.start_sequence]
        heads = iter(await gather_all([group.read_head() for group in undated]))
        firsts = [each.start_sequence or next(heads).start_sequence for each in pointers]
        return [
            Ranked(f"{first:014x}{each.group}", each.key.sort, sent_ms_of(first))
            for each, first in zip(pointers, firsts, strict=True)
        ]
