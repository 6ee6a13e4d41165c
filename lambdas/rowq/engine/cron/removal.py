"""Deleting cron jobs, one at a time or because their queue is gone."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from rowq.engine.core.context import EngineContext
from rowq.engine.cron.records import Record
from rowq.engine.cron.target import Targets
from rowq.engine.cron.timetable import Timetable
from rowq.store import ConditionFailed

# Each sweep overlaps the last by this much, to see deletions that a slow process or clock recorded.
OVERLAP_MS = 90_000


def new_revision(context: EngineContext) -> str:
    return f"{context.rng.getrandbits(64):x}"


async def remove(context: EngineContext, record: Record) -> None:
    await context.store.transact(record.deleting(new_revision(context)))


async def remove_orphans(
    context: EngineContext,
    targets: Targets,
    timetable: Timetable,
    name: str,
    records: Sequence[Record],
    until_ms: int | None = None,
) -> bool:
    """Delete those jobs that do not belong to the queue. Returns False if time ran out."""
    # The queue is read after the records, so a new queue's job is not compared with the old queue.
    queue = await targets.find(name)
    for record in records:
        if until_ms and context.clock.now_ms() >= until_ms:
            return False
        if not record.belongs_to(queue):
            with suppress(ConditionFailed):
                await remove(context, record)
            await timetable.read(record.id)
    return True


class Sweeper:
    """Erases the jobs of deleted queues, including those that are paused or rarely due."""

    def __init__(self, context: EngineContext, targets: Targets, timetable: Timetable) -> None:
        self._targets = targets
        self._context = context
        self._timetable = timetable
        self._swept_ms: int | None = None

    async def run(self, until_ms: int) -> None:
        context, started_ms = self._context, self._context.clock.now_ms()
        by_queue = defaultdict(list)
        for record in await self._possible_orphans(started_ms):
            by_queue[record.id.queue].append(record)
        # In a random order, each queue has its turn even if no run gets through them all.
        for name in context.rng.sample(list(by_queue), len(by_queue)):
            removing = remove_orphans(
                context, self._targets, self._timetable, name, by_queue[name], until_ms
            )
            if await context.errors.attempt(name, "delete its cron jobs", removing) is False:
                return
        self._swept_ms = started_ms

    async def _possible_orphans(self, now_ms: int) -> list[Record]:
        """Every job on the first run. After that, only those whose targets have just ended."""
        if self._swept_ms is None or not any(self._timetable):
            return list(self._timetable)
        ended = await self._context.index.ended_since(min(self._swept_ms, now_ms) - OVERLAP_MS)
        return [record for record in self._timetable if record.id.queue in ended] if ended else []
