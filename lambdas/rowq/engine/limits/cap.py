"""Finding and taking free permits of `MaxInFlight`, for a receive."""

from rowq.engine.core.queue_type import QueueType
from rowq.engine.limits import permits
from rowq.engine.limits.earlier_leases import RECHECK_MS, EarlierLeases
from rowq.engine.limits.permits import Permit, PermitItem
from rowq.engine.queues.repository import is_known_everywhere

# One read unit covers this many items. With more, a receive first tries one of them at random.
ITEMS_PER_READ = 5

# This attribute names the cap's generation once its earlier leases have all ended, so that new
# processes need not search for them.
_CLEARED = "c"


class Cap:
    """One receive's view of the permits. Call `read` first."""

    def __init__(self, queue: QueueType, earlier: EarlierLeases) -> None:
        self._queue = queue
        self._earlier = earlier
        self._items: list[PermitItem] = []

    @property
    def size(self) -> int:
        """The permits that may be used are those numbered below this."""
        earlier = self._earlier.count
        return 0 if earlier is None else max(0, self._queue.record.max_in_flight - earlier)

    @property
    def free(self) -> int:
        return sum(len(item.free_numbers(self.size)) for item in self._items)

    def next_free_ms(self) -> int:
        """When a permit ends by itself, or the earlier leases should be checked again."""
        ends_ms = [ms for item in self._items for ms in item.ends_ms(self.size).values()]
        if self._earlier.count != 0:
            ends_ms.append(self._queue.clock.now_ms() + RECHECK_MS)
        return min(ends_ms)

    async def read(self, wanted: int) -> None:
        """Read until that many free permits have been found, or all permits have been read."""
        queue, record = self._queue, self._queue.record
        if (count := permits.item_count(record.max_in_flight)) > ITEMS_PER_READ:
            one = PermitItem(queue, permits.series_of(record), queue.rng.randrange(count))
            if self._has_enough_free(wanted, [await one.read()]):
                return
        if (
            self._has_enough_free(wanted, await permits.read_items(queue))
            or self._earlier.count == 0
        ):
            return
        # Until every process knows of the cap, more leases without a permit can start.
        is_change_pending = record.pending_change and not is_known_everywhere(
            record, queue.clock.now_ms()
        )
        if not (is_change_pending and queue.store.traits.shared):
            await self._earlier.update(queue)

    async def take(self, wanted: int, end_ms: int) -> list[Permit]:
        """Take up to that many from one item, so that a batch is also freed with one write.

        The result is empty only if all permits have been read, and others have taken the free ones.
        """
        queue, generation = self._queue, self._queue.record.cap_generation
        marks = {_CLEARED: generation} if generation and self._earlier.count == 0 else {}
        items = queue.rng.sample(self._items, len(self._items))
        items.sort(key=lambda item: -min(wanted, len(item.free_numbers(self.size))))
        for item in items:
            if taken := await item.take(wanted, self.size, end_ms, marks):
                return taken
        if len(items) == permits.item_count(queue.record.max_in_flight):
            return []
        self._items = await permits.read_items(queue)
        return await self.take(wanted, end_ms)

    def _has_enough_free(self, wanted: int, items: list[PermitItem]) -> bool:
        self._items, generation = items, self._queue.record.cap_generation
        # A queue that was created with its cap is in generation 0, and has no earlier leases.
        if any(item.item.get(_CLEARED, 0) == generation for item in items):
            self._earlier.note_all_ended()
        return self.free >= wanted
