"""The permits of a queue's `MaxInFlight`: a numbered one for each message that may be in flight.

A permit is taken before its lease is written, and ends by itself just after that lease does. The
lease's token names the permit, so a receipt handle is all that is needed to extend it or free it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from rowq.engine.base.batches import split
from rowq.engine.base.clock import CLOCK_BOUND_MS, is_future
from rowq.engine.base.compare_and_swap import compare_and_swap
from rowq.engine.base.concurrency import gather_all
from rowq.engine.core.queue_type import QueueType
from rowq.engine.limits import guards
from rowq.engine.model.lease import FIRST_PERMIT_BIT, RANDOM_BITS, Lease
from rowq.engine.model.queue import Queue
from rowq.store import EXPIRES, AllOf, ConditionFailed, Item, Key, Table, Update

# An item holds the permits of two full batches, which fit in one write unit.
PERMITS_PER_ITEM = 20
MAX_ATTEMPTS = 16
# An item is kept for longer than any lease can last.
KEPT_S = 86_400
# The activity under which a failure to free a permit is reported.
FREEING = "free a place under MaxInFlight"

_NUMBER_BITS = 10
# The six highest bits of a token hold the series.
_SERIES = 63
_HOLDER = tuple(f"h{index}" for index in range(PERMITS_PER_ITEM))
_END = tuple(f"e{index}" for index in range(PERMITS_PER_ITEM))
# When the permit was last written. It rises with each write, so it also serves as a version.
_STAMP = tuple(f"t{index}" for index in range(PERMITS_PER_ITEM))


def series_of(queue: Queue) -> int:
    """Turning the cap on, or lowering it, starts a new series of permits. It is never 0."""
    return 1 + queue.cap_generation % _SERIES


class Permit(NamedTuple):
    # It is 0 for a lease that has no permit.
    series: int
    number: int
    # A random number that distinguishes this holder of the permit from earlier and later ones.
    holder: int

    @classmethod
    def of(cls, lease: Lease) -> "Permit":
        holder, number = divmod(lease.token % 2**RANDOM_BITS, 2**_NUMBER_BITS)
        return cls(lease.token >> FIRST_PERMIT_BIT, number, holder)

    @property
    def token(self) -> int:
        return self.series << FIRST_PERMIT_BIT | self.holder << _NUMBER_BITS | self.number

    @property
    def place(self) -> int:
        """The permit's index within its item."""
        return self.number % PERMITS_PER_ITEM


def has_permit(encoded: str) -> bool:
    """Every delete asks this, so it decodes only the lease's token."""
    return int(encoded.split(".")[3], 16) >> FIRST_PERMIT_BIT > 0


def permit_end_ms(queue: QueueType, lease_end_ms: int, now_ms: int) -> int:
    """A permit outlasts its lease on every machine's clock. A released lease needs none."""
    if lease_end_ms <= now_ms:
        return 0
    return lease_end_ms + CLOCK_BOUND_MS * queue.store.traits.shared


