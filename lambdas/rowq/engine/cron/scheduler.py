"""The background job that waits for each occurrence and has it sent.

Nothing is enqueued ahead of its time. So a change, a deletion or a purge has no message to take
back, and a FIFO queue, which cannot delay a single message, needs no special case.
"""

import asyncio
import zlib
from collections import defaultdict, deque
from collections.abc import Sequence

from rowq.engine.base.clock import CLOCK_ERROR_MS
from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.context import EngineContext
from rowq.engine.cron.firing import Firing
from rowq.engine.cron.records import JobId, Record
from rowq.engine.cron.removal import Sweeper
from rowq.engine.cron.target import Targets, occurrences_at_once
from rowq.engine.cron.timetable import Timetable

TRANSACTIONS_AT_ONCE = 16
# A queue gets one more concurrent transaction for each this many due jobs.
JOBS_PER_SERIES = 50
# While it waits, the scheduler looks for new jobs this often.
REFRESH_MS = 20_000


class Scheduler:
    def __init__(self, context: EngineContext, targets: Targets) -> None:
        self._context = context
        self._clock = context.clock
        self._timetable = Timetable(context.store, context.clock, context.errors)
        self._firing = Firing(context, targets, self._timetable)
        self._sweeper = Sweeper(context, targets, self._timetable)

    async def run(self, until_ms: int, *, wait_ms: int = 0) -> None:
        """Send what is due, and go on for as long as the next occurrence is within `wait_ms`."""
        await self._timetable.refresh()
        started_ms = refreshed_ms = self._clock.now_ms()
        if self._context.store.traits.shared:
            # Another process has probably sent these, and a read costs less than a failed write.
            late = self._timetable.due(started_ms - CLOCK_ERROR_MS)
            await self._timetable.reread([record.id for record in late])
        # The second bound ends the run if the clock goes back.
        while started_ms - CLOCK_ERROR_MS <= (now_ms := self._clock.now_ms()) < until_ms:
            if due := self._timetable.due(now_ms):
                await self._fire(due, until_ms)
            elif (next_ms := self._worth_waiting_for(min(now_ms + wait_ms, until_ms))) is None:
                return
            else:
                await self._clock.sleep(min(next_ms - now_ms, REFRESH_MS))
            if self._clock.now_ms() - refreshed_ms >= REFRESH_MS:
                await self._timetable.refresh()
                refreshed_ms = self._clock.now_ms()

    async def next_due_ms(self) -> int | None:
        await self._timetable.refresh()
        return self._timetable.next_ms()

    async def erase_orphans(self, until_ms: int) -> None:
        """This uses the records that `run` has read, so it costs nothing if there are no jobs."""
        await self._sweeper.run(until_ms)

    def _worth_waiting_for(self, until_ms: int) -> int | None:
        """Waiting is billed on Lambda, so a job that keeps failing is left to the next run."""
        next_ms = self._timetable.next_ms()
        if next_ms is None or next_ms > until_ms:
            return None
        first = self._timetable.due(next_ms)
        is_wanted = any(not each.error for each in first) or any(
            not each.error for each in self._timetable.due(until_ms)
        )
        return next_ms if is_wanted else None

    async def _fire(self, due: Sequence[Record], until_ms: int) -> None:
        """Each job gets one transaction, so one with a long backlog holds up no other."""
        waiting = deque(self._series(due))

        async def work() -> None:
            while waiting and self._clock.now_ms() < until_ms:
                batches = waiting.popleft()
                await self._firing.fire(batches.popleft())
                if batches:
                    waiting.append(batches)
                await asyncio.sleep(0)

        await gather_all([work() for _ in range(min(len(waiting), TRANSACTIONS_AT_ONCE))])

    def _series(self, due: Sequence[Record]) -> list[deque[Sequence[JobId]]]:
        """Split the jobs into series of batches. A message group stays in one series, as its
        batches would conflict if they ran concurrently."""
        by_queue: dict[str, list[Record]] = defaultdict(list)
        for record in sorted(due, key=lambda each: (each.progress.next_ms, each.id)):
            by_queue[record.id.queue].append(record)
        series: dict[tuple[str, int], list[JobId]] = defaultdict(list)
        for queue, records in by_queue.items():
            count = min(TRANSACTIONS_AT_ONCE, 1 + len(records) // JOBS_PER_SERIES)
            for record in records:
                group = record.terms.group_id or record.id.name
                series[queue, zlib.crc32(group.encode()) % count].append(record.id)
        return [
            deque(_batches(jobs, occurrences_at_once(queue))) for (queue, _), jobs in series.items()
        ]


def _batches(jobs: Sequence[JobId], size: int) -> list[Sequence[JobId]]:
    return [jobs[start : start + size] for start in range(0, len(jobs), size)]
