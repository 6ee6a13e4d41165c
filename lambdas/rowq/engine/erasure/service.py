"""The erasure job: rounds through the tables, the blobs and the payloads, a page at a time.

A shared store has a round twice a day, and keeps the round's place in an item. A local store has
one at every run: the first looks at everything, and later ones at what this process has left.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from functools import partial

from cachetools import LRUCache

from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import OpenQueue
from rowq.engine.erasure import blobs, epochs, payloads
from rowq.engine.erasure.archives import ArchiveEraser
from rowq.engine.erasure.expired import erase_from_log, remove_expired
from rowq.engine.erasure.failures import erase_reports
from rowq.engine.failures.reports import reported_message
from rowq.engine.fifo.group import Group
from rowq.engine.model.queue import Queue
from rowq.engine.queues.repository import CACHED_QUEUES
from rowq.store import Blob, Key, Put, Table, lifetimes
from rowq.store.payloads import Payloads

ROUND_INTERVAL_MS = 12 * 3600 * 1000
PLACE = Key(Table.QUEUES, "#jobs#erasure", "round")
LISTED_QUEUES = 200
# After this many failures in a row, the round goes on without the rest of that stage.
MAX_FAILURES = 10

_TABLES = (Table.VISIBILITY, Table.MESSAGES, Table.DEDUP)

# It is given a place, "" at first, and returns the next one or None.
Stage = Callable[[str], Awaitable[str | None]]


@dataclass
class Round:
    started_ms: int = 0
    # Whether it goes through the tables, which on DynamoDB is a scan.
    scans_tables: int = 0
    # Empty once the round has ended.
    stage: str = ""
    place: str = ""
    failures: int = 0
    # Whether it has left out part of a stage, so that the next round must look at everything.
    has_gaps: int = 1
    # Changes of settings before this time were dealt with by an earlier round.
    since_ms: int = 0


class Erasure:
    """Every page is safe to repeat, to interrupt, and to work on in two processes at once."""

    def __init__(self, context: EngineContext, open_queue: OpenQueue) -> None:
        self._context = context
        self._open_queue = open_queue
        self._is_shared = context.store.traits.shared
        self._round = Round()
        self._is_thorough = True
        # By a queue's prefix: no message of it began its retention before this.
        self._oldest_ms: LRUCache[str, int] = LRUCache(CACHED_QUEUES)

    async def run(self, until_ms: int, payload_store: Payloads | None = None) -> None:
        """Go on with the round that is under way, or start one if that is due."""
        context, stages = self._context, self._stages(payload_store)
        if self._is_shared:
            stored = await context.store.get(PLACE) or {}
            self._round = Round(
                **{name: stored[name] for name in asdict(Round()) if name in stored}
            )
        if self._round.stage not in stages and not await self._start_round(next(iter(stages))):
            return
        current = self._round
        while current.stage and context.clock.now_ms() < until_ms:
            has_worked = await self._advance(stages)
            if self._is_shared:
                await context.store.write(Put(PLACE, asdict(current)))
            if not has_worked:
                return
            await asyncio.sleep(0)  # SQLite's reads never give other requests their turn.

    async def _advance(self, stages: dict[str, Stage]) -> bool:
        """Work on one page. Returns False after a failure, which the next run tries again."""
        context, current = self._context, self._round
        try:
            place = await stages[current.stage](current.place)
        except Exception as error:
            context.errors.report(None, f"erase deleted data ({current.stage})", error)
            context.erasure_candidates.is_complete = False
            current.failures += 1
            if current.failures < MAX_FAILURES:
                return False
            place, current.has_gaps = None, 1
        current.place, current.failures = place or "", 0
        if place is None:
            names = [*stages, ""]
            current.stage = names[names.index(current.stage) + 1]
        return True

    async def _start_round(self, first_stage: str) -> bool:
        context, last, now_ms = self._context, self._round, self._context.clock.now_ms()
        scans_tables, since_ms = True, 0
        if not self._is_shared:
            self._is_thorough = bool(last.has_gaps) or not context.erasure_candidates.is_complete
            context.erasure_candidates.is_complete = True
        elif abs(now_ms - last.started_ms) < ROUND_INTERVAL_MS:
            return False
        elif not last.has_gaps:
            since_ms = min(last.started_ms, now_ms) - 2 * epochs.GRACE_MS
            scans_tables = await context.index.any_ended_since(since_ms)
        self._round = Round(now_ms, int(scans_tables), first_stage, has_gaps=0, since_ms=since_ms)
        return True

    def _stages(self, payload_store: Payloads | None) -> dict[str, Stage]:
        stages: dict[str, Stage] = {f"table {each}": partial(self._table, each) for each in _TABLES}
        if not self._is_shared:
            stages |= {"expired messages": self._expired, "leftovers": self._leftovers}
        stages["archives"] = self._archives
        stages |= {f"blobs {each}": partial(self._blobs, each) for each in lifetimes.DAYS}
        if payload_store:
            context = self._context
            stages["payloads"] = payloads.PayloadEraser(
                context.store,
                context.queues,
                context.clock,
                context.errors,
                self._open_queue,
                payload_store,
            ).erase_page
        return stages

    async def _table(self, table: Table, place: str) -> str | None:
        def note_item(queue: Queue, key: Key) -> None:
            if stored_id := reported_message(queue, key):
                self._context.erasure_candidates.add_reports(queue.name, stored_id)
            elif queue.is_fifo and key.partition.startswith(start := f"{queue.prefix}g"):
                self._context.erasure_candidates.add_group(
                    queue.name, key.partition.removeprefix(start)
                )

        if not self._round.scans_tables:
            return None
        checks_items = table is Table.MESSAGES and self._is_thorough and not self._is_shared
        after = Key(table, *json.loads(place)) if place else None
        resume = await epochs.erase_page(
            self._context.store, self._epochs(), table, after, note_item if checks_items else None
        )
        if checks_items:
            await self._erase_from_logs()
            await self._erase_reports()
        return json.dumps(resume[1:]) if resume else None

    async def _archives(self, place: str) -> str | None:
        eraser = ArchiveEraser(self._context, self._open_queue, self._round.since_ms)
        return await eraser.erase_page(place)

    async def _blobs(self, lifetime: str, place: str) -> str | None:
        return await self._blob_eraser(thorough=self._is_thorough).erase_page(lifetime, place)

    async def _expired(self, place: str) -> str | None:
        context = self._context
        names = await context.index.names(after=place, limit=LISTED_QUEUES)
        for name in names:
            await context.errors.attempt(name, "erase expired messages", self._remove_expired(name))
        return names[-1] if len(names) == LISTED_QUEUES else None

    async def _remove_expired(self, name: str) -> None:
        if (queue := await self._context.queues.find(name)) is None:
            return
        # A time in the future was noted by a clock that has been corrected since.
        if (
            not queue.retention_cutoff_ms
            < self._oldest_ms.get(queue.prefix, 0)
            <= self._context.clock.now_ms()
        ):
            oldest_ms = await remove_expired(
                self._open_queue(queue), self._context.erasure_candidates
            )
            self._oldest_ms[queue.prefix] = oldest_ms

    async def _leftovers(self, place: str) -> None:
        await self._erase_from_logs()
        await self._erase_reports()
        names = self._context.erasure_candidates.take_blobs()
        await self._blob_eraser(thorough=True).erase_unneeded([Blob(name, 0) for name in names])

    async def _erase_from_logs(self) -> None:
        for name, group in self._context.erasure_candidates.take_groups():
            if queue := await self._context.queues.find(name, fresh=True):
                await erase_from_log(Group(self._context, queue, group), queue)
            await asyncio.sleep(0)

    async def _erase_reports(self) -> None:
        await erase_reports(
            self._context.queues, self._context.erasure_candidates, self._open_queue
        )

    def _epochs(self) -> epochs.Epochs:
        return epochs.Epochs(self._context.queues, self._context.clock, shared=self._is_shared)

    def _blob_eraser(self, *, thorough: bool) -> blobs.BlobEraser:
        store, candidates = self._context.store, self._context.erasure_candidates
        return blobs.BlobEraser(
            store, self._epochs(), candidates, self._open_queue, thorough=thorough
        )
