"""The writes that put, lease, move and remove rows, and the locators that find moved ones."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from rowq.engine.base.background_errors import BackgroundErrors
from rowq.engine.base.clock import Clock
from rowq.engine.base.errors import TryAgain
from rowq.engine.base.retrying_store import RetryingStore
from rowq.engine.model.lease import LeaseState
from rowq.engine.timeline import guards
from rowq.engine.timeline.bodies import Bodies
from rowq.engine.timeline.counters import Change
from rowq.engine.timeline.rows import (
    CONTENT,
    LEASE,
    MOVED_BACK,
    REVISED,
    UNTIL,
    VERSION,
    Row,
    companion_key,
    due_ms_of,
    has_moved,
    moved_to,
    queue_name_of,
)
from rowq.store import (
    EXPIRES,
    AllOf,
    Condition,
    ConditionFailed,
    Delete,
    Item,
    Key,
    Put,
    Update,
    Write,
)

T = TypeVar("T")

MAX_ATTEMPTS = 12
_NEXT_VERSION = {VERSION: 1}
_LOCATED_AT = "k"


def emptying(key: Key, slots: Collection[int], when: Condition) -> Update:
    names = [by_slot[slot] for slot in slots for by_slot in (CONTENT, LEASE, UNTIL, REVISED)]
    return Update(key, add=_NEXT_VERSION, remove=names, when=when)


def _lease_attributes(leases: Iterable[tuple[int, LeaseState]]) -> dict[str, str | int]:
    assign: dict[str, str | int] = {}
    for slot, lease in leases:
        assign[LEASE[slot]], assign[UNTIL[slot]] = lease
    return assign


def changing_leases(key: Key, changes: Mapping[tuple[int, str], LeaseState], now_ms: int) -> Update:
    """The write that changes each (slot, lease), if all of them are still held."""
    assign = _lease_attributes((slot, state) for (slot, _), state in changes.items())
    assign |= {REVISED[slot]: now_ms for slot, _ in changes}
    held = AllOf([guards.lease_is_held(slot, lease) for slot, lease in changes])
    return Update(key, assign, _NEXT_VERSION, when=held)


def moving(row: Row, assign: Item, due_ms: int | None, now_ms: int) -> tuple[Row, list[Write]]:
    """Change a row, and move it to `due_ms` or else to when its first slot is available.

    Returns the row as it will be, and the writes of the transaction.
    """
    item = {**row.item, **assign, VERSION: row.item[VERSION] + 1}
    key = moved_to(row.key, due_ms or Row(row.key, item).available_ms())
    if key.sort < row.key.sort:
        item[MOVED_BACK] = now_ms
    # The version makes this locator differ from every earlier one, even for the same place.
    locator = {_LOCATED_AT: key.sort, VERSION: item[VERSION], EXPIRES: item[EXPIRES]}
    unchanged = guards.row_is_unchanged(row)
    writes: list[Write] = [Delete(row.key, unchanged), Put(key, item)]
    if key == row.key:
        writes = [Put(key, item, unchanged)]
    return Row(key, item), [*writes, Put(companion_key(key, "locator"), locator)]


class Timeline:
    def __init__(
        self,
        store: RetryingStore,
        bodies: Bodies,
        clock: Clock,
        errors: BackgroundErrors,
        tally: Callable[[Sequence[Change]], None],
    ) -> None:
        """`tally` is told of each change to a row, as the table's stream would tell it."""
        self._clock = clock
        self._errors = errors
        self._store = store
        self._bodies = bodies
        self.tally = tally

    async def add(self, key: Key, item: Item) -> None:
        """It is not retried, as that could bring back a row that has since been deleted."""
        await self._store.once.write(Put(key, item))
        self.tally([Change(key, None, item)])

    async def lease(self, row: Row, leases: Mapping[int, LeaseState], now_ms: int) -> Row | None:
        """Lease all of these slots or none. Returns the row as it then is, or None if gone.

        The caller has won the slots that hold its leases, even if a response was lost.
        """
        assign = _lease_attributes(leases.items())
        clauses: list[Condition] = []
        outdated = [REVISED[slot] for slot in leases if row.lease(slot)]
        for slot in leases:
            if previous := row.lease(slot):
                clauses += (
                    guards.no_lease_since(slot, previous),
                    guards.lease_has_ended(slot, now_ms),
                )
            else:
                clauses += guards.slot_is_filled(slot), guards.slot_was_never_leased(slot)
        try:
            return await self._update(
                Update(row.key, assign, _NEXT_VERSION, outdated, when=AllOf(clauses))
            )
        except ConditionFailed as lost:
            if lost.item is not None:
                return Row(row.key, lost.item)
        return await self._follow(row.key, self._read, missed=True)

    async def find(self, key: Key) -> Row | None:
        return await self._follow(key, self._read)

    async def change_visibility(
        self, key: Key, changes: Mapping[tuple[int, str], LeaseState]
    ) -> Row | None:
        """Change each (slot, lease) that is still held, and return the row as it then is."""

        async def change(place: Key) -> Row:
            update = changing_leases(place, changes, self._clock.now_ms())
            if due_ms_of(place) <= min(until_ms for _, until_ms in changes.values()):
                return await self._update(update)
            # The row is parked beyond the new end of the lease, so it must move back.
            row = await self._read(place)
            if update.when and not update.when.holds(row.item):
                raise ConditionFailed(row.item)
            return await self.move(row, update.assign)

        for _ in range(MAX_ATTEMPTS):
            try:
                return await self._follow(key, change)
            except ConditionFailed as lost:
                row = Row(key, lost.item or {})
                changes = {
                    (slot, lease): state
                    for (slot, lease), state in changes.items()
                    if row.lease(slot) == lease
                }
                if not changes:
                    return row
        raise TryAgain("The message's row kept changing during the call.")

    async def move(
        self,
        row: Row,
        assign: Item | None = None,
        due_ms: int | None = None,
        before_ms: int | None = None,
    ) -> Row:
        moved, writes = moving(row, assign or {}, due_ms, self._clock.now_ms())
        await self._store.transact(writes, before_ms=before_ms)
        self.tally([Change(row.key, row.item, None), Change(moved.key, None, moved.item)])
        return moved

    async def remove_slots(self, key: Key, slots: Collection[int], when: Condition) -> None:
        row = await self._follow(key, lambda place: self._update(emptying(place, slots, when)))
        if row and not row.slots:
            await self.remove(row.key, guards.row_is_here())

    async def remove(self, key: Key, when: Condition) -> None:
        async def delete(place: Key) -> Row:
            return Row(place, await self._store.write(Delete(place, when)) or {})

        if row := await self._follow(key, delete):
            self.tally([Change(row.key, row.item, None)])
            queue_name = queue_name_of(row.key)
            await self._errors.attempt(queue_name, "delete a message's body", self.discard(row))

    async def discard(self, row: Row) -> None:
        """Delete what belonged to a row that is gone, where that is cheaper than leaving it."""
        if self._store.traits.deletes_are_cheap:
            await self._bodies.discard(row)
            if has_moved(row.key):
                await self._store.write(Delete(companion_key(row.key, "locator")))

    async def _update(self, update: Update) -> Row:
        before = await self._store.write(update) or {}
        row = Row(update.key, update.apply(before))
        self.tally([Change(row.key, before, row.item)])
        return row

    async def _read(self, key: Key) -> Row:
        item = await self._store.get(key)
        if item is None:
            raise ConditionFailed(None)
        return Row(key, item)

    async def _follow(
        self, key: Key, attempt: Callable[[Key], Awaitable[T]], *, missed: bool = False
    ) -> T | None:
        """Make the attempt wherever the row is now. Return None once it is known to be gone.

        If the row is not at the expected key, read its locator and try the key stored there. If
        it is missing there too and the locator has not changed, the row was deleted.
        """
        locator: Item | None = None
        for _ in range(MAX_ATTEMPTS):
            if missed:
                followed, locator = locator, await self._store.get(companion_key(key, "locator"))
                if locator is None or locator == followed:
                    return None
                key = key._replace(sort=locator[_LOCATED_AT])
            try:
                return await attempt(key)
            except ConditionFailed as failure:
                if failure.item is not None:
                    raise
                missed = True
        raise TryAgain("The message's row kept moving during the call.")
