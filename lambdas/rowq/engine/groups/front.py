"""The front of a limited group's lane: what it could deliver, and what is in the way."""

from collections.abc import Callable, Mapping

from rowq.engine.base.clock import due_after
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.receive_request import RowSlots
from rowq.engine.groups.group import Group
from rowq.engine.groups.head import message_digest
from rowq.engine.model.group_limits import NEVER_MS
from rowq.engine.timeline.rows import Row
from rowq.engine.timeline.scan import KEPT_ROWS, Scan
from rowq.store import Item, Key


class _ClaimedRow(Row):
    """A row whose messages count as leased from the moment that they have a permit."""

    __slots__ = ("_claimed",)

    def __init__(self, key: Key, item: Item, claims: Mapping[str, int]) -> None:
        super().__init__(key, item)
        self._claimed = {s: claims.get(message_digest(self.identity, s), 0) for s in self.slots}

    def available(self, now_ms: int) -> list[int]:
        return [slot for slot in super().available(now_ms) if not self._claimed[slot]]

    def available_ms(self) -> int:
        return min((_free_ms(self, slot) for slot in self.slots), default=self.due_ms)


def _free_ms(row: Row, slot: int) -> int:
    return max(row.until_ms(slot), row._claimed[slot] if isinstance(row, _ClaimedRow) else 0)


class Front:
    def __init__(
        self,
        queue: QueueType,
        group: Group,
        max_receives: Callable[[Row], int | None] = lambda _: None,
    ) -> None:
        self.group = group
        self._queue = queue
        self._now_ms = queue.clock.now_ms()
        self._claims = group.claims(self._now_ms)
        self._rows: list[Row] = []
        self._scan = Scan(
            queue.record,
            group.lane,
            self._parse,
            now_ms=self._now_ms,
            until_ms=NEVER_MS,
            max_receives=max_receives,
        )
        self.obstacles = self._scan.obstacles
        self.misdated: list[Row] = []

    async def read(self, messages: int) -> "Front":
        """Find that many available messages, and one extra to learn whether any will be left."""
        wanted = messages + 1
        await self._scan.read(
            self._queue.store,
            wanted,
            page_rows=len(self._claims) + wanted + 1,
            choice=wanted,
            max_rows=KEPT_ROWS,
        )
        now_ms = self._queue.clock.now_ms()
        self.misdated = [row for row in self._rows if row.is_misdated(now_ms)]
        return self

    @property
    def available(self) -> RowSlots:
        return self._scan.ready

    @property
    def is_crowded(self) -> bool:
        """Whether it has more obstacles than a scan keeps."""
        return self._scan.overflowed

    @property
    def needs_cleanup(self) -> bool:
        obstacles = self.obstacles
        return bool(obstacles.expired or obstacles.exhausted or self.misdated)

    def ready_ms(self, taken: Mapping[tuple[str, int], int]) -> int:
        """When a message is next available, once those with these ids and slots are leased."""
        scan = self._scan
        times = [
            taken.get((row.identity, slot)) or _free_ms(row, slot)
            for row, _ in scan.ready
            for slot in row.slots
        ]
        ready_ms = min([scan.next_due_ms, *times])
        if self.needs_cleanup or scan.overflowed or not scan.finished:
            ready_ms = min(ready_ms, due_after(self._now_ms, 0))
        # All past times mean the same, and raising the head's time would need a guard on sends.
        return min(ready_ms, self.group.head.ready_ms) if ready_ms <= self._now_ms else ready_ms

    def _parse(self, key: Key, item: Item) -> Row:
        self._rows.append(Row(key, item))
        return _ClaimedRow(key, item, self._claims) if self._claims else self._rows[-1]