class PermitItem:
    """One item of permits, as this caller last saw it."""

    def __init__(self, queue: QueueType, series: int, index: int, item: Item | None = None) -> None:
        self.item = item or {}
        self._queue = queue
        self._series = series
        self._first = index * PERMITS_PER_ITEM
        self._key = Key(Table.DEDUP, _partition(queue), f"{_prefix(queue, series)}{index:02x}")

    async def read(self) -> "PermitItem":
        self.item = await self._queue.store.get(self._key) or {}
        return self

    def ends_ms(self, cap: int) -> dict[int, int]:
        """When each permit that is numbered below `cap` is free."""
        item, now_ms = self.item, self._queue.clock.now_ms()
        # A permit written by a clock far ahead counts as free, or it could stop the queue for days.
        return {
            self._first + at: 0
            if is_future(item.get(_STAMP[at], 0), now_ms)
            else item.get(_END[at], 0)
            for at in range(min(PERMITS_PER_ITEM, cap - self._first))
        }

    def free_numbers(self, cap: int) -> list[int]:
        now_ms = self._queue.clock.now_ms()
        return [number for number, end_ms in self.ends_ms(cap).items() if end_ms <= now_ms]

    def holds(self, permit: Permit) -> bool:
        """Whether nobody else has taken it since, even if it has ended."""
        return self.item.get(_HOLDER[permit.place]) == permit.holder

    def end_ms(self, permit: Permit) -> int:
        return int(self.item[_END[permit.place]])

    def stamp(self, permit: Permit) -> int:
        return int(self.item[_STAMP[permit.place]])

    async def take(self, count: int, cap: int, end_ms: int, marks: Item) -> list[Permit]:
        """Take up to `count` permits. `marks` are written to the item with them."""
        rng, permits = self._queue.rng, list[Permit]()

        def choose() -> Update | None:
            if permits and self.holds(permits[0]):  # The response to the last attempt was lost.
                return None
            free = self.free_numbers(cap)
            holder = rng.getrandbits(RANDOM_BITS - _NUMBER_BITS)
            numbers = rng.sample(free, min(count, len(free)))
            permits[:] = [Permit(self._series, number, holder) for number in numbers]
            return self._update_of_ends(dict.fromkeys(permits, end_ms), marks)

        await self._edit(choose)
        return permits

    async def set_ends(self, choose: Callable[[], Mapping[Permit, int]]) -> None:
        """`choose` gives the new ends, and is called again after a lost race."""
        await self._edit(lambda: self._update_of_ends(choose(), {}))

    async def free(self, permits: Sequence[Permit]) -> None:
        """The first attempt assumes that all are still held, which saves a read."""
        self.item = {_HOLDER[permit.place]: permit.holder for permit in permits}

        def choose() -> Update | None:
            held = {permit.place: permit.holder for permit in permits if self.holds(permit)}
            names = [by_place[at] for at in held for by_place in (_HOLDER, _END, _STAMP)]
            when = AllOf([guards.permit_is_held(_HOLDER[at], each) for at, each in held.items()])
            return Update(self._key, remove=names, when=when) if held else None

        await self._edit(choose)

    def _update_of_ends(self, ends_ms: Mapping[Permit, int], marks: Item) -> Update | None:
        now_ms, clauses = self._queue.clock.now_ms(), []
        assign = {**marks, EXPIRES: now_ms // 1000 + KEPT_S}
        for permit, end_ms in ends_ms.items():
            holder, end, stamp = (names[permit.place] for names in (_HOLDER, _END, _STAMP))
            last_ms = self.item.get(stamp, 0)
            stamp_ms = now_ms if is_future(last_ms, now_ms) else max(now_ms, last_ms + 1)
            assign |= {holder: permit.holder, end: end_ms, stamp: stamp_ms}
            clauses.append(guards.permit_is_unchanged(self.item, holder, stamp))
        return Update(self._key, assign, when=AllOf(clauses)) if ends_ms else None

    async def _edit(self, choose: Callable[[], Update | None]) -> None:
        async def attempt() -> None:
            if update := choose():
                try:
                    self.item = update.apply(await self._queue.store.write(update))
                except ConditionFailed as lost:
                    self.item = lost.item or {}
                    raise

        await compare_and_swap(attempt, what="the messages in flight", max_attempts=MAX_ATTEMPTS)


def item_count(cap: int) -> int:
    return -(-cap // PERMITS_PER_ITEM)


async def read_items(queue: QueueType) -> list[PermitItem]:
    """All the items of the present series. One that was never written has only free permits."""
    series, count = series_of(queue.record), item_count(queue.record.max_in_flight)
    prefix = _prefix(queue, series)
    found = await queue.store.read(
        Table.DEDUP, _partition(queue), after=prefix, before=f"{prefix}~", limit=count
    )
    stored = {int(sort.removeprefix(prefix), 16): item for sort, item in found}
    return [PermitItem(queue, series, index, stored.get(index)) for index in range(count)]


def by_item(queue: QueueType, permits: Iterable[Permit]) -> list[tuple[PermitItem, list[Permit]]]:
    """The permits, grouped by the item that has them. The items have not been read."""
    numbered = [permit for permit in permits if permit.series]
    groups = split(numbered, lambda each: (each.series, each.number // PERMITS_PER_ITEM))
    return [
        (PermitItem(queue, some[0].series, some[0].number // PERMITS_PER_ITEM), some)
        for some in ([numbered[index] for index in group] for group in groups)
    ]


async def free(queue: QueueType, permits: Iterable[Permit]) -> None:
    """A failure is only reported, as the permits will end by themselves."""
    if items := by_item(queue, permits):
        freeing = gather_all([item.free(some) for item, some in items])
        await queue.best_effort(FREEING, freeing)


def _partition(queue: QueueType) -> str:
    return f"{queue.name}#limits#permits"


def _prefix(queue: QueueType, series: int) -> str:
    return f"{queue.record.epoch:x}.{series:02x}."
