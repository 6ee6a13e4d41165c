"""Going through a queue with limited groups: its open lanes, and then each group's lane."""

import asyncio
from bisect import bisect_left
from collections.abc import AsyncGenerator, MutableMapping, Sequence
from contextlib import aclosing

from rowq.engine.core.group_listing import CACHED_FROM_GROUPS, GroupListing, Ranked, list_groups
from rowq.engine.core.iteration import Cursor, Entries
from rowq.engine.core.queue_type import QueueType
from rowq.engine.groups.pointer import FIRST_GROUP_LANE, GroupPointer
from rowq.engine.standard.iterate import iterate_lane, iterate_rows
from rowq.engine.timeline.rows import Row

Listings = MutableMapping[str, GroupListing]


async def iterate_with_groups(
    queue: QueueType, listings: Listings, start: Cursor | None, after: str, before: str
) -> Entries:
    if start is None or start.lane < FIRST_GROUP_LANE:
        async with aclosing(iterate_rows(queue, start, after, before)) as entries:
            async for entry in entries:
                yield entry
        start = Cursor(FIRST_GROUP_LANE, "", started_ms=queue.clock.now_ms())
        listings.pop(f"{queue.record.prefix}{start.started_ms}", None)
    cache_key = f"{queue.record.prefix}{start.started_ms}"
    async for lane in group_lanes(queue, start.lane, listings, cache_key):
        cursor = start if lane == start.lane else Cursor(lane, "", started_ms=start.started_ms)
        async with aclosing(iterate_lane(queue, cursor, after, before)) as entries:
            async for entry in entries:
                yield entry
        yield Cursor(lane + 1, "", started_ms=start.started_ms), None


async def group_lanes(
    queue: QueueType, first: int, listings: Listings, cache_key: str
) -> AsyncGenerator[int, None]:
    """The groups' lanes in order, from `first`. Only a group that empties can be missed."""
    rank, listing = f"{first:x}", listings.get(cache_key)
    while True:
        if listing is None or listing.start > rank:
            listing = await list_groups(queue, rank, _ranked)
            if len(listing.groups) >= CACHED_FROM_GROUPS:
                listings[cache_key] = listing
        for listed, _ in listing.groups[bisect_left(listing.groups, (rank, "")) :]:
            yield int(listed, 16)
            rank = f"{int(listed, 16) + 1:x}"
            await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.
        if not listing.has_more:
            return
        listing = None


async def _ranked(rows: Sequence[Row]) -> list[Ranked]:
    return [
        Ranked(f"{FIRST_GROUP_LANE + row.number:x}", row.key.sort, row.since_ms)
        for row in rows
        if isinstance(row, GroupPointer)
    ]
