"""Sampling a few rows of a lane, to find the tenants that have a backlog in it."""

from collections import Counter

from rowq.engine.base.clock import CLOCK_BOUND_MS
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.fairness.placement import tenant_of
from rowq.engine.model.attribute_table import SQS_MAX_DELAY_S
from rowq.engine.model.queue import Queue
from rowq.engine.timeline.rows import Row, lane_partition, time_bound
from rowq.engine.timeline.scan import retention_bound
from rowq.store import Item, Key, Table

# The tenant of each slot of a row, or one tenant for all of them.
TENANTS = "tn"
NO_TENANT = tenant_of("")

SAMPLE_ROWS = 64
# A flood has at least this many of the sample's messages, so that one batch is not a flood.
FLOOD_MESSAGES = 12
# It also has at least this share of them, because a sample of full rows is ten times as large.
FLOOD_SHARE = 1 / 8
# Parking keeps the leased rows at the front of a lane well below this number.
MAX_ROWS = 320
RECENT_MS = CLOCK_BOUND_MS + 250
# One read unit covers about this many small rows.
FIRST_PAGE_ROWS = 12


def tenant_attribute(tenants: list[str]) -> Item:
    if len(set(tenants)) > 1:
        return {TENANTS: "".join(tenants)}
    return {} if tenants[0] == NO_TENANT else {TENANTS: tenants[0]}


def _tenant_at(row: Row, slot: int) -> str:
    tenants: str = row.item.get(TENANTS, NO_TENANT)
    start = slot * len(NO_TENANT) % len(tenants)
    return tenants[start : start + len(NO_TENANT)]


class BacklogReader:
    def __init__(self, store: RetryingStore, queue: Queue, now_ms: int) -> None:
        self._store = store
        self._queue = queue
        self._now_ms = now_ms

    async def floods_in(self, lane: int, delay_s: int) -> list[str]:
        """The tenants with a backlog ahead of a message that is sent now with this delay."""
        due_ms = self._now_ms + delay_s * 1000
        waiting = await self._waiting(lane, "", due_ms, SAMPLE_ROWS)
        floods = _floods_among(waiting)
        if len(waiting) >= SAMPLE_ROWS:
            # A flood that is still arriving may lie behind a backlog of many small tenants.
            recent = time_bound(due_ms - RECENT_MS)
            floods += _floods_among(await self._waiting(lane, recent, due_ms, SAMPLE_ROWS))
        return list(dict.fromkeys(floods))

    async def is_idle(self, lane: int) -> bool:
        """Messages that are due within 15 minutes count too, as a flood may be delayed."""
        return not await self._waiting(lane, "", self._now_ms + SQS_MAX_DELAY_S * 1000, 1)

    async def _waiting(self, lane: int, after: str, due_ms: int, rows: int) -> list[list[str]]:
        """For each of the first rows that are due by then, the tenants of its waiting messages."""
        queue, partition = self._queue, lane_partition(self._queue, lane)
        resume: str | None = max(after, retention_bound(queue))
        before, waiting, rows_read = time_bound(due_ms + 1), list[list[str]](), 0
        while resume is not None and resume < before and rows_read < MAX_ROWS:
            limit = max(FIRST_PAGE_ROWS, rows - len(waiting), rows_read - len(waiting))
            items, resume = await self._store.range(
                Table.VISIBILITY, partition, after=resume, before=before, limit=limit
            )
            rows_read += len(items)
            for sort, item in items:
                row = Row(Key(Table.VISIBILITY, partition, sort), item)
                if slots := [slot for slot in row.slots if self._is_waiting(row, slot)]:
                    waiting.append([_tenant_at(row, slot) for slot in slots])
                if len(waiting) == rows:
                    return waiting
        return waiting

    def _is_waiting(self, row: Row, slot: int) -> bool:
        return not row.lease(slot) or row.until_ms(slot) <= self._now_ms


def _floods_among(rows: list[list[str]]) -> list[str]:
    messages = Counter(tenant for row in rows for tenant in row)
    least = max(FLOOD_MESSAGES, FLOOD_SHARE * messages.total())
    return [tenant for tenant, count in messages.most_common() if count >= least]
