"""Counting every queue, for its gauges and for the two totals that the alarms watch.

A round takes the queues in order of name. One that does not fit in a tick goes on in the next.
"""

import asyncio
import logging
from collections import Counter, deque
from contextlib import suppress

from rowq.engine import Counts, Engine, QueueDoesNotExist, gather_all
from rowq.handlers.metrics import Metric, has_metrics, publish
from rowq.store import Item, Key, Put, Table

log = logging.getLogger(__name__)

# No count begins after this much of a tick's survey, and none takes longer than the next.
SURVEY_MS = 30_000
COUNT_WITHIN_S = 10
QUEUES_AT_ONCE = 4
QUEUES_A_TICK = 2_000
# Of its retention.
NEAR_EXPIRY = 0.8
# A queue that has emptied reports zeros for long enough for a scaling policy to scale in.
ZEROS_MS = 30 * 60_000

TOTALS = ("DeadLetters", "QueuesNearExpiry")
# Where the round has got to, its totals so far, and those that were last published.
PLACE = Key(Table.QUEUES, "#survey", "place")
_START: Item = {"after": "", "gaps": 0} | {
    name: 0 for total in TOTALS for name in (total, f"Last{total}")
}


class Survey:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._zeros_until_ms: dict[str, int] = {}

    async def advance(self) -> None:
        """A queue that cannot be counted holds up no other, and is raised at the end."""
        engine, until_ms = self._engine, self._engine.clock.now_ms() + SURVEY_MS
        place = await engine.store.get(PLACE) or _START
        listed = await engine.list_queues("", after=place["after"], limit=QUEUES_A_TICK + 1)
        waiting, failed = deque(listed[:QUEUES_A_TICK]), []
        totals = Counter({total: place[total] for total in TOTALS})
        after = place["after"]

        async def work() -> None:
            nonlocal after
            while waiting and engine.clock.now_ms() < until_ms:
                name = after = waiting.popleft()
                try:
                    with suppress(QueueDoesNotExist):
                        totals.update(await asyncio.wait_for(self._count(name), COUNT_WITHIN_S))
                except Exception:
                    log.exception("Could not count %s", name)
                    failed.append(name)

        await gather_all([work() for _ in range(QUEUES_AT_ONCE)])
        ended = not waiting and len(listed) <= QUEUES_A_TICK
        await self._conclude(place, totals, after=None if ended else after, gaps=len(failed))
        self._zeros_until_ms = {
            name: end_ms for name, end_ms in self._zeros_until_ms.items() if end_ms > until_ms
        }
        if failed:
            raise RuntimeError(f"Could not count {len(failed)} queues, {failed[0]} among them.")

    async def _conclude(
        self, place: Item, totals: Counter[str], *, after: str | None, gaps: int
    ) -> None:
        """Only a whole round can lower a total, so no alarm clears for want of a look."""
        gaps += place["gaps"]
        whole = after is None and not gaps
        shown = {
            name: totals[name] if whole else max(totals[name], place[f"Last{name}"])
            for name in TOTALS
        }
        publish([Metric(name, [value]) for name, value in shown.items()])
        reached = {**_START, **{f"Last{name}": value for name, value in shown.items()}}
        if after is not None:
            log.warning("The queues after %r will be counted at the next tick.", after)
            reached |= {"after": after, "gaps": gaps, **totals}
        if reached != place:
            await self._engine.store.write(Put(PLACE, reached))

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
            Metric("ApproximateAgeOfOldestMessage", [age_s], "Seconds"),
        ],
        queue=queue,
    )
