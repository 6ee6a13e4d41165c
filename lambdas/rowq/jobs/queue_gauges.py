"""The job that counts every queue, for its gauges and for the two totals that the alarms watch.

A round counts the queues in order of name. If it does not finish in one run, the next run continues
it from the progress that is stored in the queues table.
"""

import asyncio
import logging
from collections import Counter, deque
from contextlib import suppress

from aws_lambda_powertools.metrics import MetricUnit

from rowq.engine import Counts, Engine, QueueDoesNotExist, gather_all
from rowq.store import Item, Key, Put, Table
from rowq.telemetry.metrics import Metric, has_metrics, publish

log = logging.getLogger(__name__)

# A run starts no further count after this long.
RUN_MS = 30_000
COUNT_TIMEOUT_S = 10
CONCURRENT_COUNTS = 4
QUEUES_PER_RUN = 2_000
# A queue is near expiry once its oldest message has used this fraction of the retention period.
NEAR_EXPIRY = 0.8
# A queue that has emptied publishes zeros for this long, so that a scaling policy can scale in.
ZEROS_MS = 30 * 60_000

TOTALS = ("DeadLetters", "QueuesNearExpiry")
# This item holds the last queue counted (`after`), the number of failed counts (`gaps`), the
# round's totals so far, and the totals that were last published (`Last...`).
PROGRESS_KEY = Key(Table.QUEUES, "#survey", "place")
_NEW_ROUND: Item = {"after": "", "gaps": 0} | {
    name: 0 for total in TOTALS for name in (total, f"Last{total}")
}


class QueueGauges:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._zeros_until_ms: dict[str, int] = {}

    async def run(self) -> None:
        """If a queue cannot be counted, the others still are, and the run then fails."""
        engine, until_ms = self._engine, self._engine.clock.now_ms() + RUN_MS
        progress = await engine.store.get(PROGRESS_KEY) or _NEW_ROUND
        after = progress["after"]
        listed = await engine.list_queues("", after=after, limit=QUEUES_PER_RUN + 1)
        waiting, failed = deque(listed[:QUEUES_PER_RUN]), []
        totals = Counter({total: progress[total] for total in TOTALS})

        async def count_waiting() -> None:
            nonlocal after
            while waiting and engine.clock.now_ms() < until_ms:
                name = after = waiting.popleft()
                try:
                    with suppress(QueueDoesNotExist):
                        totals.update(await asyncio.wait_for(self._count(name), COUNT_TIMEOUT_S))
                except Exception:
                    log.exception("Could not count %s", name)
                    failed.append(name)

        await gather_all([count_waiting() for _ in range(CONCURRENT_COUNTS)])
        ended = not waiting and len(listed) <= QUEUES_PER_RUN
        await self._save_totals(progress, totals, after=None if ended else after, gaps=len(failed))
        self._zeros_until_ms = {
            name: end_ms for name, end_ms in self._zeros_until_ms.items() if end_ms > until_ms
        }
        if failed:
            raise RuntimeError(f"Could not count {len(failed)} queues, {failed[0]} among them.")

    async def _save_totals(
        self, progress: Item, totals: Counter[str], *, after: str | None, gaps: int
    ) -> None:
        """Publish the totals, and store the round's progress.

        Only a complete round can lower a total, so an uncounted queue cannot clear an alarm.
        """
        gaps += progress["gaps"]
        is_complete = after is None and not gaps
        published = {
            name: totals[name] if is_complete else max(totals[name], progress[f"Last{name}"])
            for name in TOTALS
        }
        publish([Metric(name, [value]) for name, value in published.items()])
        updated = {**_NEW_ROUND, **{f"Last{name}": value for name, value in published.items()}}
        if after is not None:
            log.warning("The queues after %r will be counted at the next tick.", after)
            updated |= {"after": after, "gaps": gaps, **totals}
        if updated != progress:
            await self._engine.store.write(Put(PROGRESS_KEY, updated))

    async def _count(self, name: str) -> dict[str, int]:
        """Publish the queue's gauges, and return its part of the totals."""
        engine = self._engine
        queue, counts = await engine.queue(name), await engine.counts(name)
        now_ms, messages = engine.clock.now_ms(), counts.visible + counts.in_flight + counts.delayed
        age_s = counts.age_s(now_ms)
        is_watched = messages and has_metrics(queue)
        if is_watched:
            self._zeros_until_ms[name] = now_ms + ZEROS_MS
        if now_ms < self._zeros_until_ms.get(name, 0):
            _publish_gauges(name, counts, age_s)
            if await engine.held_back_by(queue, counts):
                publish([Metric("NumberOfMessagesHeldBack", [counts.visible])], queue=name)
        is_dead_letter_queue = is_watched and await engine.list_sources(name, after="", limit=1)
        return {
            "DeadLetters": messages if is_dead_letter_queue else 0,
            "QueuesNearExpiry": int(age_s >= NEAR_EXPIRY * queue.retention_s),
        }


def _publish_gauges(queue: str, counts: Counts, age_s: int) -> None:
    publish(
        [
            Metric("ApproximateNumberOfMessagesVisible", [counts.visible]),
            Metric("ApproximateNumberOfMessagesNotVisible", [counts.in_flight]),
            Metric("ApproximateNumberOfMessagesDelayed", [counts.delayed]),
            Metric("ApproximateAgeOfOldestMessage", [age_s], MetricUnit.Seconds),
        ],
        queue=queue,
    )
