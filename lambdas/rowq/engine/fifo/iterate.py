"""Going through a FIFO queue group by group, in an order that consumers cannot change.

Pointers move along the timeline as their groups are served. So a walk first lists the groups, and
then takes them in the order in which they last stopped being empty.
"""

import asyncio
import re
from bisect import bisect_left
from contextlib import aclosing
from functools import partial

from rowq.engine.base.concurrency import gather_all
from rowq.engine.base.errors import TryAgain
from rowq.engine.core.context import EngineContext
from rowq.engine.core.iteration import MOVE_MARGIN_MS, Cursor, Entries
from rowq.engine.core.transaction import MAX_ATTEMPTS
from rowq.engine.fifo.find import messages
from rowq.engine.fifo.groups import Group
from rowq.engine.fifo.listing_cache import GroupListing
from rowq.engine.fifo.pointers import Pointer, as_pointer, sent_ms_of
from rowq.engine.model import ids
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.rows import Row, lane_partition, time_bound
from rowq.engine.timeline.scan import MAX_PAGE_ROWS, read_pages

MAX_LISTED_GROUPS = 50_000
# A shorter list is one read, and not worth a place in the cache.
CACHED_FROM_GROUPS = 100
# A pointer that moves during a pass can be missed, so passes go on until this many find no more.
CLEAN_PASSES = 2
MAX_PASSES = 8

_ORDER = re.compile(r"[0-9a-f]{31}")


async def walk(
    context: EngineContext,
    queue: Queue,
    start: Cursor | None,
    *,
    after: str = "",
    before: str = "~",
) -> Entries:
    """A place's sort key is the group's place in the order, a dot, and the id of the walk."""
    order, _, walk_id = start.sort.partition(".") if start else ("", "", "")
    position = start.position if start else None
    if not (
        walk_id and _ORDER.fullmatch(order)
    ):  # A place that 0.1.0 gave says nothing in this order, so the walk starts again.
        order, walk_id = "", f"{context.rng.getrandbits(48):x}"
    # With this in the token, 0.1.0 refuses it instead of misreading it.
    started_ms = (start and start.started_ms) or context.clock.now_ms()
    cache_key, listing = queue.prefix + walk_id, None
    if (cached := context.group_listings.get(cache_key)) and cached.start <= order:
        listing = cached
    while True:
        if listing is None:
            listing = await _list_groups(context, queue, order)
            if len(listing.groups) >= CACHED_FROM_GROUPS:
                context.group_listings.put(cache_key, listing)
        for index in range(bisect_left(listing.groups, (order, "")), len(listing.groups)):
            next_order, hint = listing.groups[index]
            position, order = position if next_order == order else -1, next_order
            if position is not None:
                place = Cursor(0, f"{order}.{walk_id}", position, started_ms)
                async with aclosing(_walk_group(context, queue, place, hint)) as stops:
                    async for stop in stops:
                        yield stop
                position = None
                yield place._replace(position=None), None
                await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.
        if not listing.is_cut:
            return
        listing = None


def group_at(place: Cursor) -> str:
    return place.sort.partition(".")[0][-ids.GROUP_DIGITS :]


async def _walk_group(context: EngineContext, queue: Queue, place: Cursor, hint: str) -> Entries:
    position, failures = place.position or -1, 0
    while failures < MAX_ATTEMPTS:
        pointer = await Group(context, queue, group_at(place)).find_pointer(hint)
        # A group that has emptied and filled again has a later place in the order.
        if pointer is None or (pointer.born and pointer.born != int(place.sort[:14], 16)):
            return
        try:
            async with aclosing(messages(context, queue, pointer, position)) as onward:
                async for position, found in onward:
                    failures = 0
                    yield place._replace(position=position), found
            return
        except TryAgain:  # A consumer has trimmed the log since the pointer was read.
            failures += 1
    raise TryAgain("A group kept changing while it was being read.")


async def _list_groups(context: EngineContext, queue: Queue, start: str) -> GroupListing:
    """The first groups from `start` on. It includes each that has held a message throughout."""
    hints: dict[str, str] = {}
    started_ms, end, after, clean_passes = context.clock.now_ms(), "~", "", 0
    for _ in range(MAX_PASSES):
        pass_started_ms, reads, found_more = context.clock.now_ms(), 0, False
        for lane in queue.lanes.all_numbers():
            partition, parse = lane_partition(queue, lane), partial(Pointer, queue)
            async for rows in read_pages(
                context.store, partition, parse, after=after, before="~", rows=MAX_PAGE_ROWS
            ):
                reads += 1
                for row, born in zip(rows, await _births(context, queue, rows), strict=True):
                    if start <= (order := f"{born:014x}{row.identity}") < end:
                        found_more |= order not in hints and sent_ms_of(born) <= started_ms
                        hints[order] = row.key.sort
                if len(hints) > 2 * MAX_LISTED_GROUPS:
                    *kept, (end, _) = sorted(hints.items())[: MAX_LISTED_GROUPS + 1]
                    hints = dict(kept)
        clean_passes = 0 if found_more else clean_passes + 1
        was_atomic = reads == 1 and not after and not context.store.traits.shared
        if was_atomic or clean_passes == CLEAN_PASSES:
            return GroupListing(start, sorted(hints.items()), is_cut=end != "~")
        after = time_bound(max(0, pass_started_ms - MOVE_MARGIN_MS))
    raise TryAgain("The groups kept moving while they were being listed.")


async def _births(context: EngineContext, queue: Queue, rows: list[Row]) -> list[int]:
    pointers = [as_pointer(row) for row in rows]
    undated = [Group(context, queue, each.group) for each in pointers if not each.born]
    heads = iter(await gather_all([group.read_head() for group in undated]))
    return [each.born or next(heads).born for each in pointers]
